//! Between a header block, as the broker and the rules hold it, and the client library's map.

use std::sync::LazyLock;

use async_nats::{HeaderMap, HeaderName, HeaderValue};

/// monoblok's names, so that the two can share a cluster.
pub const ORIGIN: HeaderName = HeaderName::from_static("x-monoblok");
pub const REPLAY: HeaderName = HeaderName::from_static("x-monoblok-replay");
pub const ASSUMED_TIME: HeaderName = HeaderName::from_static("x-monoblok-assumed-ts");

pub static HOST_NAME: LazyLock<HeaderValue> =
    LazyLock::new(|| HeaderValue::from_lossy(&rustix::system::uname().nodename().to_string_lossy()));

pub fn has_origin(headers: Option<&HeaderMap>) -> bool {
    let is_origin = |name: &HeaderName| AsRef::<str>::as_ref(name).eq_ignore_ascii_case(ORIGIN.as_ref());
    headers.is_some_and(|headers| headers.iter().any(|(name, _)| is_origin(name)))
}

/// The map has lost the order of the names, so they are sorted.
pub fn to_block(headers: Option<&HeaderMap>) -> Vec<u8> {
    let Some(headers) = headers.filter(|headers| !headers.is_empty()) else { return Vec::new() };
    let mut fields: Vec<(&str, _)> = headers.iter().map(|(name, values)| (name.as_ref(), values)).collect();
    fields.sort_unstable_by_key(|&(name, _)| name);
    let mut block = String::from("NATS/1.0\r\n");
    for (name, values) in fields {
        values.iter().for_each(|value| block.extend([name, ": ", value.as_str(), "\r\n"]));
    }
    (block + "\r\n").into_bytes()
}

/// Nothing, if the block holds what the library cannot send.
pub fn from_block(block: &[u8]) -> Option<HeaderMap> {
    let mut headers = HeaderMap::new();
    for line in str::from_utf8(block).ok()?.lines().skip(1).filter(|line| !line.is_empty()) {
        let (name, value) = line.split_once(':')?;
        headers.append(name.parse::<HeaderName>().ok()?, value.trim().parse::<HeaderValue>().ok()?);
    }
    Some(headers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_keeps_each_value_and_a_bad_one_is_refused() {
        let headers = from_block(b"NATS/1.0\r\nb: 2\r\nA:x: y\r\nb: 1\r\n\r\n");
        assert_eq!(to_block(headers.as_ref()), b"NATS/1.0\r\nA: x: y\r\nb: 2\r\nb: 1\r\n\r\n");
        for line in [&b"no colon"[..], b"a b: c", b"a: \xff"] {
            assert!(from_block(&[b"NATS/1.0\r\n", line, b"\r\n\r\n"].concat()).is_none());
        }
    }
}
