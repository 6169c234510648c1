//! Sessions by client, for tests that drive a broker with bytes.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use hashbrown::HashMap;

use crate::broker::{Broker, ClientId, ClientKind, HubId, Transport};
use crate::engine::Now;
use crate::protocol::leaf::{Answer, LeafSession, read_answer};
use crate::protocol::mqtt::MqttSession;
use crate::protocol::nats::NatsSession;
use crate::protocol::{Session, Turn};

const ADDRESS: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 5000);

#[derive(Default)]
pub struct Sessions(HashMap<ClientId, Box<dyn Session>>);

impl Sessions {
    pub fn connect(&mut self, broker: &mut Broker, now: Now) -> ClientId {
        self.add(NatsSession::open(broker, ADDRESS, Transport::default(), now))
    }

    pub fn connect_device(&mut self, broker: &mut Broker, now: Now) -> ClientId {
        self.add(MqttSession::open(
            broker,
            ADDRESS,
            Transport { kind: ClientKind::Mqtt, ..Transport::default() },
            now,
        ))
    }

    /// Starts a link that the hub has accepted with this INFO.
    pub fn link(&mut self, broker: &mut Broker, hub: HubId, info: &str, now: Now) -> ClientId {
        let Ok(Some(Answer::Info(info))) = read_answer(&mut format!("INFO {info}\r\n").into_bytes()) else {
            panic!("{info} is no INFO")
        };
        self.add(LeafSession::open(broker, hub, ADDRESS, *info, now))
    }

    fn add(&mut self, session: impl Session + 'static) -> ClientId {
        *self.0.entry(session.id()).insert(Box::new(session)).key()
    }

    pub fn receive<'i>(
        &mut self,
        broker: &mut Broker,
        id: ClientId,
        input: &'i [u8],
        turn: Turn<'_>,
    ) -> &'i [u8] {
        self.0.get_mut(&id).expect("the client has connected").receive(broker, input, turn)
    }
}

/// Takes all that is queued for a client, as a socket with endless room would.
pub fn read_all(broker: &mut Broker, id: ClientId, now: Now) -> Vec<u8> {
    let mut bytes = Vec::new();
    while let front @ [_, ..] = &broker.output(id).copy_front(usize::MAX)[..] {
        broker.note_written(id, front.len(), now);
        bytes.extend_from_slice(front);
    }
    bytes
}
