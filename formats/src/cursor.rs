//! A reader's place in a payload. Nothing is allocated for a length that the payload only claims.

use std::fmt;

use jackfield_limits::JSON_DEPTH;

/// What is wrong with a payload, and where. One word wide, to keep results in registers.
pub struct Flaw(Box<(String, usize)>);

pub type Outcome<T = ()> = Result<T, Flaw>;

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, at byte {}", self.0.0, self.0.1)
    }
}

#[derive(Clone, Copy)]
pub struct Cursor<'d> {
    /// From the start of the payload to the end of what this may read.
    bytes: &'d [u8],
    position: usize,
}

impl<'d> Cursor<'d> {
    #[inline]
    pub fn new(bytes: &'d [u8]) -> Self {
        Self { bytes, position: 0 }
    }

    #[inline]
    pub fn rest(&self) -> &'d [u8] {
        self.bytes.get(self.position..).unwrap_or_default()
    }

    /// What has been taken since this was `earlier`.
    #[inline]
    pub fn since(&self, earlier: Self) -> &'d [u8] {
        self.bytes.get(earlier.position..self.position).unwrap_or_default()
    }

    #[inline]
    pub fn flaw(&self, what: impl fmt::Display) -> Flaw {
        #[cold]
        fn describe(what: &dyn fmt::Display, position: usize) -> Flaw {
            Flaw(Box::new((what.to_string(), position)))
        }
        describe(&what, self.position)
    }

    #[inline(always)]
    pub fn take(&mut self, length: u64) -> Outcome<&'d [u8]> {
        let taken = usize::try_from(length).ok().and_then(|length| self.rest().get(..length));
        taken.inspect(|taken| self.position += taken.len()).ok_or_else(|| self.flaw("it is cut short"))
    }

    /// Takes so many bytes, as a cursor of their own.
    #[inline]
    pub fn split(&mut self, length: u64) -> Outcome<Self> {
        let position = self.position;
        self.take(length).map(|_| Self { bytes: &self.bytes[..self.position], position })
    }

    #[inline(always)]
    pub fn array<const N: usize>(&mut self) -> Outcome<[u8; N]> {
        let taken = self.rest().first_chunk().copied();
        taken.inspect(|_| self.position += N).ok_or_else(|| self.flaw("it is cut short"))
    }

    #[inline]
    pub fn byte(&mut self) -> Outcome<u8> {
        self.array().map(|[byte]| byte)
    }

    /// An unsigned big-endian integer, of two to the `power` bytes.
    #[inline(always)]
    pub fn unsigned(&mut self, power: u8) -> Outcome<u64> {
        Ok(match power {
            0 => self.byte()?.into(),
            1 => u16::from_be_bytes(self.array()?).into(),
            2 => u32::from_be_bytes(self.array()?).into(),
            _ => u64::from_be_bytes(self.array()?),
        })
    }

    #[inline(always)]
    pub fn text(&mut self, length: u64) -> Outcome<&'d [u8]> {
        let (start, text) = (*self, self.take(length)?);
        if text.is_ascii() || str::from_utf8(text).is_ok() {
            Ok(text)
        } else {
            Err(start.flaw("text is not UTF-8"))
        }
    }

    /// The depth of what is within a value at `depth`.
    #[inline]
    pub fn deeper(&self, depth: usize) -> Outcome<usize> {
        if depth < JSON_DEPTH {
            Ok(depth + 1)
        } else {
            Err(self.flaw(format_args!("it nests beyond {JSON_DEPTH} levels")))
        }
    }

    #[inline]
    pub fn finish(&self) -> Outcome {
        if self.rest().is_empty() { Ok(()) } else { Err(self.flaw("more follows its end")) }
    }
}
