//! Reads the tree's values as numbers, sizes, times and addresses, and walks its blocks.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use hashbrown::HashMap;
use jackfield_limits::MAX_INTERVAL_MS;

use super::syntax::{Document, Entry, Kind, Value};
use crate::diagnostics::{Diagnostic, Span};
pub use crate::units::parse_number;

pub type Read<T> = Result<T, Diagnostic>;

/// One setting of a block that fills a `T`: its names, the usual one first, and how to read it.
pub type Setting<T> = (&'static [&'static str], fn(&mut T, &Entry, &mut Checker<'_>) -> Read<()>);

/// Settings that nats-server has and jackfield does not: their names, whether a value leaves the feature off,
/// and what to do instead.
pub type Unserved = (&'static [&'static str], fn(&Entry) -> bool, &'static str);

/// Collects the problems of a whole file.
pub struct Checker<'d> {
    pub document: &'d Document,
    pub problems: Vec<Diagnostic>,
    /// The key of each setting that was read, by its usual names from the top, as in `websocket.tls`.
    pub places: HashMap<String, Span>,
    /// The usual names of the blocks that are being read.
    path: Vec<&'static str>,
}

impl<'d> Checker<'d> {
    pub fn new(document: &'d Document) -> Self {
        Self { document, problems: document.warnings.clone(), places: HashMap::new(), path: Vec::new() }
    }

    /// Applies each entry's setting to `target`. No entry is passed over in silence.
    pub fn fill<T>(
        &mut self,
        target: &mut T,
        entries: &[Entry],
        settings: &[Setting<T>],
        unserved: &[Unserved],
    ) {
        for entry in entries {
            let key = entry.key.to_lowercase();
            let outcome =
                if let Some((names, read)) = settings.iter().find(|(names, _)| names.contains(&&*key)) {
                    self.path.push(names[0]);
                    self.places.insert(self.path.join("."), entry.key_span);
                    let outcome = read(target, entry, self);
                    self.path.pop();
                    outcome
                } else if self.document.variables.contains(&entry.key_span) {
                    Ok(())
                } else if let Some((_, is_off, instead)) =
                    unserved.iter().find(|(names, ..)| names.contains(&&*key))
                {
                    if is_off(entry) { Ok(()) } else { Err(entry.unserved(instead)) }
                } else {
                    let names = settings.iter().flat_map(|(names, _)| *names);
                    Err(entry.error(format!("unknown setting `{}`", entry.key)).suggest(&key, names))
                };
            self.note(outcome);
        }
    }

    pub fn note<T>(&mut self, outcome: Read<T>) -> Option<T> {
        outcome.map_err(|problem| problem.report(&mut self.problems)).ok()
    }

    /// Warns, unless the value asks for nothing.
    pub fn without_effect(&mut self, entry: &Entry) -> Read<()> {
        if !entry.is_unset() {
            self.warn(entry.key_span, &format!("`{}` has no effect in jackfield", entry.key));
        }
        Ok(())
    }

    pub fn warn(&mut self, span: Span, message: &str) {
        Diagnostic::warning(span, message).report(&mut self.problems);
    }
}

/// Stores what was read, for the one-line rows of a table of [`Setting`]s.
pub fn set<T>(place: &mut T, value: impl Into<T>) -> Read<()> {
    *place = value.into();
    Ok(())
}

impl Entry {
    /// Points at the key, and so keeps the value hidden.
    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(self.key_span, message)
    }

    fn unserved(&self, instead: &str) -> Diagnostic {
        self.error(format!("jackfield does not serve `{}`", self.key)).help(instead)
    }

    pub fn block(&self) -> Read<&[Entry]> {
        self.value.block().ok_or_else(|| self.error(format!("`{}` takes a block in braces", self.key)))
    }

    pub fn text(&self) -> Read<String> {
        self.value.text().map(str::to_owned).map_err(|_| self.error(format!("`{}` takes text", self.key)))
    }

    /// As in nats-server, empty text leaves a setting unset.
    pub fn text_if_any(&self) -> Read<Option<String>> {
        Ok(Some(self.text()?).filter(|text| !text.is_empty()))
    }

    /// Whether the value is false, zero or empty.
    pub fn is_unset(&self) -> bool {
        match &self.value.kind {
            Kind::Word(word) => self.value.boolean() == Some(false) || parse_number(word) == Some(0),
            Kind::Quoted(text) => text.is_empty(),
            Kind::List(items) => items.is_empty(),
            Kind::Block(entries) => entries.is_empty(),
        }
    }

    /// As in nats-server, a relative path starts from the working directory.
    pub fn path(&self) -> Read<Option<PathBuf>> {
        Ok(self.text_if_any()?.map(PathBuf::from))
    }

    pub fn boolean(&self) -> Read<bool> {
        self.value.boolean().ok_or_else(|| self.value.expected("`true` or `false`, without quotes"))
    }

    /// A whole number, perhaps with a unit such as `KB`.
    pub fn number(&self, range: RangeInclusive<i64>) -> Read<i64> {
        let Some(number) = self.value.word().and_then(parse_number) else {
            return Err(self.value.expected("a whole number without quotes, such as `4096` or `8MB`"));
        };
        if !range.contains(&number) {
            return Err(self.value.expected(&format!("a number from {} to {}", range.start(), range.end())));
        }
        Ok(number)
    }

    /// A size or count that is off at zero and below.
    pub fn number_if_positive(&self) -> Read<Option<u64>> {
        Ok(u64::try_from(self.number(i64::MIN..=i64::MAX)?).ok().filter(|&number| number > 0))
    }

    /// A size or count. As in nats-server, 0 asks for the default and -1 for no limit.
    pub fn limit(&self, default: usize, largest: usize) -> Read<usize> {
        Ok(match self.number(-1..=largest as i64)? {
            -1 => largest,
            0 => default,
            number => number as usize,
        })
    }

    /// Seconds, or a time with units. Zero asks for the default, and gives `None`.
    pub fn duration(&self) -> Read<Option<Duration>> {
        let duration = self.value.text().ok().and_then(parse_duration);
        let duration = duration.ok_or_else(|| self.value.expected(r#"a time such as "500ms" or "1m30s""#))?;
        Ok((!duration.is_zero()).then(|| duration.max(Duration::from_millis(1))))
    }

    pub fn port(&self) -> Read<Option<u16>> {
        Ok(port(self.number(-1..=u16::MAX.into())?))
    }

    /// `PORT`, `:PORT` or `HOST:PORT`.
    pub fn address(&self) -> Read<(Option<String>, Option<u16>)> {
        let text = self.value.text()?;
        let (host, number) = match text.rsplit_once(':') {
            Some(("", number)) => (Some("0.0.0.0"), number),
            Some((host, number)) => (Some(host), number),
            None => (None, text),
        };
        match number.parse() {
            Ok(number @ -1..=65_535) => Ok((host.map(str::to_owned), port(number))),
            _ => Err(self.value.expected("`HOST:PORT` or a port")),
        }
    }
}

impl Value {
    pub fn expected(&self, what: &str) -> Diagnostic {
        Diagnostic::error(self.span, format!("expected {what}"))
    }

    pub fn text(&self) -> Read<&str> {
        match &self.kind {
            Kind::Word(text) | Kind::Quoted(text) => Ok(text),
            Kind::List(_) | Kind::Block(_) => Err(self.expected("text")),
        }
    }

    pub fn block(&self) -> Option<&[Entry]> {
        if let Kind::Block(entries) = &self.kind { Some(entries) } else { None }
    }

    /// The items of a list. Any other value stands for a list of one.
    pub fn items(&self) -> &[Value] {
        if let Kind::List(items) = &self.kind { items } else { std::slice::from_ref(self) }
    }

    pub fn boolean(&self) -> Option<bool> {
        match &*self.word()?.to_lowercase() {
            "true" | "yes" | "on" => Some(true),
            "false" | "no" | "off" => Some(false),
            _ => None,
        }
    }

    fn word(&self) -> Option<&str> {
        if let Kind::Word(word) = &self.kind { Some(word) } else { None }
    }
}

/// `None` for 0, which nats-server reads as unset, and 0 for -1, which picks a free port.
pub fn port(number: i64) -> Option<u16> {
    (number != 0).then(|| number.try_into().unwrap_or(0))
}

/// A number of seconds, or numbers with units as in `1m30s`.
pub fn parse_duration(text: &str) -> Option<Duration> {
    const UNITS: [(&str, f64); 8] = [
        ("ns", 1e-9),
        ("us", 1e-6),
        ("\u{b5}s", 1e-6),
        ("\u{3bc}s", 1e-6),
        ("ms", 1e-3),
        ("s", 1.0),
        ("m", 60.0),
        ("h", 3600.0),
    ];
    let is_digit = |each: char| each.is_ascii_digit() || each == '.';
    let (mut rest, mut seconds) = (text, 0.0);
    if text.chars().all(is_digit) {
        (rest, seconds) = ("", text.parse().ok()?);
    }
    while !rest.is_empty() {
        let (number, tail) = rest.split_at(rest.find(|each| !is_digit(each))?);
        let (unit, tail) = tail.split_at(tail.find(is_digit).unwrap_or(tail.len()));
        seconds += number.parse::<f64>().ok()? * UNITS.iter().find(|(name, _)| *name == unit)?.1;
        rest = tail;
    }
    Duration::try_from_secs_f64(seconds).ok().filter(|time| time.as_millis() <= MAX_INTERVAL_MS as u128)
}
