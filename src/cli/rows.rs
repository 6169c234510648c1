//! The rows that `soundcheck` and `bench` read: `SUBJECT|payload`, or `@MS` to move the clock.

use jackfield_runtime_abi::Quoted;
use jackfield_runtime_abi::limits::SUBJECT_BYTES;

use crate::engine::Inbound;
use crate::limits::MAX_PAYLOAD_BYTES;

pub const LONGEST_ROW: usize = SUBJECT_BYTES + MAX_PAYLOAD_BYTES + "|\r".len();
/// The last millisecond of the year 9999.
const LATEST_MS: i64 = 253_402_300_799_999;

#[derive(Clone, Copy)]
pub enum Row<'a> {
    Message(Inbound<'a>),
    Time(i64),
}

impl<'a> Row<'a> {
    /// On failure, says what is wrong and how a row is written.
    pub fn parse(line: &'a [u8]) -> Result<Self, String> {
        if let Some(bar) = memchr::memchr(b'|', line) {
            let (subject, payload) = (&line[..bar], &line[bar + 1..]);
            if !crate::subject::is_routable(subject) || subject.iter().any(u8::is_ascii_whitespace) {
                return Err(format!(
                    "{} is not a subject: write words joined by dots, with no spaces",
                    Quoted(subject)
                ));
            }
            return Ok(Self::Message(Inbound::plain(subject, payload)));
        }
        let Some(digits) = line.strip_prefix(b"@") else {
            return Err(format!("{} has no `|`: write a row as SUBJECT|payload", Quoted(line)));
        };
        let time = str::from_utf8(digits.trim_ascii()).ok().and_then(|digits| digits.parse().ok());
        let refusal =
            || format!("{} is not a time: write whole milliseconds from 0 to {LATEST_MS}", Quoted(line));
        time.filter(|time| (0..=LATEST_MS).contains(time)).map(Self::Time).ok_or_else(refusal)
    }
}

pub fn too_long() -> String {
    format!("the row is over {LONGEST_ROW} bytes, more than a message can hold")
}
