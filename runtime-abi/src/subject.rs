//! Which subjects a rule may publish to.

use jackfield_limits::SUBJECT_BYTES;

use crate::{Fault, Quoted, Status};

static IS_ORDINARY: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0);
    while byte < table.len() {
        table[byte] = !matches!(byte as u8, 0..=b' ' | 0x7f | b'*' | b'>' | b'.');
        byte += 1;
    }
    table
};

/// Why a rule may not publish to `subject`, if it may not.
pub fn flaw(subject: &[u8]) -> Option<&'static str> {
    if subject.len() > SUBJECT_BYTES {
        return Some("it is longer than 4000 bytes");
    }
    if subject.starts_with(b"$") && (subject.starts_with(b"$LVC.") || subject.starts_with(b"$STATS.")) {
        return Some("`$LVC.` and `$STATS.` belong to the server");
    }
    let mut previous = b'.';
    for &byte in subject {
        if !IS_ORDINARY[usize::from(byte)] {
            match byte {
                b'*' | b'>' => return Some("it has a wildcard"),
                b'.' if previous == b'.' => break,
                b'.' => {}
                _ => return Some("it has a space or a control character"),
            }
        }
        previous = byte;
    }
    (previous == b'.').then_some("it has an empty token")
}

pub fn has_wildcard(subject: &[u8]) -> bool {
    subject.split(|&byte| byte == b'.').any(|token| matches!(token, b"*" | b">"))
}

pub fn require_publishable(subject: &[u8]) -> Result<(), Fault> {
    match flaw(subject) {
        None => Ok(()),
        Some(flaw) => {
            Err(Fault::new(Status::BadSubject, format_args!("cannot publish to {}: {flaw}", Quoted(subject))))
        }
    }
}
