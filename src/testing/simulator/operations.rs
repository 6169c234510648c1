//! What a client can say, and a random choice of it.

use std::num::NonZeroU16;
use std::rc::Rc;

use fastrand::Rng;

use crate::message::Qos;

const KEYS: [&str; 4] = ["a", "b", "c", "d"];
pub const FILTERS: [&str; 10] =
    [">", "in.>", "in.*", "in.a", "in.*.quiet", "*.b.*", "echo.>", "plain.*", "plain.a", "tick"];
/// Each reaches only messages that are unlike all others, so it is plain which one a member was given.
const QUEUE_FILTERS: [&str; 5] = ["in.*", "in.a", "*.a", "plain.*", "echo.*"];
pub const QUEUES: [&str; 2] = ["north", "south"];
const HEADERS: &str = "NATS/1.0\r\nUnit: K\r\n\r\n";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Message {
    pub subject: String,
    pub reply: String,
    pub headers: String,
    pub payload: String,
}

#[derive(Clone, Copy)]
pub struct Options {
    pub echo: bool,
    pub headers: bool,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Nats,
    /// The far end of a leaf link.
    Hub,
    /// An MQTT client, with the QoS of all that it does.
    Device(Qos),
}

#[derive(Clone)]
pub enum Operation {
    Connect(Options),
    Subscribe {
        filter: &'static str,
        queue: Option<&'static str>,
        sid: u32,
    },
    Unsubscribe {
        sid: u32,
        after: Option<u64>,
    },
    Publish(Rc<Message>),
    Ping,
    /// A device's.
    Acknowledge(NonZeroU16),
    /// A hub's.
    Interest {
        filter: &'static str,
        queue: Option<&'static str>,
        is_wanted: bool,
    },
    /// A hub's message, with the queue groups that it is for.
    Forward(Rc<Message>, &'static [&'static str]),
}

impl Operation {
    /// A device has no queue groups, and knows a subscription by its filter. A PONG may overtake what its session holds.
    fn for_device(self, qos: Qos) -> Option<Self> {
        match self {
            Self::Subscribe { filter, queue: None, .. } => Some(Self::Subscribe {
                filter,
                queue: None,
                sid: FILTERS.iter().position(|&each| each == filter)? as u32,
            }),
            Self::Unsubscribe { sid, .. } => {
                Some(Self::Unsubscribe { sid: sid % FILTERS.len() as u32, after: None })
            }
            Self::Publish(message) => {
                let headers = String::from_utf8(qos.headers().into()).unwrap();
                Some(Self::Publish(
                    Message { reply: String::new(), headers, ..Message::clone(&message) }.into(),
                ))
            }
            Self::Ping if qos == Qos::AtMostOnce => Some(self),
            _ => None,
        }
    }

    pub fn text(&self) -> String {
        match self {
            Self::Connect(Options { echo, headers, .. }) => {
                format!(
                    "CONNECT {{\"verbose\":false,\"pedantic\":false,\"echo\":{echo},\"headers\":{headers}}}\r\n"
                )
            }
            Self::Subscribe { filter, queue, sid } => {
                format!("SUB {filter} {} {sid}\r\n", queue.unwrap_or(""))
            }
            Self::Unsubscribe { sid, after: None } => format!("UNSUB {sid}\r\n"),
            Self::Unsubscribe { sid, after: Some(after) } => format!("UNSUB {sid} {after}\r\n"),
            Self::Publish(message) => message.text(["PUB", "HPUB"], &[]),
            Self::Acknowledge(_) => unreachable!("only MQTT has it"),
            Self::Ping => "PING\r\n".into(),
            Self::Interest { filter, queue: Some(queue), is_wanted: true } => {
                format!("LS+ {filter} {queue} 2\r\n")
            }
            Self::Interest { filter, queue, is_wanted } => {
                format!("LS{} {filter} {}\r\n", if *is_wanted { '+' } else { '-' }, queue.unwrap_or(""))
            }
            Self::Forward(message, queues) => message.text(["LMSG", "HMSG"], queues),
        }
    }
}

impl Message {
    fn text(&self, [plain, with_headers]: [&str; 2], queues: &[&str]) -> String {
        let Self { subject, reply, headers, payload } = self;
        let mark = if queues.is_empty() {
            ""
        } else if reply.is_empty() {
            "|"
        } else {
            "+"
        };
        let words =
            [subject, mark, reply].into_iter().chain(queues.iter().copied()).filter(|word| !word.is_empty());
        let (address, size) = (words.collect::<Vec<_>>().join(" "), headers.len() + payload.len());
        match headers.len() {
            0 => format!("{plain} {address} {size}\r\n{payload}\r\n"),
            length => format!("{with_headers} {address} {length} {size}\r\n{headers}{payload}\r\n"),
        }
    }
}

/// Makes up operations. No two payloads are the same number, and no two members of queues have the same sid.
#[derive(Default)]
pub struct OperationGenerator {
    serial: u32,
}

impl OperationGenerator {
    pub fn compose(&mut self, random: &mut Rng, options: Options) -> Vec<Operation> {
        let operations = self.compose_for_client(random, options);
        match options.kind {
            Kind::Nats => return operations,
            Kind::Device(qos) => {
                return operations.into_iter().filter_map(|each| each.for_device(qos)).collect();
            }
            Kind::Hub => {}
        }
        let queues = random.choice([&[][..], &[], &QUEUES[..1], &QUEUES]).unwrap();
        let of_hub = |operation| match operation {
            Operation::Subscribe { filter, queue, .. } => {
                Operation::Interest { filter, queue, is_wanted: random.u8(..4) > 0 }
            }
            Operation::Unsubscribe { .. } => {
                Operation::Interest { filter: random.choice(FILTERS).unwrap(), queue: None, is_wanted: false }
            }
            Operation::Publish(message) => Operation::Forward(message, queues),
            other => other,
        };
        operations.into_iter().map(of_hub).collect()
    }

    fn compose_for_client(&mut self, random: &mut Rng, options: Options) -> Vec<Operation> {
        const PLAIN_SIDS: u32 = 4;
        self.serial += 1;
        let sid = random.u32(..PLAIN_SIDS);
        let operation = match random.u8(..20) {
            0..4 => Operation::Subscribe { filter: random.choice(FILTERS).unwrap(), queue: None, sid },
            4..6 => Operation::Subscribe {
                filter: random.choice(QUEUE_FILTERS).unwrap(),
                queue: random.choice(QUEUES),
                sid: PLAIN_SIDS + self.serial,
            },
            6 => Operation::Unsubscribe { sid, after: None },
            7 => Operation::Unsubscribe { sid, after: Some(random.u64(1..40)) },
            8 | 9 => Operation::Ping,
            10 | 11 => {
                let subject = format!("plain.{}", random.choice(KEYS).unwrap());
                return (0..random.usize(..60)).map(|_| self.publish(subject.clone(), 0, "", "")).collect();
            }
            _ => return (0..random.usize(1..4)).map(|_| self.any_publish(random, options)).collect(),
        };
        let undoing = match operation {
            Operation::Subscribe { sid, .. } if random.u8(..3) == 0 => {
                let meanwhile = (0..random.usize(..4)).map(|_| self.any_publish(random, options));
                meanwhile.chain([Operation::Unsubscribe { sid, after: None }]).collect()
            }
            _ => Vec::new(),
        };
        [vec![operation], undoing].concat()
    }

    fn any_publish(&mut self, random: &mut Rng, options: Options) -> Operation {
        let subject =
            [random.choice(["in", "in", "plain"]), random.choice(KEYS)].map(Option::unwrap).join(".");
        let width = if random.u8(..30) == 0 { random.usize(..12_000) } else { random.usize(..40) };
        let reply = if random.u8(..6) == 0 { "inbox" } else { "" };
        self.publish(subject, width, reply, if options.headers && random.u8(..4) == 0 { HEADERS } else { "" })
    }

    fn publish(&mut self, subject: String, width: usize, reply: &str, headers: &str) -> Operation {
        self.serial += 1;
        let payload = self.serial.to_string() + &" ".repeat(width);
        Operation::Publish(Rc::new(Message {
            subject,
            reply: reply.into(),
            headers: headers.into(),
            payload,
        }))
    }
}
