//! Subject mappings, which replace the subject of a client's publish before anyone sees it.
//!
//! They compute what nats-server's do, so a key lands in the same partition on either server.

mod destination;

use destination::Piece;
use smallvec::SmallVec;

use super::{Filter, FilterTree, tokens};

const FULL_WEIGHT: u32 = 100;

/// One source filter and where its messages go.
#[derive(Clone, Debug)]
pub struct Mapping {
    source: Filter,
    /// Each takes the rolls of 0 to 99 that are below its number and that no earlier one took.
    destinations: Vec<(u32, Vec<Piece>)>,
}

impl Mapping {
    /// Weights are percentages. The rest keep their subject, or are dropped if the source is itself listed.
    pub fn new(source: &str, destinations: &[(&str, u8)]) -> Result<Self, String> {
        let filter =
            Filter::parse(source.as_bytes()).map_err(|error| format!("cannot map {source:?}: {error}"))?;
        let (mut total, mut parsed) = (0, Vec::new());
        for (index, &(text, weight)) in destinations.iter().enumerate() {
            if destinations[..index].iter().any(|&(earlier, _)| earlier == text) {
                return Err(format!("{text:?} is listed twice; add its weights together"));
            }
            let pieces =
                if text == source { Ok(vec![Piece::Tail(0)]) } else { destination::parse(source, text) };
            total += u32::from(weight);
            parsed.push((total, pieces.map_err(|why| format!("cannot map {source:?} to {text:?}: {why}"))?));
        }
        if total > FULL_WEIGHT {
            return Err(format!("the weights for {source:?} add up to {total}%; make them at most 100%"));
        }
        if destinations.iter().all(|&(text, _)| text != source) {
            parsed.push((FULL_WEIGHT, vec![Piece::Tail(0)]));
        }
        Ok(Self { source: filter, destinations: parsed })
    }
}

/// The mappings of a server. The first that matches applies, and its result is not mapped again.
#[derive(Default)]
pub struct Mappings {
    all: Vec<Mapping>,
    sources: FilterTree<usize>,
}

impl Mappings {
    pub fn new(all: Vec<Mapping>) -> Self {
        let mut sources = FilterTree::default();
        for (index, mapping) in all.iter().enumerate() {
            sources.insert(&mapping.source, index);
        }
        Self { all, sources }
    }

    pub fn sources(&self) -> impl Iterator<Item = &Filter> {
        self.all.iter().map(Mapping::source)
    }

    pub fn find(&self, subject: &[u8]) -> Option<&Mapping> {
        let mut first = usize::MAX;
        if !self.all.is_empty() && super::is_routable(subject) {
            self.sources.for_each_match(subject, |&index| first = first.min(index));
        }
        self.all.get(first)
    }
}

impl Mapping {
    pub fn source(&self) -> &Filter {
        &self.source
    }

    /// Whether two messages on one subject can fare differently.
    pub fn is_random(&self) -> bool {
        self.destinations.iter().any(|(bound, pieces)| {
            (1..FULL_WEIGHT).contains(bound) || pieces.iter().any(|piece| matches!(piece, Piece::Random(_)))
        })
    }

    /// What `subject`, which it matches, becomes. `None` means that the weights drop it.
    pub fn apply<'s>(
        &self,
        subject: &[u8],
        random: &mut fastrand::Rng,
        buffer: &'s mut Vec<u8>,
    ) -> Option<&'s [u8]> {
        let roll = if self.is_random() { random.u32(..FULL_WEIGHT) } else { 0 };
        let (_, pieces) = self.destinations.iter().find(|&&(bound, _)| roll < bound)?;
        let given: SmallVec<[&[u8]; 16]> = tokens(subject).collect();
        buffer.clear();
        let mut push = |token: &[u8]| {
            buffer.extend_from_slice(token);
            buffer.push(b'.');
        };
        for piece in pieces {
            piece.spell(subject, &given, random, &mut push);
        }
        buffer.pop();
        Some(buffer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What becomes of 1,000 messages on `subject`.
    fn outcomes(mappings: Vec<Mapping>, subject: &str) -> Vec<Option<String>> {
        let (mappings, mut random) = (Mappings::new(mappings), fastrand::Rng::with_seed(1));
        let mut once = || {
            let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
            let mut buffer = Vec::new();
            match mappings.find(subject.as_bytes()) {
                Some(mapping) => mapping.apply(subject.as_bytes(), &mut random, &mut buffer).map(text),
                None => Some(subject.to_owned()),
            }
        };
        (0..1000).map(|_| once()).collect()
    }

    #[test]
    fn destinations_are_spelt_from_the_source() {
        for (source, destination, subject, expected) in [
            ("a", "b", "a", "b"),
            ("a", "b", "c", "c"),
            ("a.*", "b", "a.", "a."),
            ("a.*.*", "$SYS.$2.{{ Wildcard (1) }}", "a.x.y", "$SYS.y.x"),
            ("a.*.>", "b.$1.c.>", "a.x.y.z", "b.x.c.y.z"),
            ("*", "{{partition(1000, 1)}}", "a", "220"),
            ("*.*", "{{partition(1000,2,1)}}", "bar.foo", "720"),
            ("foobar", "{{partition(1000)}}", "foobar", "720"),
            ("*", "{{left(1,2)}}.{{Right(1, 2)}}.{{left(1,5)}}.{{right(1,0)}}", "abcde", "ab.de.abcde.abcde"),
            ("*", "{{splitFromLeft(1,2)}}.{{SplitFromRight(1,2)}}", "abcde", "ab.cde.abc.de"),
            ("*", "{{slicefromleft(1,2)}}.{{sliceFromRight(1,2)}}", "abcde", "ab.cd.e.a.bc.de"),
            ("*", "x.{{split(1,-)}}.y", "--a--b-", "x.a.b.y"),
            ("*", "x.{{split(1,-)}}.y", "--", "x..y"),
            ("*", "{{split(1, ab)}}", "1ab2a3", "1.2a3"),
        ] {
            let mapping = Mapping::new(source, &[(destination, 100)]).unwrap();
            assert_eq!(outcomes(vec![mapping], subject)[0].as_deref(), Some(expected), "{destination}");
        }
    }

    #[test]
    fn only_the_first_match_applies() {
        let mappings =
            [("*", "b"), ("a", "c"), ("b", "d")].map(|(from, to)| Mapping::new(from, &[(to, 100)]).unwrap());
        assert_eq!(outcomes(mappings.into(), "a")[0].as_deref(), Some("b"));
    }

    #[test]
    fn unclaimed_weight_stays_unless_the_source_is_listed() {
        for (second, expected) in [("c", [200, 300, 500, 0]), ("a", [200, 0, 300, 500])] {
            let all = outcomes(vec![Mapping::new("a", &[("b", 20), (second, 30)]).unwrap()], "a");
            for (outcome, expected) in [Some("b"), Some("c"), Some("a"), None].into_iter().zip(expected) {
                let count = all.iter().filter(|each| each.as_deref() == outcome).count();
                assert!(count.abs_diff(expected) <= expected / 5, "{count} of {outcome:?}");
            }
        }
    }

    #[test]
    fn each_fault_is_named() {
        for (source, destinations, expected) in [
            ("a..b", &[("b", 100)][..], "empty token"),
            ("a", &[("b.", 100)], "empty token"),
            ("a", &[("b c", 100)], "white space"),
            ("a.*", &[("b.*", 100)], "{{wildcard(1)}}"),
            ("a.*", &[("b.$2", 100)], "no wildcard \"2\""),
            ("a.*", &[("{{wildcard(0)}}", 100)], "no wildcard \"0\""),
            ("a.*", &[("x{{wildcard(1)}}", 100)], "whole token"),
            ("a.*", &[("{{partition(0,1)}}", 100)], "number of partitions"),
            ("a.*", &[("{{upper(1)}}", 100)], "no function \"upper\""),
            ("a.*", &[("{{split(1,)}}", 100)], "a separator"),
            ("a.*", &[("{{left(1)}}", 100)], "`left(1,2)`"),
            ("a.*", &[("{{right(2,1)}}", 100)], "no wildcard \"2\""),
            ("a.*", &[("{{random(0)}}", 100)], "number of choices"),
            ("a.>", &[("b", 100)], "or neither"),
            ("a.>", &[(">.>", 100)], "last token"),
            ("a", &[("b", 60), ("c", 60)], "120%"),
            ("a", &[("b", 1), ("b", 1)], "twice"),
        ] {
            let error = Mapping::new(source, destinations).unwrap_err();
            assert!(error.contains(expected), "{error}");
        }
    }
}
