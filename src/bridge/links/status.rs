//! A link's state, each change of which is logged once.

use std::cell::Cell;
use std::fmt::Display;
use std::sync::Arc;

use tracing::{error, info, warn};

use crate::bridge::counts::Counts;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    New,
    Up,
    /// Connected, but not getting its work done.
    Stalled,
    Down,
    /// Down because the remote, or its certificate, was not accepted or did not accept us.
    Refused,
}

pub struct Status {
    /// Such as `Export`, to begin a line of the log.
    pub title: String,
    pub counts: Arc<Counts>,
    state: Cell<State>,
}

impl Status {
    pub fn new(title: String, counts: &Arc<Counts>) -> Self {
        counts.links.add(1);
        Self { title, counts: Arc::clone(counts), state: State::New.into() }
    }

    pub fn connected(&self, server: impl Display) {
        self.state.set(State::Up);
        self.counts.links_up.add(1);
        info!("{}: link up, to {server}", self.title);
    }

    pub fn down(&self, cause: impl Display, is_refusal: bool) {
        let was = self.state.get();
        if matches!(was, State::Up | State::Stalled) {
            self.counts.links_up.take_one();
        }
        if was != State::Refused && (was != State::Down || is_refusal) {
            self.state.set(if is_refusal { State::Refused } else { State::Down });
            warn!("{}: link down: {}", self.title, one_line(cause));
        }
    }

    pub fn given_up(&self, tries: u32) {
        error!("{}: link given up after {tries} reconnect(s), as `:max-reconnect` asks", self.title);
    }

    pub fn stalled(&self, cause: impl Display) {
        if self.state.replace(State::Stalled) == State::Up {
            warn!("{}: stalled, and trying again: {}", self.title, one_line(cause));
        }
    }

    pub fn working(&self) {
        if self.state.replace(State::Up) == State::Stalled {
            info!("{}: working again", self.title);
        }
    }
}

/// A cause may quote the remote.
pub fn one_line(text: impl Display) -> String {
    text.to_string().replace(char::is_control, " ")
}
