//! The packets of a made-up MQTT client, written and read by the codec.

use std::num::NonZeroU16;

use bytes::{Bytes, BytesMut};
use rmqtt_codec::types::Publish;
use rmqtt_codec::v3::{Codec, Connect, Packet, QoS};
use tokio_util::codec::Decoder;

use crate::protocol::mqtt::packets::encode;

pub fn bytes(packets: impl IntoIterator<Item = Packet>) -> Vec<u8> {
    let mut bytes = BytesMut::new();
    packets.into_iter().for_each(|packet| encode(packet, &mut bytes));
    bytes.to_vec()
}

/// Takes the whole packets off the front of `unread`.
pub fn take_packets(unread: &mut Vec<u8>) -> Vec<Packet> {
    let (mut buffer, mut codec, mut packets, mut left) =
        (BytesMut::from(&unread[..]), Codec::default(), Vec::new(), unread.len());
    while let Some((packet, _)) = codec.decode(&mut buffer).expect("the server sends valid packets") {
        packets.push(packet);
        left = buffer.len();
    }
    unread.drain(..unread.len() - left);
    packets
}

pub fn connect(client_id: &str, is_persistent: bool) -> Connect {
    Connect { client_id: client_id.into(), clean_session: !is_persistent, ..Connect::default() }
}

/// The packet id is always 1.
pub fn publish(topic: &str, payload: &str, qos: u8, retain: bool) -> Packet {
    let (qos, payload) = (QoS::try_from(qos).unwrap(), Bytes::copy_from_slice(payload.as_bytes()));
    let packet_id = (qos != QoS::AtMostOnce).then_some(NonZeroU16::MIN);
    Publish { dup: false, retain, qos, topic: topic.into(), packet_id, payload, properties: None }.into()
}

pub fn subscribe(filter: &str, qos: u8) -> Packet {
    Packet::Subscribe {
        packet_id: NonZeroU16::MIN,
        topic_filters: vec![(filter.into(), qos.try_into().unwrap())],
    }
}
