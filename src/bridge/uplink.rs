//! The bridge as the broker calls it.

use std::rc::Rc;

use super::Bridge;
use super::decide::Admission;
use crate::broker::{ExportCause, Figure, Uplink};
use crate::message::Message;
use crate::program::RuleSet;

pub struct BridgeUplink(pub Rc<Bridge>);

impl Uplink for BridgeUplink {
    fn export(&mut self, message: Message<'_>, cause: ExportCause<'_>) {
        let bridge = &self.0;
        let freed = bridge.freed();
        match bridge.outbox.borrow_mut().add(message, cause, freed) {
            Admission::First => bridge.outbox_filled.notify_one(),
            Admission::Queued => {}
            Admission::Full => {
                let why = if bridge.spool.is_some() {
                    "its queue is full, since its spool's disk does not keep up"
                } else if bridge.has_export_given_up() {
                    "its link was given up"
                } else {
                    "its queue is full; see to the remote, or raise `:max-pending`"
                };
                bridge.counts.drop_export(message.subject, why);
            }
        }
    }

    fn note_rules(&mut self, rules: &RuleSet) {
        self.0.outbox.borrow_mut().name_rules(rules.rules().iter().map(|rule| rule.name.as_deref()));
        self.0.reloads.send_replace(());
    }

    fn figures(&self) -> Vec<Figure> {
        let bridge = &self.0;
        bridge.counts.figures(
            &bridge.plan,
            bridge.unconfirmed(),
            bridge.has_export_given_up(),
            bridge.spool_levels(),
        )
    }
}
