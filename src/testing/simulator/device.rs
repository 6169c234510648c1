//! A made-up client's operations and frames, in MQTT.

use std::num::NonZeroU16;

use rmqtt_codec::v3::Packet;

use super::operations::{FILTERS, Message, Operation};
use crate::message::Qos;
use crate::testing::devices;

fn topic(subject: &str) -> String {
    subject.replace('.', "/").replace('*', "+").replace('>', "#")
}

pub fn bytes(operation: &Operation, qos: Qos) -> Vec<u8> {
    devices::bytes([match operation {
        Operation::Connect(_) => devices::connect("", false).into(),
        Operation::Subscribe { filter, .. } => devices::subscribe(&topic(filter), qos as u8),
        Operation::Unsubscribe { sid, .. } => Packet::Unsubscribe {
            packet_id: NonZeroU16::MIN,
            topic_filters: vec![topic(FILTERS[*sid as usize]).into()],
        },
        Operation::Publish(message) => {
            devices::publish(&topic(&message.subject), &message.payload, qos as u8, false)
        }
        Operation::Acknowledge(packet_id) => Packet::PublishAck { packet_id: *packet_id },
        Operation::Ping => Packet::PingRequest,
        Operation::Interest { .. } | Operation::Forward(..) => unreachable!("only a hub has it"),
    }])
}

pub fn message(topic: &str, payload: &[u8]) -> Message {
    Message {
        subject: topic.replace('/', "."),
        payload: String::from_utf8(payload.into()).unwrap(),
        ..Message::default()
    }
}
