//! Subjects, and the filters that select them.
//!
//! A subject is bytes, cut into tokens at each dot. It is never checked as UTF-8 or normalised.

mod filter;
mod mapping;
mod tree;

pub use filter::Filter;
pub use mapping::{Mapping, Mappings};
pub use tree::{EntryId, FilterTree};

/// Whether a message on `subject` can reach anyone, which it can unless a token is empty.
pub fn is_routable(subject: &[u8]) -> bool {
    tokens(subject).all(|token| !token.is_empty())
}

/// Whether `subject` names one subject: no token is empty or a wildcard.
pub fn is_literal(subject: &[u8]) -> bool {
    tokens(subject).all(|token| !matches!(token, b"" | b"*" | b">"))
}

pub fn tokens(subject: &[u8]) -> impl Iterator<Item = &[u8]> {
    subject.split(|&byte| byte == b'.')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_empty_token_makes_a_subject_unroutable() {
        for subject in ["", ".", ".a", "a.", "a..b"] {
            assert!(!is_routable(subject.as_bytes()), "{subject}");
        }
        for subject in ["a", "a.b", "a.*", ">.a"] {
            assert!(is_routable(subject.as_bytes()), "{subject}");
        }
    }
}
