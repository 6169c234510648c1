//! A subject pattern that has been checked against the rules of NATS.

use std::fmt;

use super::{is_literal, tokens};

/// A valid pattern: `*` stands for one token, and a final `>` for one or more.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Filter(Box<[u8]>);

/// Why a text is not a [`Filter`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FilterError {
    Empty,
    EmptyToken,
    WhiteSpace,
    TailNotLast,
}

impl Filter {
    pub fn parse(text: &[u8]) -> Result<Self, FilterError> {
        if text.is_empty() {
            return Err(FilterError::Empty);
        }
        if text.iter().any(u8::is_ascii_whitespace) {
            return Err(FilterError::WhiteSpace);
        }
        let mut after_tail = false;
        for token in tokens(text) {
            if token.is_empty() {
                return Err(FilterError::EmptyToken);
            }
            if after_tail {
                return Err(FilterError::TailNotLast);
            }
            after_tail = token == b">";
        }
        Ok(Self(text.into()))
    }

    /// Whether the filter selects `subject`, which must be routable.
    pub fn matches(&self, subject: &[u8]) -> bool {
        let mut given = tokens(subject);
        for wanted in tokens(&self.0) {
            match (wanted, given.next()) {
                (_, None) => return false,
                (b">", _) => return true,
                (wanted, Some(token)) if wanted != b"*" && wanted != token => return false,
                _ => {}
            }
        }
        given.next().is_none()
    }

    /// Whether the filter selects every subject that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        let mut theirs = tokens(&other.0);
        for ours in tokens(&self.0) {
            match (ours, theirs.next()) {
                (b">", Some(_)) => return true,
                (_, None | Some(b">")) => return false,
                (ours, Some(token)) if ours != b"*" && ours != token => return false,
                _ => {}
            }
        }
        theirs.next().is_none()
    }

    /// Whether some subject is selected by both filters.
    pub fn overlaps(&self, other: &Self) -> bool {
        let (mut ours, mut theirs) = (tokens(&self.0), tokens(&other.0));
        loop {
            match (ours.next(), theirs.next()) {
                (None, None) | (Some(b">"), Some(_)) | (Some(_), Some(b">")) => return true,
                (Some(a), Some(b)) if a == b || a == b"*" || b == b"*" => {}
                _ => return false,
            }
        }
    }

    /// The filter that is left after `prefix`, which must end in a dot.
    pub fn strip_prefix(&self, prefix: &[u8]) -> Option<Self> {
        self.0.strip_prefix(prefix).map(|rest| Self(rest.into()))
    }

    /// Whether the filter has no wildcard, and so matches only its own text.
    pub fn is_literal(&self) -> bool {
        is_literal(&self.0)
    }

    pub fn starts_with_wildcard(&self) -> bool {
        matches!(tokens(&self.0).next(), Some(b"*" | b">"))
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&String::from_utf8_lossy(&self.0))
    }
}

impl fmt::Debug for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", self.0.escape_ascii())
    }
}

impl fmt::Display for FilterError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Empty => "the filter is empty; write `>` to match every subject",
            Self::EmptyToken => "the filter has an empty token; remove the extra dot, or write `*` there",
            Self::WhiteSpace => "the filter contains white space; separate its tokens with dots",
            Self::TailNotLast => "`>` must be the filter's last token; write `*` to match one token",
        })
    }
}

impl std::error::Error for FilterError {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_fault_has_its_own_error() {
        for (text, error) in [
            ("", FilterError::Empty),
            ("a..b", FilterError::EmptyToken),
            ("a.>.", FilterError::EmptyToken),
            ("a\tb", FilterError::WhiteSpace),
            ("a.>.b", FilterError::TailNotLast),
        ] {
            assert_eq!(Filter::parse(text.as_bytes()), Err(error), "{text}");
        }
    }

    #[test]
    fn covering_and_overlapping_agree_with_matching() {
        let spell = |tokens: &[&str], longest| {
            let mut all: Vec<String> = tokens.iter().map(|&token| token.into()).collect();
            for _ in 1..longest {
                let longer =
                    all.iter().flat_map(|head| tokens.iter().map(move |token| format!("{head}.{token}")));
                all = longer.chain(tokens.iter().map(|&token| token.into())).collect();
            }
            all
        };
        let subjects = spell(&["a", "b", "c"], 4);
        let filters = spell(&["a", "b", "*", ">"], 3);
        let filters: Vec<_> = filters.iter().filter_map(|text| Filter::parse(text.as_bytes()).ok()).collect();
        for (a, b) in filters.iter().flat_map(|a| filters.iter().map(move |b| (a, b))) {
            let of_b = || subjects.iter().map(String::as_bytes).filter(|subject| b.matches(subject));
            assert_eq!(a.covers(b), of_b().all(|subject| a.matches(subject)), "{a} covers {b}");
            assert_eq!(a.overlaps(b), of_b().any(|subject| a.matches(subject)), "{a} overlaps {b}");
        }
    }

    #[test]
    fn wildcards_are_whole_tokens() {
        for (filter, subject, matches) in [
            ("a.*", "a.b", true),
            ("a.*", "a", false),
            ("a.*", "a.b.c", false),
            ("a.>", "a", false),
            ("a.>", "a.b.c", true),
            ("a*", "ab", false),
            (">a.b", ">a.b", true),
            ("a.b", "a.*", false),
        ] {
            let parsed = Filter::parse(filter.as_bytes()).unwrap();
            assert_eq!(parsed.matches(subject.as_bytes()), matches, "{filter} on {subject}");
        }
    }
}
