//! What a device is sent. MQTT has no place for headers, reply subjects or errors.

use bytes::BytesMut;
use rmqtt_codec::v3::{ConnectAck, ConnectAckReason, Packet};

use super::packets::{DUPLICATE, PUBLISH, RETAIN, Version, encode};
use super::topics;
use crate::broker::{CloseReason, Control, Encoder, Flow, Output, Receipt};
use crate::engine::CachedValue;
use crate::message::Message;

/// The longest body whose size fits in four bytes.
const LONGEST_BODY: usize = (1 << 28) - 1;

/// The fixed header at its longest, and the size of the topic.
const BEFORE_TOPIC: usize = 7;

pub struct PacketEncoder(Version);

impl PacketEncoder {
    pub fn of(version: Version) -> &'static dyn Encoder {
        static BOTH: [PacketEncoder; 2] = [PacketEncoder(Version::V3_1), PacketEncoder(Version::V3_1_1)];
        &BOTH[version as usize]
    }
}

impl Encoder for PacketEncoder {
    fn messages(&self, _: &[u8], messages: &[Message<'_>], output: &mut Output) -> Flow {
        let mut sent = Flow::default();
        messages.iter().for_each(|message| sent.add(publish(message, Receipt::default(), output)));
        sent
    }

    fn cached_value(&self, _: &[u8], value: &CachedValue, output: &mut Output) -> Flow {
        publish(
            &Message::plain(&value.subject, &value.payload),
            Receipt { is_replay: true, ..Receipt::default() },
            output,
        )
    }

    fn owed_message(&self, message: &Message<'_>, receipt: Receipt, output: &mut Output) -> Flow {
        publish(message, receipt, output)
    }

    fn control(&self, control: Control<'_>, output: &mut Output) {
        let packet = match control {
            Control::Encoded(bytes) => return output.push(bytes),
            Control::Pong => Packet::PingResponse,
            Control::SessionStarted { is_resumed } => {
                connect_ack(ConnectAckReason::ConnectionAccepted, is_resumed && self.0 != Version::V3_1)
            }
            Control::Closing { reason, is_established: false } => match reason {
                CloseReason::NotAuthorized => connect_ack(ConnectAckReason::NotAuthorized, false),
                CloseReason::MaxConnections => connect_ack(ConnectAckReason::ServiceUnavailable, false),
                _ => return,
            },
            _ => return,
        };
        let mut bytes = BytesMut::new();
        encode(packet, &mut bytes);
        output.push(&bytes);
    }
}

pub fn connect_ack(return_code: ConnectAckReason, session_present: bool) -> Packet {
    Packet::ConnectAck(ConnectAck { return_code, session_present })
}

/// Sends nothing if the subject makes no topic.
#[inline]
fn publish(message: &Message<'_>, receipt: Receipt, output: &mut Output) -> Flow {
    let (payload, packet_id) = (message.payload, receipt.packet_id.map(|id| id.get().to_be_bytes()));
    let packet_id = packet_id.as_ref().map_or(&[][..], |bytes| bytes);
    let room = output
        .room(BEFORE_TOPIC + topics::MOST_GROWTH * message.subject.len() + packet_id.len() + payload.len());
    let length = topics::write_topic(message.subject, &mut room[BEFORE_TOPIC..]);
    let (topic, mut size) =
        (BEFORE_TOPIC..BEFORE_TOPIC + length, 2 + length + packet_id.len() + payload.len());
    if !topics::is_name(&room[topic.clone()]) || size > LONGEST_BODY {
        return Flow::default();
    }
    let flag = |is_set: bool, flag: u8| if is_set { flag } else { 0 };
    room[0] = PUBLISH
        | flag(receipt.is_repeat, DUPLICATE)
        | flag(!packet_id.is_empty(), 0b10)
        | flag(receipt.is_replay, RETAIN);
    let mut end = 1;
    while size > 0 {
        (room[end], size, end) = (size as u8 & 0x7f | flag(size > 0x7f, 0x80), size >> 7, end + 1);
    }
    room[end..][..2].copy_from_slice(&(length as u16).to_be_bytes());
    room.copy_within(topic, end + 2);
    end += 2 + length;
    for part in [packet_id, payload] {
        room[end..][..part.len()].copy_from_slice(part);
        end += part.len();
    }
    output.commit(end);
    Flow::of_one(payload.len())
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroU16;

    use super::*;
    use crate::protocol::input::Parsed;
    use crate::protocol::mqtt::packets::frame;

    #[test]
    fn the_codec_reads_what_is_written_at_each_length_of_header() {
        for (number, size) in (0..).zip((0..130).chain(16_370..16_390).chain(2_097_140..2_097_150)) {
            let (payload, mut output) = (vec![7; size], Output::default());
            let receipt = Receipt {
                packet_id: NonZeroU16::new(number % 2 * 300),
                is_repeat: number % 3 == 0,
                is_replay: number % 5 == 0,
            };
            publish(&Message::plain(b"a.b//c", &payload), receipt, &mut output);
            let bytes = output.copy_front(usize::MAX);
            let Ok(Parsed::Complete(packet, [])) = frame(&bytes, usize::MAX) else { panic!("{size}") };
            let Ok(Packet::Publish(read)) = packet.decode(Version::V3_1_1) else { panic!("{size}") };
            assert_eq!(
                (&*read.topic, &*read.payload, read.packet_id),
                ("a/b.c", &*payload, receipt.packet_id)
            );
            assert_eq!((read.dup, read.retain), (receipt.is_repeat, receipt.is_replay));
        }
    }
}
