//! Making and ending subscriptions, and keeping the engine's routes true to them.

use super::Broker;
use super::clients::checks::Terms;
use super::clients::client::ClientId;
use super::clients::encoder::Control;
use super::clients::profile::ClientKind;
use super::errors::{CloseReason, Refusal};
use super::subscriptions::Subscriptions;
use crate::subject::{CACHE_PREFIX, Filter};

impl Broker {
    /// Adds a subscription, unless its sid is in use. One under `$LVC.` is first sent the cached values that it
    /// asks for. The client is told of a refusal.
    pub fn subscribe(
        &mut self,
        id: ClientId,
        filter: &[u8],
        queue: Option<&[u8]>,
        sid: &[u8],
    ) -> Result<(), Refusal> {
        let filter = Filter::parse(filter).map_err(|_| Refusal::InvalidSubject);
        let added = filter.and_then(|filter| self.add_subscription(id, filter, queue, sid, Terms::default()));
        let key = added.inspect_err(|refusal| self.delivery.clients.refuse(Some(id), refusal))?;
        self.acknowledge(id);
        if let Some(key) = key
            && let Some(originals) = self.delivery.subscriptions.filter(key).strip_prefix(CACHE_PREFIX)
        {
            let (values, subscription) =
                (self.engine.cache().matching(&originals), &mut self.delivery.subscriptions.all[key]);
            subscription.delivered +=
                self.delivery.clients.replay(id, sid, queue, subscription.checks, values);
        }
        Ok(())
    }

    pub(super) fn add_subscription(
        &mut self,
        id: ClientId,
        filter: Filter,
        queue: Option<&[u8]>,
        sid: &[u8],
        terms: Terms,
    ) -> Result<Option<usize>, Refusal> {
        // Subscriptions then go faster than they come, however clients come and go.
        self.forget_departed(2);
        let clients = &self.delivery.clients;
        if !clients[id]
            .account
            .as_ref()
            .is_some_and(|account| account.permissions.may_subscribe(&filter, queue))
        {
            return Err(Refusal::may_not_subscribe(&filter, queue));
        }
        if filter.as_bytes().starts_with(CACHE_PREFIX) && !self.has_cache() {
            return Err(Refusal::CacheDisabled);
        }
        let (checks, most) =
            (clients.checks_for(id, &filter, queue, terms), clients.settings.max_subscriptions);
        self.change_subscriptions(|subscriptions| {
            if subscriptions.find(id, sid).is_some() {
                return Ok(None);
            }
            if most.is_some_and(|most| subscriptions.count(id) >= most)
                || !subscriptions.has_room_for_more(id)
            {
                return Err(Refusal::MaxSubscriptions);
            }
            Ok(Some(subscriptions.add(id, sid, filter, queue, checks)))
        })
    }

    pub(super) fn has_cache(&self) -> bool {
        self.settings().serves_mqtt || !self.engine.routes().cached().is_empty()
    }

    /// Ends a subscription once it has had `after` messages in all.
    pub fn unsubscribe(&mut self, id: ClientId, sid: &[u8], after: u64) {
        self.change_subscriptions(|subscriptions| match subscriptions.find(id, sid) {
            Some(key) if subscriptions.all[key].delivered < after => subscriptions.edit(key).limit = after,
            Some(key) => subscriptions.remove(key),
            None => {}
        });
        self.acknowledge(id);
    }

    fn acknowledge(&mut self, id: ClientId) {
        if self.delivery.clients[id].options.verbose {
            self.delivery.clients.send(id, Control::Acknowledgement);
        }
    }

    /// Ends the subscriptions that the client may no longer have, and settles what the others need.
    pub(super) fn review_subscriptions(&mut self, id: ClientId) {
        self.settle_subscriptions();
        let (clients, subscriptions) = (&mut self.delivery.clients, &mut self.delivery.subscriptions);
        let Some(account) = clients[id].account.clone() else { return };
        clients.screen_owed(id);
        for key in subscriptions.of_client(id) {
            let (filter, subscription) = (subscriptions.filter(key), &subscriptions.all[key]);
            let queue = subscription.queue.as_deref();
            // A device cannot be told, so it keeps the filter, and each message is checked.
            if account.permissions.may_subscribe(filter, queue) || clients[id].session.is_some() {
                let checks = clients.checks_for(id, filter, queue, Terms::of(subscription.checks));
                subscriptions.edit(key).checks = checks;
                continue;
            }
            clients.refuse(Some(id), &Refusal::revoked(filter, &subscription.sid));
            subscriptions.remove(key);
            // Its one subscription is all that such a client is.
            if clients[id].profile.transport.kind == ClientKind::Http {
                clients.close(id, CloseReason::ClientLeft);
            }
        }
        self.settle_subscriptions();
    }

    /// Removes the subscriptions that have had their last message.
    #[inline]
    pub(super) fn settle_subscriptions(&mut self) {
        self.change_subscriptions(|_| ());
    }

    /// Spent subscriptions go first, so that their sids are free.
    pub(super) fn change_subscriptions<R>(&mut self, change: impl FnOnce(&mut Subscriptions) -> R) -> R {
        let subscriptions = &mut self.delivery.subscriptions;
        subscriptions.remove_spent();
        let outcome = change(subscriptions);
        while let Some(filter) = self.delivery.subscriptions.changed_filters.pop() {
            self.outdate_routes(&filter);
        }
        while let Some(interest) = self.delivery.subscriptions.changed_interests.as_mut().and_then(Vec::pop) {
            self.announce(&interest);
        }
        outcome
    }

    pub(super) fn outdate_routes(&mut self, filter: &Filter) {
        let routes = self.engine.routes_mut();
        if filter.is_literal() { routes.outdate(filter.as_bytes()) } else { routes.outdate_all() }
    }
}
