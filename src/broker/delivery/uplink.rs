//! Where exports go.

use crate::engine::Firing;
use crate::message::Message;
use crate::program::RuleSet;

pub trait Uplink {
    /// Takes a message that matched an export filter.
    fn export(&mut self, message: Message<'_>, cause: ExportCause<'_>);

    /// Told of the first rules, and then after each reload.
    fn note_rules(&mut self, rules: &RuleSet);

    fn figures(&self) -> Vec<Figure>;
}

#[derive(Clone, Copy)]
pub enum ExportCause<'c> {
    /// It is as its publisher sent it.
    Original,
    /// The message in hand, through `rule`.
    Message {
        rule: usize,
    },
    Firing(Firing<&'c [u8]>),
}

/// One of a bridge's totals or levels.
pub struct Figure {
    /// Its subject under `$STATS`, if it has one.
    pub statistic: Option<&'static str>,
    pub metric: &'static str,
    pub help: &'static str,
    pub value: u64,
}
