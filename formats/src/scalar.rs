//! A value that has no others within it, as a reader finds it. Work on it is left until a sink wants it.

use std::borrow::Cow;
use std::fmt::Write;

use data_encoding::BASE64;
use encoding_rs::Encoding;
use jackfield_runtime_abi::json_string::write_string;
use jackfield_runtime_abi::number::{self, NumberBuffer, long};
use jackfield_runtime_abi::{Arena, ArenaFull, EventTime, Value, as_text};

#[derive(Clone, Copy)]
pub enum Scalar<'d> {
    Null,
    Bool(bool),
    Signed(i64),
    Unsigned(u64),
    /// The JSON of an integer that may be too large for those.
    Digits(&'d str),
    Single(f32),
    Double(f64),
    Decimal {
        mantissa: i128,
        exponent: i32,
    },
    /// Known to be UTF-8.
    Text(&'d [u8]),
    Encoded(&'static Encoding, &'d [u8]),
    Bytes(&'d [u8]),
    Time(EventTime),
}

impl<'d> Scalar<'d> {
    /// The double that it stands for, if it is a number and not an integer.
    #[inline]
    pub fn as_double(self) -> Option<f64> {
        match self {
            Self::Double(number) => Some(number),
            Self::Single(number) => Some(number::widen(number)),
            Self::Decimal { mantissa, exponent } => Some(number::decimal::nearest(mantissa, exponent)),
            _ => None,
        }
    }

    /// What it is as text, or else as JSON. That is also what it is as a key.
    pub fn spelt(self) -> Cow<'d, str> {
        match self {
            Self::Text(text) => as_text(text).map_or_else(|| String::from_utf8_lossy(text), Cow::from),
            Self::Encoded(encoding, text) => encoding.decode(text).0,
            Self::Bytes(bytes) => BASE64.encode(bytes).into(),
            Self::Time(time) => time.to_string().into(),
            _ => {
                let mut json = String::new();
                self.write_json(&mut json);
                json.into()
            }
        }
    }

    /// To a sink that cannot fail.
    pub fn write_json(self, out: &mut impl Write) {
        _ = match self {
            Self::Bool(flag) => out.write_str(if flag { "true" } else { "false" }),
            Self::Signed(integer) => out.write_str(itoa::Buffer::new().format(integer)),
            Self::Unsigned(integer) => out.write_str(itoa::Buffer::new().format(integer)),
            Self::Digits(digits) => out.write_str(digits),
            Self::Bytes(bytes) => write!(out, "\"{}\"", BASE64.encode_display(bytes)),
            Self::Time(time) => write!(out, "\"{time}\""),
            Self::Text(_) | Self::Encoded(..) => return write_string(out, &self.spelt()),
            _ => match self.as_double().filter(|number| number.is_finite()) {
                Some(number) => {
                    out.write_str(&String::from_utf8_lossy(NumberBuffer::default().canonical(number)))
                }
                None => out.write_str("null"),
            },
        }
    }

    /// What `json-get` would find in its JSON.
    #[inline]
    pub fn to_value(self, arena: &'d Arena) -> Result<Value<'d>, ArenaFull> {
        let finite = |number: Option<f64>| {
            number.filter(|number| number.is_finite()).map_or(Value::NULL, Value::float)
        };
        Ok(match self {
            Self::Bool(flag) => Value::bool(flag),
            Self::Signed(integer) => long::from_integer(integer, arena)?,
            Self::Unsigned(integer) => match i64::try_from(integer) {
                Ok(integer) => long::from_integer(integer, arena)?,
                Err(_) => Value::json(arena.copy_str(itoa::Buffer::new().format(integer))?),
            },
            Self::Digits(digits) => {
                long::from_json(digits.as_bytes()).unwrap_or_else(|| finite(number::parse(digits.as_bytes())))
            }
            Self::Text(text) => Value::bytes(text),
            Self::Encoded(..) => match self.spelt() {
                Cow::Borrowed(text) => Value::bytes(text.as_bytes()),
                Cow::Owned(text) => Value::bytes(arena.copy(text.as_bytes())?),
            },
            Self::Bytes(bytes) => {
                let text = arena.filled(BASE64.encode_len(bytes.len()), 0)?;
                BASE64.encode_mut(bytes, text);
                Value::bytes(text)
            }
            Self::Time(time) => Value::bytes(arena.write(|out| _ = write!(out, "{time}"))?.as_bytes()),
            _ => finite(self.as_double()),
        })
    }
}
