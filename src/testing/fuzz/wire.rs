//! A client's bytes mean the same however they are cut.

use rmqtt_codec::v3::Packet;

use super::START;
use crate::broker::{Broker, ClientId, HubSettings, ServerIdentity, Settings};
use crate::engine::{CompiledRules, EngineChoice};
use crate::patchbay::Patchbay;
use crate::protocol::leaf::read_answer;
use crate::protocol::mqtt::packets::{self, Publish};
use crate::protocol::mqtt::topics;
use crate::protocol::{Parsed, Turn};
use crate::server::websocket::frames::{Control, Decoder};
use crate::subject::Filter;
use crate::testing::sessions::{Sessions, read_all};

thread_local! {
    static RULES: CompiledRules = compile();
}

fn compile() -> CompiledRules {
    let rules = r#"(on "r.>" (do (publish! (subject-append "x") (squelch payload)) (reply! (header "a"))))
                   (on "s" (smeltr! "t" "h = __headers;"))"#;
    CompiledRules::new(Patchbay::parse("rules.edn", rules).unwrap().rules, EngineChoice::Interp).unwrap()
}

/// Whole, and in pieces whose size the input picks.
fn piece_sizes(input: &[u8]) -> [usize; 2] {
    [usize::MAX, 1 + input.len() % 23]
}

pub fn protocol(input: &[u8]) {
    check_pieces(input, |sessions, broker| sessions.connect(broker, START));
}

pub fn leaf(input: &[u8]) {
    let mut handshake = input.to_vec();
    while let Ok(Some(_)) = read_answer(&mut handshake) {}
    let info = r#"{"headers":true,"max_payload":20,"export":{"deny":["r.x.>"]}}"#;
    check_pieces(input, |sessions, broker| {
        let hub = broker.add_hub(HubSettings::default());
        sessions.link(broker, hub, info, START)
    });
}

/// Also, a PUBLISH that is read in place is the one that the codec reads.
pub fn mqtt(input: &[u8]) {
    let mut rest = input;
    while let Ok(Parsed::Complete(packet, after)) = packets::frame(rest, usize::MAX) {
        let ours = packet.publish().filter(|publish| topics::is_name(publish.topic));
        match packet.decode(Default::default()) {
            Ok(Packet::Publish(theirs)) if topics::is_name(theirs.topic.as_bytes()) => {
                let (topic, payload, qos) =
                    (theirs.topic.as_bytes(), &*theirs.payload, packets::qos(theirs.qos));
                assert_eq!(
                    ours,
                    Some(Publish {
                        topic,
                        payload,
                        qos,
                        retains: theirs.retain,
                        packet_id: theirs.packet_id
                    })
                );
            }
            _ => assert_eq!(ours, None),
        }
        rest = after;
    }
    check_pieces(input, |sessions, broker| sessions.connect_device(broker, START));
}

fn check_pieces(input: &[u8], open: impl Fn(&mut Sessions, &mut Broker) -> ClientId) {
    let [whole, cut] = piece_sizes(input).map(|size| converse(input.chunks(size), &open));
    assert_eq!(whole, cut);
}

/// What the sender and a subscriber are sent.
fn converse<'i>(
    pieces: impl Iterator<Item = &'i [u8]>,
    open: impl Fn(&mut Sessions, &mut Broker) -> ClientId,
) -> [String; 2] {
    let settings = Settings { max_control_line: 256, max_payload: 512, ..Settings::default() };
    let address = ([127, 0, 0, 1], 4222).into();
    let identity = ServerIdentity { id: "ID".into(), name: "fuzz".into(), address };
    let mut broker = RULES.with(|rules| Broker::new(rules, settings, identity, START));
    broker.set_cached(&[Filter::parse(b"c.>").unwrap()]);
    let mut sessions = Sessions::default();
    let (sender, subscriber) = (open(&mut sessions, &mut broker), sessions.connect(&mut broker, START));
    let mut send = |id, mut bytes: &[u8]| {
        while !bytes.is_empty() {
            bytes = sessions.receive(
                &mut broker,
                id,
                bytes,
                Turn { now: START, is_over: &mut || false, may_run_rules: true },
            );
        }
    };
    send(subscriber, b"CONNECT {\"headers\":true,\"verbose\":false}\r\nSUB > 1\r\nSUB * q 2\r\n");
    pieces.for_each(|piece| send(sender, piece));
    send(subscriber, b"PUB a 1\r\n1\r\nPING\r\n");
    let outputs = [sender, subscriber].map(|id| read_all(&mut broker, id, START).escape_ascii().to_string());
    assert!(outputs[1].ends_with(r"PONG\r\n"), "the subscriber was cut off");
    broker.disconnect(sender);
    broker.advance(START);
    outputs
}

pub fn websocket(input: &[u8]) {
    for needs_masks in [false, true] {
        let [whole, cut] = piece_sizes(input).map(|size| {
            let (mut decoder, mut data, mut pings) = (Decoder::new(needs_masks), Vec::new(), Vec::new());
            let mut is_closed = None;
            for piece in input.to_vec().chunks_mut(size) {
                let length = decoder.decode(piece, |control| match control {
                    Control::Ping(payload) => pings.push(payload.to_vec()),
                    Control::Close(_) => is_closed = Some(true),
                    Control::Violation => is_closed = Some(false),
                });
                data.extend_from_slice(&piece[..length]);
                if is_closed.is_some() {
                    break;
                }
            }
            (data, pings, is_closed)
        });
        assert_eq!(whole, cut);
    }
}
