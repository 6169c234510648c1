//! Delivery to the hubs that cannot be treated as plain subscribers.

use super::Delivery;
use super::uplink::ExportCause;
use crate::broker::clients::client::ClientId;
use crate::broker::hubs::link::HubTaker;
use crate::message::Message;

impl Delivery {
    /// Follows the delivery to this server's own subscribers. A queue group is offered to a hub only if no member
    /// here took the message, and then to one hub. Says whether any hub took it.
    #[inline(never)]
    pub(super) fn deliver_to_hubs(
        &mut self,
        message: &Message<'_>,
        takers: &[HubTaker],
        except: Option<ClientId>,
        cause: ExportCause<'_>,
    ) -> bool {
        let is_from_hub = self.clients.is_hub(except);
        if is_from_hub && !self.hubs.addressing.stored_subject.is_empty()
            || self.hubs.is_silent && !matches!(cause, ExportCause::Original)
        {
            return false;
        }
        let (mut is_taken, scratch) = (false, &mut self.scratch);
        for (position, taker) in takers.iter().enumerate() {
            let hub = &mut self.hubs.all[taker.hub.0];
            let Some(link) = hub.link.as_ref().filter(|link| Some(link.client) != except) else { continue };
            scratch.queue_names.clear();
            for queue in taker.queues.iter().filter(|_| !is_from_hub) {
                let is_served =
                    scratch.served.iter().any(|&place| *self.subscriptions.queue(place).name == **queue);
                if !is_served
                    && !takers[..position]
                        .iter()
                        .any(|earlier| !earlier.is_forbidden && earlier.queues.contains(queue))
                {
                    scratch.queue_names.extend((!scratch.queue_names.is_empty()).then_some(b' '));
                    scratch.queue_names.extend_from_slice(queue);
                }
            }
            if !taker.is_plain && scratch.queue_names.is_empty() {
                continue;
            }
            if !taker.is_forbidden && message.size() <= link.welcome.max_payload {
                is_taken |= self.clients.queue(link.client, 1, |encoder, output| {
                    encoder.messages(&scratch.queue_names, std::slice::from_ref(message), output)
                });
            } else {
                hub.note_unsent(message, taker.is_forbidden);
            }
        }
        is_taken
    }
}
