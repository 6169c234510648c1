//! IP addresses and blocks of them, held as text.

use std::fmt::{self, Write};
use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;

use ipnet::IpNet;
use jackfield_runtime_abi::abi::{Any, Bool, Function, Int, Maybe, Prepared, Str};
use jackfield_runtime_abi::{Context, Fault, Value, View, runtime_function};

use super::Specialised;

family! {
    /// An address is IPv4 or IPv6 text, and whitespace may surround it. Other text gives null and raises nothing.
    "IP addresses";

    /// Whether the text is an address. The parts of an IPv4 address cannot start with a spare zero.
    isIp(text) {
        (STR) -> BOOL = call!(is_ip(text: Str) -> Bool, Pure);
    } [
        r#""192.0.2.1".isIp()"# => "true",
        r#""192.0.2.01".isIp()"# => "false",
    ]

    /// 4 for IPv4, and 6 for IPv6.
    ipVersion(address) {
        (STR) -> INT = call!(ip_version(text: Str) -> Maybe<Int>, Pure);
    } [
        r#""2001:db8::7".ipVersion()"# => "6",
    ]

    /// The address in its standard spelling (RFC 5952 for IPv6), so that equal addresses are equal text.
    ipNormalize(address) {
        (STR) -> STR = call!(ip_normalize(text: Str) -> Maybe<Str>, Pure);
    } [
        r#""FE80:0:0:0:0:0:00AB:1".ipNormalize()"# => r#""fe80::ab:1""#,
    ]

    /// One of `"unspecified"`, `"loopback"`, `"link-local"`, `"multicast"`, `"private"` (RFC 1918, or `fc00::/7`) and
    /// `"public"`.
    ipScope(address) {
        (STR) -> STR = call!(ip_scope(text: Str) -> Maybe<Str>, Pure);
    } [
        r#""172.31.0.9".ipScope()"# => r#""private""#,
        r#""172.32.0.9".ipScope()"# => r#""public""#,
    ]

    /// Whether any of the blocks holds the address. A block without a prefix length is one address, and IPv4 and IPv6
    /// never hold each other. Null if any block is malformed.
    inCidr(address, blocks) {
        (STR; STR) -> BOOL = call!(in_cidr(text: Str, blocks: Any) -> Maybe<Bool>, Pure), prepare_blocks;
    } [
        r#""192.0.2.77".inCidr("fc00::/7", "192.0.2.64/26")"# => "true",
        r#""192.0.2.77".inCidr("192.0.2/24")"# => "null",
    ]

    /// The block with a prefix of `bits` that holds the address. Null if the address has fewer bits.
    cidrNetwork(address, bits) {
        (STR, INT) -> STR = call!(cidr_network(text: Str, bits: Int) -> Maybe<Str>, Pure);
    } [
        r#""192.0.2.77".cidrNetwork(26)"# => r#""192.0.2.64/26""#,
    ]
}

/// `address/bits`, or an address alone as a block of one.
pub fn parse_block(text: &str) -> Option<IpNet> {
    match text.trim().split_once('/') {
        Some((address, bits)) if !bits.starts_with('+') => {
            IpNet::new(address.parse().ok()?, bits.parse().ok()?).ok()
        }
        _ => text.trim().parse::<IpAddr>().ok().map(IpNet::from),
    }
}

#[inline]
pub(super) fn address(cx: &mut Context<'_>, text: &str) -> Option<IpAddr> {
    cx.charge(text.len());
    dotted_quad(text).map(IpAddr::V4).or_else(|| text.trim().parse().ok())
}

/// The commonest spelling, in one pass.
#[inline]
fn dotted_quad(text: &str) -> Option<Ipv4Addr> {
    let (mut bits, mut dots, mut part) = (0u32, 0, None);
    for byte in text.bytes() {
        match (byte, part) {
            (b'0'..=b'9', None | Some(1..=25)) => {
                part = Some(part.unwrap_or(0) * 10 + u32::from(byte - b'0'))
            }
            (b'.', Some(done @ ..=255)) => (bits, dots, part) = (bits << 8 | done, dots + 1, None),
            _ => return None,
        }
    }
    part.filter(|&last| last <= 255 && dots == 3).map(|last| Ipv4Addr::from_bits(bits << 8 | last))
}

fn written<'m>(cx: &mut Context<'m>, value: Option<impl fmt::Display>) -> Result<Option<&'m str>, Fault> {
    Ok(value.map(|value| cx.arena().write(|out| _ = write!(out, "{value}"))).transpose()?)
}

fn is_ip(cx: &mut Context<'_>, text: &str) -> bool {
    address(cx, text).is_some()
}

fn ip_version(cx: &mut Context<'_>, text: &str) -> Option<i64> {
    Some(if address(cx, text)?.is_ipv4() { 4 } else { 6 })
}

fn ip_normalize<'m>(cx: &mut Context<'m>, text: &'m str) -> Result<Option<&'m str>, Fault> {
    match address(cx, text) {
        Some(IpAddr::V4(_)) => Ok(Some(text.trim())),
        other => written(cx, other),
    }
}

fn ip_scope<'m>(cx: &mut Context<'m>, text: &str) -> Option<&'m str> {
    Some(match address(cx, text)? {
        any if any.is_unspecified() => "unspecified",
        any if any.is_loopback() => "loopback",
        any if any.is_multicast() => "multicast",
        IpAddr::V4(v4) if v4.is_link_local() => "link-local",
        IpAddr::V6(v6) if v6.is_unicast_link_local() => "link-local",
        IpAddr::V4(v4) if v4.is_private() => "private",
        IpAddr::V6(v6) if v6.is_unique_local() => "private",
        _ => "public",
    })
}

fn cidr_network<'m>(cx: &mut Context<'m>, text: &str, bits: i64) -> Result<Option<&'m str>, Fault> {
    let block = address(cx, text).and_then(|address| IpNet::new(address, bits.try_into().ok()?).ok());
    written(cx, block.map(|block| block.trunc()))
}

fn in_cidr<'m>(cx: &mut Context<'m>, text: &str, blocks: Value<'m>) -> Option<bool> {
    let address = address(cx, text)?;
    blocks.items().iter().try_fold(false, |is_held, block| {
        let View::Str(block) = block.view() else { return None };
        cx.charge(block.len());
        Some(is_held | parse_block(block)?.contains(&address))
    })
}

/// The literal blocks of one call.
struct Blocks(Vec<IpNet>);

impl fmt::Display for Blocks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "blocks {:?}", self.0)
    }
}

fn prepare_blocks(literals: &[Option<&str>]) -> Result<Option<Specialised>, String> {
    static IN_BLOCKS: Function =
        runtime_function!(in_blocks(text: Str, blocks: Prepared<Blocks>) -> Maybe<Bool>, Pure);
    let blocks: Option<Vec<_>> = literals.iter().map(|&literal| parse_block(literal?)).collect();
    Ok(blocks.map(|blocks| Specialised { function: &IN_BLOCKS, resource: Arc::new(Blocks(blocks)) }))
}

fn in_blocks(cx: &mut Context<'_>, text: &str, blocks: &Blocks) -> Option<bool> {
    address(cx, text).map(|address| blocks.0.iter().any(|block| block.contains(&address)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::list;
    use crate::testing::{seeded, with_context};

    #[test]
    fn prepared_blocks_answer_as_computed_ones_do() {
        let literals = ["10.9.9.9/8", " ::1 ", "192.0.2.7"];
        let prepared = prepare_blocks(&literals.map(Some)).unwrap().unwrap().resource;
        let prepared = (&*prepared as &dyn std::any::Any).downcast_ref().unwrap();
        with_context(|cx| {
            let computed = list::array(cx.arena(), literals.map(Value::str)).unwrap();
            for (text, is_held) in
                [(" 10.0.0.1", Some(true)), ("0::1", Some(true)), ("192.0.2.8", Some(false)), ("x", None)]
            {
                assert_eq!(
                    (in_blocks(cx, text, prepared), in_cidr(cx, text, computed)),
                    (is_held, is_held),
                    "{text}"
                );
            }
        });
        for literal in [None, Some("10.0.0.0/33"), Some("10.0.0.0/+8"), Some("010.0.0.0/8"), Some("::/")] {
            assert!(prepare_blocks(&[Some("::/0"), literal]).unwrap().is_none(), "{literal:?}");
        }
    }

    proptest! {
        #![proptest_config(seeded(3000))]

        #[test]
        fn the_shortcut_agrees_with_the_standard_library(text in r"(([0-9]|[1-9][0-9]|2[45][0-9]|[0-9]{0,4})\.){2,4}[0-9]{0,3}") {
            prop_assert_eq!(dotted_quad(&text), text.parse().ok());
        }
    }
}
