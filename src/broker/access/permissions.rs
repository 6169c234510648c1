//! What a user may publish and read.
//!
//! A subscription is accepted as nats-server accepts it, by matching its filter as if it were a
//! subject. That lets some wildcards reach too far, so their messages are checked one by one.

use crate::broker::clients::profile::ClientKind;
use crate::subject::{CACHE_PREFIX, Filter};

/// The default allows everything.
#[derive(Clone, Debug, Default)]
pub struct Permissions {
    pub publish: Rights,
    pub subscribe: Rights,
    /// Lets the user answer the requests it is given. It may then publish only what is expressly allowed.
    pub responses: Option<Responses>,
    /// The only ways in which the user may connect, if it is limited.
    pub kinds: Option<Vec<ClientKind>>,
}

#[derive(Clone, Debug, Default)]
pub struct Rights {
    /// `None` allows all that is not denied.
    pub allow: Option<Vec<Grant>>,
    pub deny: Vec<Grant>,
}

/// An entry of an allow or deny list.
#[derive(Clone, Debug)]
pub struct Grant {
    subject: Filter,
    queue: Option<Filter>,
}

/// How often and for how long a request may be answered. `None` is without limit.
#[derive(Clone, Copy, Debug)]
pub struct Responses {
    pub max: Option<u64>,
    pub expires_ms: Option<i64>,
}

impl Default for Responses {
    fn default() -> Self {
        Self { max: Some(1), expires_ms: Some(120_000) }
    }
}

impl Grant {
    pub fn publish(text: &str) -> Result<Self, String> {
        Ok(Self { subject: filter(text)?, queue: None })
    }

    /// A filter, and perhaps after a space the queue groups that it applies to.
    pub fn subscribe(text: &str) -> Result<Self, String> {
        match text.split_ascii_whitespace().collect::<Vec<_>>()[..] {
            [subject, queue] => Ok(Self { subject: filter(subject)?, queue: Some(filter(queue)?) }),
            [subject] => Self::publish(subject),
            _ => Err(format!("{text:?} is not a permission; write a filter, or a filter and a queue group")),
        }
    }

    fn applies_to(&self, queue: Option<&[u8]>) -> bool {
        self.queue.as_ref().is_none_or(|wanted| queue.is_some_and(|queue| wanted.matches(queue)))
    }

    /// Whether it names particular subjects of the cache, which `$LVC.>` does not.
    fn is_for_cached_subjects(&self) -> bool {
        self.subject.as_bytes().strip_prefix(CACHE_PREFIX).is_some_and(|rest| rest != b">")
    }
}

fn filter(text: &str) -> Result<Filter, String> {
    Filter::parse(text.as_bytes()).map_err(|error| format!("{text:?} is not a permission: {error}"))
}

impl Rights {
    pub fn all_but(denied: &[Filter]) -> Self {
        Self {
            allow: None,
            deny: denied.iter().map(|subject| Grant { subject: subject.clone(), queue: None }).collect(),
        }
    }

    pub fn permits(&self, subject: &[u8]) -> bool {
        self.allows(subject, None) && !self.denies(subject, None)
    }

    /// Whether it may permit a subject that `filter` selects. Of a literal filter this is exact.
    pub fn permits_some_of(&self, filter: &Filter) -> bool {
        let overlaps = |grant: &Grant| grant.queue.is_none() && grant.subject.overlaps(filter);
        self.allow.as_ref().is_none_or(|grants| grants.iter().any(overlaps))
            && !self.deny.iter().any(|grant| grant.queue.is_none() && grant.subject.covers(filter))
    }

    fn is_unlimited(&self) -> bool {
        self.allow.is_none() && self.deny.is_empty()
    }

    fn allows(&self, subject: &[u8], queue: Option<&[u8]>) -> bool {
        self.allows_through(|_| true, subject, queue)
    }

    /// Where a grant for the subject names queue groups, a member must be in one of those.
    fn allows_through(&self, counts: fn(&Grant) -> bool, subject: &[u8], queue: Option<&[u8]>) -> bool {
        let Some(grants) = &self.allow else { return true };
        let matching = || grants.iter().filter(|grant| counts(grant) && grant.subject.matches(subject));
        let by_queue = queue.is_some() && matching().any(|grant| grant.queue.is_some());
        matching().any(|grant| grant.queue.is_some() == by_queue && grant.applies_to(queue))
    }

    fn denies(&self, subject: &[u8], queue: Option<&[u8]>) -> bool {
        self.deny.iter().any(|grant| grant.subject.matches(subject) && grant.applies_to(queue))
    }
}

impl Permissions {
    pub fn may_use(&self, kind: ClientKind) -> bool {
        self.kinds.as_ref().is_none_or(|kinds| kinds.contains(&kind))
    }

    pub fn may_publish_anything(&self) -> bool {
        self.publish.is_unlimited() && self.responses.is_none()
    }

    /// Apart from answers to requests.
    pub fn may_publish(&self, subject: &[u8]) -> bool {
        let only_answers = self.responses.is_some() && self.publish.allow.is_none();
        !only_answers && self.publish.permits(subject)
    }

    pub fn may_subscribe(&self, filter: &Filter, queue: Option<&[u8]>) -> bool {
        let (rights, filter) = (&self.subscribe, filter.as_bytes());
        let names = || [filter].into_iter().chain(filter.strip_prefix(CACHE_PREFIX));
        names().any(|name| rights.allows(name, queue)) && !names().any(|name| rights.denies(name, queue))
    }

    /// Whether a message may be shown. A copy from the cache is as secret as its original.
    pub fn may_read(&self, subject: &[u8], queue: Option<&[u8]>) -> bool {
        let rights = &self.subscribe;
        let is_allowed = match subject.strip_prefix(CACHE_PREFIX) {
            None => rights.allows(subject, queue),
            Some(original) if rights.denies(original, queue) => false,
            Some(original) => {
                rights.allows(original, queue)
                    || rights.allows_through(Grant::is_for_cached_subjects, subject, queue)
            }
        };
        is_allowed && !rights.denies(subject, queue)
    }

    /// Whether a subscription can be given all that it matches without asking [`Self::may_read`].
    pub fn may_read_all(&self, filter: &Filter, queue: Option<&[u8]>) -> bool {
        let Rights { allow, deny } = &self.subscribe;
        let covers = |grant: &Grant| grant.queue.is_none() && grant.subject.covers(filter);
        self.subscribe.is_unlimited()
            || queue.is_none()
                && !filter.as_bytes().starts_with(CACHE_PREFIX)
                && allow.as_ref().is_none_or(|grants| grants.iter().any(covers))
                && !deny.iter().any(|grant| grant.subject.overlaps(filter))
    }
}
