//! What each of a device's packets does.

use std::net::SocketAddr;

use arrayvec::ArrayVec;
use bytes::BytesMut;
use jackfield_limits::{BATCH_MESSAGES, MQTT_CLIENT_ID_BYTES, MQTT_CONNECT_BYTES, MQTT_FILTERS_AT_ONCE};
use rmqtt_codec::error::DecodeError;
use rmqtt_codec::types::MQTT_LEVEL_31;
use rmqtt_codec::v3::{Connect, ConnectAckReason, Packet, QoS, SubscribeReturnCode};
use tracing::trace;

use super::encoder::{PacketEncoder, connect_ack};
use super::packets::{self, CONNECT, DUPLICATE, Frame, MALFORMED, Publish, RELEASE, Version, frame};
use super::topics;
use crate::broker::{self, Broker, ClientId, CloseReason, Options, Publication, Settings, Terms, Transport};
use crate::engine::Now;
use crate::message::{Message, Qos};
use crate::protocol::input::{Input, Operations, Parsed, Reader, Session, Stop, Taken, Turn};

const OPTIONS: Options = Options {
    verbose: false,
    pedantic: false,
    echo: true,
    no_responders: false,
    takes_later_greetings: false,
};

/// The longest topic with its size, and a packet id.
const BEFORE_PAYLOAD: usize = u16::MAX as usize + 4;

pub struct MqttSession {
    input: Input,
    version: Version,
}

impl MqttSession {
    pub fn open(broker: &mut Broker, peer: SocketAddr, transport: Transport, now: Now) -> Self {
        let version = Version::default();
        Self { input: Input::new(broker.connect(peer, transport, PacketEncoder::of(version), now)), version }
    }
}

impl Session for MqttSession {
    fn id(&self) -> ClientId {
        self.input.id
    }

    fn receive<'i>(&mut self, broker: &mut Broker, input: &'i [u8], turn: Turn<'_>) -> &'i [u8] {
        let mut operations = DeviceOperations { version: self.version, ..DeviceOperations::default() };
        let rest = self.input.receive(&mut operations, broker, input, turn);
        self.version = operations.version;
        rest
    }
}

/// Room for one turn, so that an idle device holds none.
#[derive(Default)]
struct DeviceOperations {
    /// Those of one batch, end to end.
    subjects: Vec<u8>,
    answers: BytesMut,
    version: Version,
}

impl Operations for DeviceOperations {
    fn take_some(
        &mut self,
        reader: &mut Reader<'_, '_>,
        input: &mut &[u8],
        most: usize,
    ) -> Result<Taken, CloseReason> {
        let largest = match reader.publisher {
            Some(_) => reader.broker.settings().max_payload + BEFORE_PAYLOAD,
            None if input[0] == CONNECT => MQTT_CONNECT_BYTES,
            None => {
                return Err(CloseReason::BadPacket(
                    "its first packet is not MQTT's CONNECT; is this the right port?",
                ));
            }
        };
        let (first, rest) = match frame(input, largest)? {
            Parsed::Complete(first, rest) => (first, rest),
            Parsed::Unfinished(missing) => return Ok(Err(Stop::Starved(missing))),
        };
        if let Some(publish) = first.publish().filter(|publish| publish.qos < Qos::ExactlyOnce) {
            return self.publish(reader, input, publish.retains, most);
        }
        if first.bytes[0] & !DUPLICATE == RELEASE && !reader.turn.may_run_rules {
            return Ok(Err(Stop::TurnIsOver));
        }
        let is_long = self.apply(reader, first)?;
        *input = rest;
        let must_stop = reader.broker.is_paused(reader.id) || is_long && (reader.turn.is_over)();
        Ok(if must_stop { Err(Stop::TurnIsOver) } else { Ok(1) })
    }
}

/// Appends a message's subject, if it may be published.
#[inline]
fn admit(
    topic: &[u8],
    payload: &[u8],
    settings: &Settings,
    subjects: &mut Vec<u8>,
) -> Result<(), CloseReason> {
    if !topics::is_name(topic) {
        return Err(CloseReason::BadPacket(
            "the topic of its message or will is empty, or has a wildcard or a control character",
        ));
    }
    let start = subjects.len();
    topics::write_subject(topic, subjects);
    if subjects.len() - start > settings.max_control_line {
        return Err(CloseReason::MaxControlLine);
    }
    if payload.len() > settings.max_payload { Err(CloseReason::MaxPayload) } else { Ok(()) }
}

fn publication(publish: Publish<'_>, settings: &Settings) -> Result<Publication, CloseReason> {
    let (Publish { topic, payload, qos, retains, .. }, mut subject) = (publish, Vec::new());
    admit(topic, payload, settings, &mut subject)?;
    Ok(Publication { subject, payload: payload.to_vec(), qos, retains })
}

impl DeviceOperations {
    /// Publishes those at the front of `input` that are below QoS 2 and alike in `retains`, and then acknowledges them.
    fn publish(
        &mut self,
        reader: &mut Reader<'_, '_>,
        input: &mut &[u8],
        retains: bool,
        most: usize,
    ) -> Result<Taken, CloseReason> {
        let (mut found, mut rest) = (ArrayVec::<_, BATCH_MESSAGES>::new(), *input);
        self.subjects.clear();
        while found.len() < most.min(BATCH_MESSAGES)
            && let Ok(Parsed::Complete(next, after)) = frame(rest, usize::MAX)
            && let Some(publish) =
                next.publish().filter(|each| each.qos < Qos::ExactlyOnce && each.retains == retains)
        {
            let start = self.subjects.len();
            match admit(publish.topic, publish.payload, reader.broker.settings(), &mut self.subjects) {
                Ok(()) => found.push((publish, start..self.subjects.len(), after)),
                Err(reason) if found.is_empty() => return Err(reason),
                Err(_) => break,
            }
            rest = after;
        }
        let mut batch = ArrayVec::<_, BATCH_MESSAGES>::new();
        batch.extend(found.iter().map(|(publish, subject, _)| Message {
            headers: publish.qos.headers(),
            ..Message::plain(&self.subjects[subject.clone()], publish.payload)
        }));
        reader.publisher.iter_mut().for_each(|publisher| publisher.retains = retains);
        let taken = reader.publish(&batch);
        drop(batch);
        for (publish, _, after) in &found[..*taken.as_ref().unwrap_or(&0)] {
            if reader.broker.settings().trace {
                let number = reader.broker.client_number(reader.id);
                trace!("conn {number} PUBLISH {} {}", publish.topic.escape_ascii(), publish.payload.len());
            }
            if let Some(packet_id) = publish.packet_id {
                packets::encode(Packet::PublishAck { packet_id }, &mut self.answers);
            }
            *input = after;
        }
        self.send_answers(reader);
        Ok(taken)
    }

    fn answer(&mut self, reader: &mut Reader<'_, '_>, packet: Packet) {
        packets::encode(packet, &mut self.answers);
        self.send_answers(reader);
    }

    fn send_answers(&mut self, reader: &mut Reader<'_, '_>) {
        if !self.answers.is_empty() {
            reader.broker.answer(reader.id, &self.answers);
            self.answers.clear();
        }
    }

    /// Says whether it may have taken long.
    fn apply(&mut self, reader: &mut Reader<'_, '_>, frame: Frame<'_>) -> Result<bool, CloseReason> {
        let id = reader.id;
        if let Some(publish @ Publish { packet_id: Some(packet_id), .. }) = frame.publish() {
            if reader.broker.settings().rejects_qos2 {
                return Err(CloseReason::BadPacket(
                    "it published at QoS 2, and `reject_qos2_publish` is set",
                ));
            }
            reader.broker.hold_until_release(
                id,
                packet_id,
                publication(publish, reader.broker.settings())?,
            )?;
            self.answer(reader, Packet::PublishReceived { packet_id });
            return Ok(false);
        }
        match (frame.decode(self.version), reader.publisher.is_some()) {
            (Ok(Packet::Connect(connect)), false) => {
                return self.connect(reader, *connect, frame.is_from_bridge()).map(|()| true);
            }
            (Err(DecodeError::UnsupportedProtocolLevel), false) => {
                self.answer(reader, connect_ack(ConnectAckReason::UnacceptableProtocolVersion, false));
                return Err(CloseReason::BadPacket("it asked for a version of MQTT other than 3.1 or 3.1.1"));
            }
            (Err(DecodeError::InvalidClientId), false) => return Err(self.refuse_client_id(reader)),
            (Ok(Packet::PublishAck { packet_id }), _) => reader.broker.note_acknowledgement(id, packet_id),
            (Ok(Packet::PublishRelease { packet_id }), _) => {
                reader.broker.release(id, packet_id);
                self.answer(reader, Packet::PublishComplete { packet_id });
            }
            (Ok(Packet::Subscribe { packet_id, topic_filters }), _) => {
                let asked = topic_filters.iter().take(MQTT_FILTERS_AT_ONCE);
                let (mut status, sids): (Vec<_>, Vec<_>) =
                    asked.map(|(text, qos)| subscribe(reader, text, *qos)).unzip();
                status.resize(topic_filters.len(), SubscribeReturnCode::Failure);
                self.answer(reader, Packet::SubscribeAck { packet_id, status });
                reader.broker.replay_retained(id, sids.into_iter().flatten());
                return Ok(true);
            }
            (Ok(Packet::Unsubscribe { packet_id, topic_filters }), _) => {
                let filters = topic_filters.iter().filter_map(|text| topics::filters(text)).flatten();
                filters.for_each(|(sid, _)| reader.broker.unsubscribe(id, &sid, 0));
                self.answer(reader, Packet::UnsubscribeAck { packet_id });
            }
            (Ok(Packet::PingRequest), _) => {
                reader.broker.answer_ping(id);
                reader.has_been_quiet = true;
            }
            (Ok(Packet::Disconnect), _) => return Err(CloseReason::Disconnected),
            (Ok(_), _) => {
                return Err(CloseReason::BadPacket("it sent an MQTT packet that has no place there"));
            }
            (Err(_), _) => return Err(MALFORMED),
        }
        Ok(false)
    }

    fn refuse_client_id(&mut self, reader: &mut Reader<'_, '_>) -> CloseReason {
        self.answer(reader, connect_ack(ConnectAckReason::IdentifierRejected, false));
        CloseReason::BadPacket(
            "its MQTT client id is too long, has a NUL, or is empty though it asks for a persistent session",
        )
    }

    fn connect(
        &mut self,
        reader: &mut Reader<'_, '_>,
        connect: Connect,
        is_bridge: bool,
    ) -> Result<(), CloseReason> {
        if connect.client_id.len() > MQTT_CLIENT_ID_BYTES || connect.client_id.contains('\0') {
            return Err(self.refuse_client_id(reader));
        }
        let mut session = broker::Session::new(&connect.client_id, !connect.clean_session);
        session.keep_alive_ms = i64::from(connect.keep_alive) * 1000;
        if let Some(will) = &connect.last_will {
            let (topic, qos) = (will.topic.as_bytes(), packets::qos(will.qos));
            let publish =
                Publish { topic, payload: &will.message, qos, retains: will.retain, packet_id: None };
            session.will = Some(publication(publish, reader.broker.settings())?.into());
        }
        let (broker, id) = (&mut *reader.broker, reader.id);
        self.version =
            if connect.protocol.level() == MQTT_LEVEL_31 { Version::V3_1 } else { Version::V3_1_1 };
        broker.request_session(id, session);
        broker.introduce(
            id,
            Options { echo: !is_bridge, ..OPTIONS },
            PacketEncoder::of(self.version),
            |credentials, _| {
                credentials.user = connect.username.unwrap_or_default().to_string();
                credentials.password =
                    String::from_utf8_lossy(&connect.password.unwrap_or_default()).into_owned();
                credentials.token.clone_from(&credentials.password);
            },
        );
        reader.publisher = broker.publisher(id, reader.turn.may_run_rules);
        if broker.is_open(id) { Ok(()) } else { Err(CloseReason::NotAuthorized) }
    }
}

/// What the device is told, and the sids of the subscriptions that were made.
fn subscribe(
    reader: &mut Reader<'_, '_>,
    topic_filter: &str,
    asked: QoS,
) -> (SubscribeReturnCode, Vec<Vec<u8>>) {
    let qos = asked.min(QoS::AtLeastOnce);
    let terms = Terms {
        is_acknowledged: qos == QoS::AtLeastOnce,
        skips_reserved: topic_filter.starts_with(['+', '#']),
    };
    if reader.broker.settings().trace {
        trace!("conn {} SUBSCRIBE {}", reader.broker.client_number(reader.id), topic_filter.escape_debug());
    }
    let longest = reader.broker.settings().max_control_line;
    // A shared subscription is refused, since as an ordinary one it would get nothing.
    let filters = topics::filters(topic_filter).filter(|_| !topic_filter.starts_with("$share/"));
    match filters.filter(|filters| filters[0].1.as_bytes().len() <= longest) {
        Some(filters) if reader.broker.subscribe_on_terms(reader.id, &filters, terms).is_ok() => {
            (SubscribeReturnCode::Success(qos), filters.into_iter().map(|(sid, _)| sid).collect())
        }
        _ => (SubscribeReturnCode::Failure, Vec::new()),
    }
}
