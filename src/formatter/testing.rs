//! What must hold of any text that is formatted, for the tests and the fuzzers.

use super::format;
use crate::diagnostics::Sources;

/// None if `text` has syntax errors.
pub fn checked(name: &str, text: &str) -> Option<String> {
    let attempt = |text: &str| {
        let mut sources = Sources::default();
        let file = sources.add(name, text);
        format(&sources, file).map_err(|rejected| rejected.to_string())
    };
    let formatted = attempt(text)
        .inspect_err(|why| assert!(!why.contains("a bug in jackfield"), "{why}:\n{text}"))
        .ok()?;
    assert_eq!(attempt(&formatted).as_ref(), Ok(&formatted), "it is not stable, from:\n{text}");
    let ink =
        |text: &str| text.replace(|each: char| each.is_whitespace() || matches!(each, ',' | '\u{FEFF}'), "");
    assert_eq!(ink(&formatted), ink(text), "a comment or a token was lost");
    Some(formatted)
}
