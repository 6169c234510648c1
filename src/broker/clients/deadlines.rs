//! What the passing of time does to clients: pings, and the limits on logging in, reading and pausing.
//!
//! Each client has one entry in `alarms`, no later than its earliest deadline. While it owes a login or a read, the
//! alarm rings every so often. One that rings late shows that the server was not running, and that time is given back.

use jackfield_limits::{DEADLINE_CHECK_MS, HUB_PING_MS};

use super::Clients;
use super::client::{ClientId, Deadlines, Pause, Pings};
use super::encoder::Control;
use super::output::Output;
use super::profile::ClientKind;
use crate::broker::errors::CloseReason;
use crate::broker::settings::Settings;

/// The wait between CONNECT and the first PING, which must not overtake the handshake's PONG.
const FIRST_PING_MS: i64 = 2000;

impl Deadlines {
    pub fn new(settings: &Settings, kind: ClientKind, now_ms: i64) -> Self {
        let login_ms =
            if kind == ClientKind::Mqtt { settings.mqtt_login_ms } else { settings.auth_timeout_ms };
        Self {
            login: Some(now_ms + login_ms),
            write: None,
            alarm: i64::MAX,
            ping: now_ms + settings.ping_interval_ms,
            pings: Pings::BeforeConnect { unanswered: 0 },
            ping_sent_ms: None,
            was_heard: false,
            heard_ms: now_ms,
        }
    }

    /// Gives back the time by which the alarm is late. After a real pause, the sockets are polled before any
    /// client is judged.
    fn excuse_lateness(&mut self, now_ms: i64) {
        let late_ms = now_ms - self.alarm;
        let earliest = if late_ms > DEADLINE_CHECK_MS { now_ms + DEADLINE_CHECK_MS } else { i64::MIN };
        for due in [&mut self.login, &mut self.write].into_iter().flatten() {
            *due = earliest.max(*due + late_ms);
        }
    }
}

impl Clients {
    pub fn start_pinging(&mut self, id: ClientId) {
        let due = self.now_ms + FIRST_PING_MS.min(self.settings.ping_interval_ms);
        let client = &mut self[id];
        if let (Pings::BeforeConnect { .. }, None) = (client.deadlines.pings, &client.session) {
            (client.deadlines.pings, client.deadlines.ping) = (Pings::FirstIsDue, due);
            self.wake_by(id, due);
        }
    }

    pub fn start_keep_alive(&mut self, id: ClientId) {
        self[id].deadlines.heard_ms = self.now_ms;
        self.keep_alive(id);
        self.reset_alarm(id);
    }

    /// An MQTT client is never pinged. It must speak within one and a half of the periods that it named.
    fn keep_alive(&mut self, id: ClientId) {
        let (client, now_ms) = (&mut self.all[id.0], self.now_ms);
        let period_ms = client.session.as_ref().map_or(0, |session| session.keep_alive_ms);
        // What it said may not have been read.
        if client.is_paused() || now_ms - client.deadlines.ping > DEADLINE_CHECK_MS {
            client.deadlines.heard_ms = now_ms;
        }
        let due_ms = if period_ms > 0 && client.is_open {
            client.deadlines.heard_ms + period_ms * 3 / 2
        } else {
            i64::MAX
        };
        client.deadlines.ping = due_ms.clamp(now_ms + 1, now_ms + self.settings.ping_interval_ms.max(1));
        if due_ms <= now_ms {
            self.close(id, CloseReason::KeepAlive);
        }
    }

    pub fn note_pong(&mut self, id: ClientId) {
        if let Some(sent_ms) = self[id].deadlines.ping_sent_ms.take() {
            self[id].profile.round_trip_ms = Some(self.now_ms - sent_ms);
        }
    }

    pub fn next_deadline(&self) -> Option<i64> {
        self.alarms.first().map(|&(due, _)| due)
    }

    /// Sends the pings that are due, ends pauses, and closes the clients whose time is up.
    pub fn advance(&mut self, now_ms: i64) {
        self.now_ms = now_ms;
        let has_passed = |due: Option<i64>| due.is_some_and(|due| due <= now_ms);
        while let Some(&(due, id)) = self.alarms.first()
            && due <= now_ms
        {
            self[id].deadlines.excuse_lateness(now_ms);
            if has_passed(self[id].deadlines.login) {
                self.close(id, CloseReason::LoginTimeout);
            }
            if has_passed(self[id].deadlines.write) {
                if self[id].is_conflating && self[id].is_open {
                    self[id].deadlines.write = Some(now_ms + self.settings.write_deadline_ms.max(1));
                } else {
                    self.close(id, CloseReason::WriteDeadline);
                }
            }
            if has_passed(self[id].pause.and_then(Pause::end)) {
                self.resume(id);
            }
            if has_passed(self.repeat_due(id)) {
                self.repeat_unacknowledged(id);
            }
            if self[id].deadlines.ping <= now_ms {
                self.tidy(id);
                if self[id].profile.transport.kind == ClientKind::Mqtt {
                    self.keep_alive(id)
                } else {
                    self.ping(id)
                }
            }
            self.reset_alarm(id);
        }
    }

    fn repeat_due(&self, id: ClientId) -> Option<i64> {
        let queues = self[id].session.as_ref()?.queues.as_ref()?;
        (!queues.unacknowledged.is_empty()).then_some(queues.repeat_ms)
    }

    /// Frees what a burst may have left behind.
    fn tidy(&mut self, id: ClientId) {
        let client = &mut self.all[id.0];
        if client.output.is_empty() {
            (client.output, client.held) = (Output::default(), Default::default());
        }
        client.session.iter_mut().for_each(|session| session.forget_empty_queues());
        if let Some(terms) = client.account.as_ref().and_then(|account| account.permissions.responses) {
            client.requests.forget_expired(terms, self.now_ms);
        }
    }

    fn ping(&mut self, id: ClientId) {
        let client = &mut self.all[id.0];
        let longest_ms = if client.is_hub() { HUB_PING_MS } else { i64::MAX };
        client.deadlines.ping = self.now_ms + self.settings.ping_interval_ms.clamp(1, longest_ms);
        if client.account.is_none() || client.profile.transport.kind == ClientKind::Http {
            return;
        }
        // The answer of a paused client would not be read.
        let was_heard = std::mem::take(&mut client.deadlines.was_heard) || client.is_paused();
        match &mut client.deadlines.pings {
            Pings::FirstIsDue => client.deadlines.pings = Pings::Regular { unanswered: 1 },
            Pings::BeforeConnect { unanswered } | Pings::Regular { unanswered } => {
                if was_heard {
                    *unanswered = 0;
                    return;
                }
                if *unanswered >= self.settings.max_pings_out {
                    return self.close(id, CloseReason::Stale);
                }
                *unanswered += 1;
            }
        }
        client.deadlines.ping_sent_ms = Some(self.now_ms);
        self.send(id, Control::Ping);
    }

    /// For a login or a write that is `due`.
    pub(super) fn watch_deadline(&mut self, id: ClientId, due: i64, now_ms: i64) {
        self.wake_by(id, due.min(now_ms + DEADLINE_CHECK_MS));
    }

    pub(super) fn wake_by(&mut self, id: ClientId, due: i64) {
        if due < self[id].deadlines.alarm {
            self.set_alarm(id, due);
        }
    }

    pub(super) fn reset_alarm(&mut self, id: ClientId) {
        let Deadlines { login, write, ping, .. } = self[id].deadlines;
        let check = login.or(write).map(|_| self.now_ms + DEADLINE_CHECK_MS);
        let others = [login, write, check, self[id].pause.and_then(Pause::end), self.repeat_due(id)];
        self.set_alarm(id, others.into_iter().flatten().fold(ping, i64::min));
    }

    fn set_alarm(&mut self, id: ClientId, due: i64) {
        let previous = std::mem::replace(&mut self[id].deadlines.alarm, due);
        self.alarms.remove(&(previous, id));
        self.alarms.insert((due, id));
    }
}
