//! The record of a persistent MQTT session.

use std::num::NonZeroU16;

use serde::{Deserialize, Serialize};

use crate::broker::{self, Queues, SavedSession, Sent, Terms};
use crate::message;
use crate::subject::Filter;

#[derive(Serialize, Deserialize)]
pub struct Session {
    client_id: String,
    user: String,
    subscriptions: Vec<Subscription>,
    unacknowledged: Vec<(NonZeroU16, Owed)>,
    waiting: Vec<Owed>,
    unreleased: Vec<(NonZeroU16, Unreleased)>,
}

#[derive(Serialize, Deserialize)]
struct Subscription {
    sid: Vec<u8>,
    filter: Vec<u8>,
    is_acknowledged: bool,
    skips_reserved: bool,
}

#[derive(Serialize, Deserialize)]
struct Owed {
    subject: Vec<u8>,
    payload: Vec<u8>,
    needs_acknowledgement: bool,
    is_replay: bool,
}

#[derive(Serialize, Deserialize)]
struct Unreleased {
    subject: Vec<u8>,
    payload: Vec<u8>,
    retains: bool,
}

impl From<&SavedSession> for Session {
    fn from(SavedSession { client_id, user, subscriptions, queues }: &SavedSession) -> Self {
        let subscription = |(sid, filter, terms): &(Vec<u8>, Filter, Terms)| Subscription {
            sid: sid.clone(),
            filter: filter.as_bytes().to_vec(),
            is_acknowledged: terms.is_acknowledged,
            skips_reserved: terms.skips_reserved,
        };
        let unreleased = |(&packet_id, held): (_, &broker::Publication)| {
            let broker::Publication { subject, payload, retains, .. } = held.clone();
            (packet_id, Unreleased { subject, payload, retains })
        };
        Self {
            client_id: client_id.clone(),
            user: user.clone(),
            subscriptions: subscriptions.iter().map(subscription).collect(),
            unacknowledged: queues
                .unacknowledged
                .iter()
                .map(|sent| (sent.packet_id, (&sent.owed).into()))
                .collect(),
            waiting: queues.waiting.iter().map(Into::into).collect(),
            unreleased: queues.unreleased.iter().map(unreleased).collect(),
        }
    }
}

impl From<Session> for SavedSession {
    fn from(
        Session { client_id, user, subscriptions, unacknowledged, waiting, unreleased }: Session,
    ) -> Self {
        let subscription = |Subscription { sid, filter, is_acknowledged, skips_reserved }| {
            Some((sid, Filter::parse(&filter).ok()?, Terms { is_acknowledged, skips_reserved }))
        };
        let sent = |(packet_id, owed): (_, Owed)| Sent { owed: owed.into(), packet_id };
        let publication = |Unreleased { subject, payload, retains }| broker::Publication {
            subject,
            payload,
            qos: message::Qos::ExactlyOnce,
            retains,
        };
        let queues = Queues::new(
            waiting.into_iter().map(Into::into).collect(),
            unacknowledged.into_iter().map(sent).collect(),
            unreleased.into_iter().map(|(packet_id, held)| (packet_id, publication(held))).collect(),
        );
        Self {
            client_id,
            user,
            subscriptions: subscriptions.into_iter().filter_map(subscription).collect(),
            queues,
        }
    }
}

impl From<&broker::Owed> for Owed {
    fn from(&broker::Owed { ref value, needs_acknowledgement, is_replay, .. }: &broker::Owed) -> Self {
        Self {
            subject: value.subject.to_vec(),
            payload: value.payload.clone(),
            needs_acknowledgement,
            is_replay,
        }
    }
}

impl From<Owed> for broker::Owed {
    fn from(Owed { subject, payload, needs_acknowledgement, is_replay }: Owed) -> Self {
        Self::new(&subject, &payload, needs_acknowledgement, is_replay)
    }
}
