//! A message in flight, in no particular wire format.

/// Parts that are absent are empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Publication<'m> {
    pub subject: &'m [u8],
    /// The header block as it came.
    pub headers: &'m [u8],
    pub payload: &'m [u8],
    pub reply: &'m [u8],
}

impl<'m> Publication<'m> {
    #[inline]
    pub fn plain(subject: &'m [u8], payload: &'m [u8]) -> Self {
        Self { subject, payload, ..Self::default() }
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.headers.len() + self.payload.len()
    }

    /// Its headers, each as `Name: value`.
    pub fn header_lines(&self) -> impl Iterator<Item = &'m [u8]> + use<'m> {
        self.headers
            .split(|&byte| byte == b'\n')
            .skip(1)
            .map(<[u8]>::trim_ascii)
            .filter(|line| !line.is_empty())
    }
}
