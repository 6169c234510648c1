//! Finding packets in a buffer. A PUBLISH is read where it lies, and any other by the codec.

use std::num::NonZeroU16;

use bytes::BytesMut;
use rmqtt_codec::error::DecodeError;
use rmqtt_codec::v3::{Codec, Packet};
use tokio_util::codec::{Decoder, Encoder};

use crate::broker::CloseReason;
use crate::message::Qos;
use crate::protocol::input::{Missing, Parsed};

pub const CONNECT: u8 = 0x10;
pub const PUBLISH: u8 = 0x30;
pub const RELEASE: u8 = 0x62;
const SUBSCRIBE: u8 = 0x82;
const UNSUBSCRIBE: u8 = 0xa2;
pub const DUPLICATE: u8 = 0b1000;
pub const RETAIN: u8 = 0b0001;

pub const MALFORMED: CloseReason = CloseReason::BadPacket("it sent a packet that is not valid MQTT");

/// Mosquitto sets it in the protocol level of a bridge, which must not be sent its own messages.
const BRIDGE: u8 = 0x80;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Version {
    V3_1,
    #[default]
    V3_1_1,
}

/// One whole packet.
#[derive(Clone, Copy)]
pub struct Frame<'i> {
    pub bytes: &'i [u8],
    /// What follows the fixed header.
    body: &'i [u8],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Publish<'i> {
    pub topic: &'i [u8],
    pub payload: &'i [u8],
    pub qos: Qos,
    pub retains: bool,
    /// None at QoS 0.
    pub packet_id: Option<NonZeroU16>,
}

/// The packet at the front. One whose body is over `most` bytes is refused from its header.
#[inline]
pub fn frame(input: &[u8], most: usize) -> Result<Parsed<'_, Frame<'_>>, CloseReason> {
    let mut size = 0;
    for place in 1..=4 {
        let Some(&byte) = input.get(place) else { return Ok(Parsed::Unfinished(Missing::Bytes(1))) };
        size |= usize::from(byte & 0x7f) << (7 * (place - 1));
        if size > most {
            return Err(CloseReason::MaxPayload);
        }
        if byte < 0x80 {
            return Ok(match input.split_at_checked(place + 1 + size) {
                Some((bytes, rest)) => Parsed::Complete(Frame { bytes, body: &bytes[place + 1..] }, rest),
                None => Parsed::Unfinished(Missing::Bytes(place + 1 + size - input.len())),
            });
        }
    }
    Err(MALFORMED)
}

impl<'i> Frame<'i> {
    /// None unless it is a well-formed PUBLISH. Its topic is not checked.
    #[inline]
    pub fn publish(self) -> Option<Publish<'i>> {
        let first = Some(self.bytes[0]).filter(|first| first & 0xf0 == PUBLISH)?;
        let qos = *[Qos::AtMostOnce, Qos::AtLeastOnce, Qos::ExactlyOnce].get(usize::from(first >> 1 & 3))?;
        let (length, rest) = self.body.split_first_chunk()?;
        let (topic, mut payload) = rest.split_at_checked(u16::from_be_bytes(*length).into())?;
        let mut packet_id = None;
        if qos > Qos::AtMostOnce {
            let number;
            (number, payload) = payload.split_first_chunk()?;
            packet_id = Some(NonZeroU16::new(u16::from_be_bytes(*number))?);
        }
        Some(Publish { topic, payload, qos, retains: first & RETAIN != 0, packet_id })
    }

    /// Where a CONNECT has its protocol level.
    fn level_place(self) -> Option<usize> {
        let name_length = u16::from_be_bytes(*self.body.first_chunk().filter(|_| self.bytes[0] == CONNECT)?);
        Some(self.bytes.len() - self.body.len() + 2 + usize::from(name_length))
            .filter(|&place| place < self.bytes.len())
    }

    pub fn is_from_bridge(self) -> bool {
        self.level_place().is_some_and(|place| self.bytes[place] & BRIDGE != 0)
    }

    /// The codec knows neither of a bridge's mark, nor that 3.1 may mark any repeated packet as a duplicate.
    pub fn decode(self, version: Version) -> Result<Packet, DecodeError> {
        let mut bytes = BytesMut::from(self.bytes);
        self.level_place().into_iter().for_each(|place| bytes[place] &= !BRIDGE);
        if version == Version::V3_1 && [RELEASE, SUBSCRIBE, UNSUBSCRIBE].contains(&(bytes[0] & !DUPLICATE)) {
            bytes[0] &= !DUPLICATE;
        }
        let decoded = Codec::default().decode(&mut bytes)?;
        decoded.map(|(packet, _)| packet).ok_or(DecodeError::InvalidLength)
    }
}

pub fn encode(packet: Packet, bytes: &mut BytesMut) {
    Codec::default().encode(packet, bytes).expect("an answer is short, and has all its parts");
}

pub fn qos(given: rmqtt_codec::v3::QoS) -> Qos {
    [Qos::AtMostOnce, Qos::AtLeastOnce, Qos::ExactlyOnce][usize::from(given.value())]
}
