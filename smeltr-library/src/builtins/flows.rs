//! Community ID, version 1: one hash for both directions of a network flow.

use std::net::IpAddr;

use data_encoding::BASE64;
use jackfield_runtime_abi::abi::{Any, Int, Maybe, Str};
use jackfield_runtime_abi::{Context, Fault, Value, View};
use sha1::{Digest, Sha1};

use super::addresses::address;

family! {
    /// Arguments that describe no flow give null and raise nothing.
    "Network flows";

    /// The Community ID (version 1) of a flow, which is the same in both directions. The addresses must be of one IP
    /// version. `protocol` is a number up to 255, as an `i64` or as text, or a name in any case: `icmp`, `igmp`, `tcp`,
    /// `udp`, `gre`, `icmpv6` or `ipv6-icmp`, `eigrp`, `ospf`, `pim` or `sctp`. `seed` is from 0, the default, to 65535.
    ///
    /// The ports of TCP, UDP and SCTP are from 1 to 65535. ICMP and ICMPv6 take the message's type and code in their
    /// place. Other protocols ignore them, even if they are null.
    communityId(source, sourcePort, destination, destinationPort, protocol, seed) {
        (STR, INT_OR_NULL, STR, INT_OR_NULL, STR) -> STR = UNSEEDED;
        (STR, INT_OR_NULL, STR, INT_OR_NULL, INT) -> STR = UNSEEDED;
        (STR, INT_OR_NULL, STR, INT_OR_NULL, STR, INT) -> STR = SEEDED;
        (STR, INT_OR_NULL, STR, INT_OR_NULL, INT, INT) -> STR = SEEDED;
    } [
        r#"communityId("192.0.2.1", 50000, "198.51.100.7", 4222, "TCP")"# => r#""1:f/s5YeSDX2LVlc6pCul3lLNIocI=""#,
        r#"communityId("198.51.100.7", 4222, "192.0.2.1", 50000, 6)"# => r#""1:f/s5YeSDX2LVlc6pCul3lLNIocI=""#,
        r#"communityId("192.0.2.1", null, "198.51.100.7", null, "gre")"# => r#""1:RgkLaSviQYJ7OVkhn/T3l+5nv8A=""#,
    ]
}

const UNSEEDED: super::Body = call!(
    community_id(from: Str, from_port: Maybe<Int>, to: Str, to_port: Maybe<Int>, protocol: Any) -> Maybe<Str>, Pure
);
const SEEDED: super::Body = call!(
    seeded_community_id(from: Str, from_port: Maybe<Int>, to: Str, to_port: Maybe<Int>, protocol: Any, seed: Int)
        -> Maybe<Str>, Pure
);

const ICMP: u8 = 1;
const TCP: u8 = 6;
const UDP: u8 = 17;
const ICMPV6: u8 = 58;
const SCTP: u8 = 132;
const PROTOCOLS: [(&str, u8); 11] = [
    ("icmp", ICMP),
    ("igmp", 2),
    ("tcp", TCP),
    ("udp", UDP),
    ("gre", 47),
    ("icmpv6", ICMPV6),
    ("ipv6-icmp", ICMPV6),
    ("eigrp", 88),
    ("ospf", 89),
    ("pim", 103),
    ("sctp", SCTP),
];

/// The types of message that answer each other.
const ICMP_PAIRS: [[u8; 2]; 5] = [[8, 0], [10, 9], [13, 14], [15, 16], [17, 18]];
const ICMPV6_PAIRS: [[u8; 2]; 6] = [[128, 129], [130, 131], [133, 134], [135, 136], [139, 140], [144, 145]];

fn community_id<'m>(
    cx: &mut Context<'m>,
    from: &str,
    from_port: Option<i64>,
    to: &str,
    to_port: Option<i64>,
    protocol: Value<'m>,
) -> Result<Option<&'m str>, Fault> {
    seeded_community_id(cx, from, from_port, to, to_port, protocol, 0)
}

fn seeded_community_id<'m>(
    cx: &mut Context<'m>,
    from: &str,
    from_port: Option<i64>,
    to: &str,
    to_port: Option<i64>,
    protocol: Value<'m>,
    seed: i64,
) -> Result<Option<&'m str>, Fault> {
    let mut digest = || {
        let addresses = [address(cx, from)?, address(cx, to)?];
        flow_digest(addresses, [from_port, to_port], protocol_number(protocol)?, seed.try_into().ok()?)
    };
    let Some(digest) = digest() else { return Ok(None) };
    Ok(Some(cx.arena().join_str("1:", BASE64.encode_mut_str(&digest, &mut [0; 28]))?))
}

fn protocol_number(protocol: Value<'_>) -> Option<u8> {
    match protocol.view() {
        View::Int(number) => number.try_into().ok(),
        View::Str(text) => {
            let named = PROTOCOLS.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
            named.map(|&(_, number)| number).or_else(|| text.parse().ok())
        }
        _ => None,
    }
}

fn flow_digest(addresses: [IpAddr; 2], ports: [Option<i64>; 2], protocol: u8, seed: u16) -> Option<[u8; 20]> {
    if addresses[0].is_ipv4() != addresses[1].is_ipv4() {
        return None;
    }
    let (ports, is_two_way) = match protocol {
        TCP | UDP | SCTP => {
            let port = |side: usize| u16::try_from(ports[side]?).ok().filter(|&port| port > 0);
            ([Some(port(0)?), Some(port(1)?)], true)
        }
        ICMP | ICMPV6 => {
            let (kind, code) = (u8::try_from(ports[0]?).ok()?, u8::try_from(ports[1]?).ok()?);
            let pairs: &[_] = if protocol == ICMP { &ICMP_PAIRS } else { &ICMPV6_PAIRS };
            let answer =
                pairs.iter().find(|pair| pair.contains(&kind)).map(|pair| pair[usize::from(pair[0] == kind)]);
            ([Some(kind.into()), Some(answer.unwrap_or(code).into())], answer.is_some())
        }
        _ => ([None; 2], true),
    };
    let mut ends = [(addresses[0], ports[0]), (addresses[1], ports[1])];
    if is_two_way {
        ends.sort_unstable();
    }
    let mut hash = Sha1::new_with_prefix(seed.to_be_bytes());
    for (address, _) in ends {
        match address {
            IpAddr::V4(address) => hash.update(address.octets()),
            IpAddr::V6(address) => hash.update(address.octets()),
        }
    }
    hash.update([protocol, 0]);
    ends.iter().filter_map(|(_, port)| *port).for_each(|port| hash.update(port.to_be_bytes()));
    Some(hash.finalize().into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::with_context;

    #[test]
    fn icmp_has_two_directions_only_where_a_message_has_an_answer() {
        let (low, high) = ("192.0.2.1", "198.51.100.7");
        with_context(|cx| {
            let mut id = |from, first, to, second, protocol, seed| {
                seeded_community_id(cx, from, Some(first), to, Some(second), Value::str(protocol), seed)
                    .unwrap()
            };
            let echo = Some("1:+zb6291p7SeQ3s8irclI/1AmqL8=");
            assert_eq!([id(low, 8, high, 0, "icmp", 7), id(high, 0, low, 0, "1", 7)], [echo; 2]);
            assert_eq!(id(high, 3, low, 1, "icmp", 0), Some("1:3R1WoLRjRfU+X8FBBNn2ze1Af8c="));
            assert_eq!(id(low, 1, "::1", 1, "udp", 0), None);
            assert_eq!(id(low, 1, high, 65536, "udp", 0), None);
            assert_eq!(id(low, 1, high, 1, "256", 0), None);
            assert_eq!(id(low, 1, high, 1, "udp", -1), None);
        });
    }
}
