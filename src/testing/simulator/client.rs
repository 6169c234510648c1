//! One end of a made-up connection: what it has yet to send, and the frames in what it has read.

use std::collections::VecDeque;

use rmqtt_codec::v3::Packet;

use super::device;
use super::operations::{Kind, Message, Operation, Options};
use crate::broker::ClientId;
use crate::server::threads::queue::Queue;
use crate::testing::devices::take_packets;

#[derive(Debug, PartialEq)]
pub enum Frame {
    Pong,
    Message {
        sid: u32,
        message: Message,
    },
    /// To a device, which is not told for which subscription.
    Published {
        message: Message,
        needs_acknowledgement: bool,
    },
    /// To a hub.
    Forwarded {
        queues: Vec<String>,
        message: Message,
    },
    Interest {
        filter: String,
        queue: Option<String>,
        members: usize,
    },
}

pub struct Client {
    pub id: ClientId,
    pub options: Options,
    /// It reads nothing.
    pub is_stalled: bool,
    /// The broker has named it, and it has not taken all its output since.
    pub is_owed_output: bool,
    /// The broker has paused it, and not named it since.
    pub is_waiting: bool,
    /// Since when it has refused output, on the steady clock.
    pub refusing_since_ms: Option<i64>,
    pub has_hung_up: bool,
    /// With threads, what its thread has been handed and has not written.
    pub handed_over: Queue,
    unsent: Vec<u8>,
    /// With how many of its bytes the broker has not taken.
    operations: VecDeque<(Operation, usize)>,
    unread: Vec<u8>,
}

impl Client {
    pub fn new(id: ClientId, options: Options) -> Self {
        let (unsent, operations, unread) = Default::default();
        let mut client = Self {
            id,
            options,
            is_stalled: false,
            is_owed_output: false,
            is_waiting: false,
            refusing_since_ms: None,
            has_hung_up: false,
            handed_over: Queue::default(),
            unsent,
            operations,
            unread,
        };
        if options.kind != Kind::Hub {
            client.say(Operation::Connect(options));
        }
        client
    }

    pub fn say(&mut self, operation: Operation) {
        let bytes = match self.options.kind {
            Kind::Device(qos) => device::bytes(&operation, qos),
            Kind::Nats | Kind::Hub => operation.text().into_bytes(),
        };
        self.unsent.extend_from_slice(&bytes);
        self.operations.push_back((operation, bytes.len()));
    }

    pub fn unsent(&self) -> &[u8] {
        &self.unsent
    }

    /// Notes that the broker took `count` bytes. Gives the operations that they end, and whether they begin another.
    pub fn note_taken(&mut self, mut count: usize) -> (Vec<Operation>, bool) {
        self.unsent.drain(..count);
        let mut ended = Vec::new();
        while let Some((operation, length)) = self.operations.pop_front_if(|(_, length)| *length <= count) {
            ended.push(operation);
            count -= length;
        }
        self.operations.iter_mut().take(1).for_each(|(_, length)| *length -= count);
        (ended, count > 0)
    }

    /// Gives the frames that `bytes` end.
    pub fn read(&mut self, bytes: &[u8]) -> Vec<Frame> {
        self.unread.extend_from_slice(bytes);
        if let Kind::Device(_) = self.options.kind {
            return take_packets(&mut self.unread)
                .into_iter()
                .filter_map(|packet| self.read_packet(packet))
                .collect();
        }
        let (mut rest, mut frames) = (str::from_utf8(&self.unread).unwrap(), Vec::new());
        while let Some((frame, after)) = first_frame(rest, self.options.kind == Kind::Hub) {
            frames.extend(frame);
            rest = after;
        }
        self.unread.drain(..self.unread.len() - rest.len());
        frames
    }

    fn read_packet(&mut self, packet: Packet) -> Option<Frame> {
        match packet {
            Packet::Publish(publish) => {
                publish
                    .packet_id
                    .into_iter()
                    .for_each(|packet_id| self.say(Operation::Acknowledge(packet_id)));
                let (message, needs_acknowledgement) =
                    (device::message(&publish.topic, &publish.payload), publish.packet_id.is_some());
                // A repeat is allowed, if it says so.
                (!publish.dup).then_some(Frame::Published { message, needs_acknowledgement })
            }
            Packet::PingResponse => Some(Frame::Pong),
            _ => None,
        }
    }
}

/// The frame at the front, if it is one that the model cares for, and what follows it.
fn first_frame(text: &str, is_hub: bool) -> Option<(Option<Frame>, &str)> {
    let (line, rest) = text.split_once("\r\n")?;
    let interest = |filter: &str, queue: Option<&str>, members| {
        Some((Some(Frame::Interest { filter: filter.into(), queue: queue.map(Into::into), members }), rest))
    };
    let words: Vec<_> = line.split(' ').collect();
    let (subject, middle, headers, size) = match words[..] {
        ["PING"] | ["INFO", ..] => return Some((None, rest)),
        ["PONG"] => return Some((Some(Frame::Pong), rest)),
        ["LS+", filter] if is_hub => return interest(filter, None, 1),
        ["LS+", filter, queue, members] if is_hub => {
            return interest(filter, Some(queue), members.parse().unwrap());
        }
        ["LS-", filter, ref queue @ ..] if is_hub => return interest(filter, queue.first().copied(), 0),
        [verb, subject, ref middle @ .., size] if verb == ["MSG", "LMSG"][usize::from(is_hub)] => {
            (subject, middle, "0", size)
        }
        ["HMSG", subject, ref middle @ .., headers, size] => (subject, middle, headers, size),
        _ => panic!("a client was sent {line:?}"),
    };
    let (body, rest) = rest.split_at_checked(size.parse::<usize>().unwrap() + 2)?;
    let (headers, payload) = body.strip_suffix("\r\n").unwrap().split_at(headers.parse().unwrap());
    let message = |reply: &[&str]| Message {
        subject: subject.into(),
        reply: reply.concat(),
        headers: headers.into(),
        payload: payload.into(),
    };
    let forwarded = |reply, queues: &[&str]| Frame::Forwarded {
        queues: queues.iter().map(|&name| name.into()).collect(),
        message: message(reply),
    };
    let frame = match middle {
        _ if !is_hub => Frame::Message { sid: middle[0].parse().unwrap(), message: message(&middle[1..]) },
        ["|", queues @ ..] => forwarded(&[], queues),
        ["+", _, queues @ ..] => forwarded(&middle[1..2], queues),
        reply => forwarded(reply, &[]),
    };
    Some((Some(frame), rest))
}
