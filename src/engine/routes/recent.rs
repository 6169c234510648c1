//! Finding a route without a search: a hint says where it probably is, and its subject confirms that.

use std::ops::RangeInclusive;

use arrayvec::ArrayVec;
use jackfield_limits::BATCH_MESSAGES;

use super::{Route, RouteHint, RouteId, Routed, Routes, Subject};
use crate::message::Message;

pub(super) const RECENT_SLOTS: usize = 1 << 16;

/// The lengths of the subjects whose ends are all of them.
const SHORT: RangeInclusive<usize> = 4..=16;

/// The first and the last `N` bytes of a subject, which are all of it if it has at most twice `N`.
#[inline(always)]
fn ends<const N: usize>(subject: &[u8]) -> Option<[u64; 2]> {
    let word =
        |end: &[u8; N]| u64::from_le_bytes(std::array::from_fn(|at| end.get(at).copied().unwrap_or(0)));
    Some([word(subject.first_chunk()?), word(subject.last_chunk()?)])
}

#[inline(always)]
fn slot_of([first, last]: [u64; 2]) -> usize {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    let mixed = (first.wrapping_mul(ODD).rotate_left(29) ^ last).wrapping_mul(ODD);
    (mixed >> (u64::BITS - RECENT_SLOTS.ilog2())) as usize
}

/// `held == subject`, for a subject of `N` to twice `N` bytes.
#[inline(always)]
fn have_same_ends<const N: usize>(held: &Subject, subject: &[u8]) -> bool {
    !held.spilled()
        && held.len() == subject.len()
        && held.first_chunk::<N>() == subject.first_chunk()
        && held.last_chunk::<N>() == subject.last_chunk()
}

impl<A: Default> Routes<A> {
    /// Subjects that share a slot only cost time.
    #[inline(always)]
    pub(super) fn recent_slot(&self, subject: &[u8]) -> usize {
        let ends = match subject.len() {
            ..8 => ends::<4>(subject),
            8..=16 => ends::<8>(subject),
            _ => None,
        };
        slot_of(ends.unwrap_or_else(|| [0, self.hash(subject).into()]))
    }

    /// Cheaper than [`Self::guess`], and wrong more often the more routes there are.
    #[inline(always)]
    pub(super) fn recall(&self, subject: &[u8]) -> RouteHint {
        RouteHint(self.recent[self.recent_slot(subject)].into())
    }

    /// The hinted route, if it is that of `subject` and is valid.
    #[inline(always)]
    pub fn confirm(&mut self, hint: RouteHint, subject: &[u8]) -> Option<(RouteId, &Route<A>)> {
        let route = self.routes.get_mut(hint.0 as usize).filter(|route| route.version == self.version)?;
        // The usual lengths take no call.
        let is_same = match subject.len() {
            4..8 => have_same_ends::<4>(&route.subject, subject),
            8..=16 => have_same_ends::<8>(&route.subject, subject),
            17..=32 => have_same_ends::<16>(&route.subject, subject),
            _ => *route.subject == *subject,
        };
        is_same.then(|| route.was_used = true)?;
        Some((RouteId(hint.0), route))
    }

    /// Adds to `routed` the routes of the first messages, while each is found at once and `admits` its message.
    /// There are no `hints` while routes are few.
    #[inline(always)]
    pub fn route_known(
        &mut self,
        messages: &[Message<'_>],
        hints: &[RouteHint],
        routed: &mut ArrayVec<Routed, BATCH_MESSAGES>,
        admits: impl Fn(&Route<A>, &Message<'_>) -> bool + Copy,
    ) {
        let first = routed.len();
        while let position = routed.len() - first
            && let Some(message) = messages.get(position)
        {
            let (subject, hint) = (message.subject, hints.get(position).copied());
            if hint.is_none() && SHORT.contains(&subject.len()) {
                route_short(
                    &mut self.routes,
                    &self.recent,
                    self.version,
                    &messages[position..],
                    routed,
                    admits,
                );
                if routed.len() > first + position {
                    continue;
                }
            }
            let found = self.confirm(hint.unwrap_or_else(|| self.recall(subject)), subject).map(|(id, _)| id);
            match found.or_else(|| hint.is_none().then(|| self.find_displaced(subject))?) {
                Some(id) if admits(&self[id], message) => routed.push(Routed::to(id)),
                _ => return,
            }
        }
    }

    /// The valid route of a subject whose slot another has taken.
    #[inline(never)]
    fn find_displaced(&mut self, subject: &[u8]) -> Option<RouteId> {
        let (id, _) = self.confirm(self.guess(subject), subject)?;
        self.recent[self.recent_slot(subject)] = id.0 as u16;
        Some(id)
    }
}

/// Recalls and confirms while subjects are [`SHORT`]. That takes no call, so the loop keeps everything in registers.
#[inline(never)]
fn route_short<A>(
    routes: &mut [Route<A>],
    recent: &[u16; RECENT_SLOTS],
    version: u32,
    messages: &[Message<'_>],
    routed: &mut ArrayVec<Routed, BATCH_MESSAGES>,
    admits: impl Fn(&Route<A>, &Message<'_>) -> bool,
) {
    #[inline(always)]
    fn find<'r, const N: usize, A>(
        routes: &'r mut [Route<A>],
        recent: &[u16; RECENT_SLOTS],
        subject: &[u8],
    ) -> Option<(RouteId, &'r mut Route<A>)> {
        let id = RouteId(recent[slot_of(ends::<N>(subject)?)].into());
        let route = routes.get_mut(id.index())?;
        have_same_ends::<N>(&route.subject, subject).then_some((id, route))
    }
    for message in messages {
        let found = match message.subject.len() {
            ..8 => find::<4, A>(routes, recent, message.subject),
            8..=16 => find::<8, A>(routes, recent, message.subject),
            _ => return,
        };
        let Some((id, route)) = found else { return };
        if route.version != version || !admits(route, message) {
            return;
        }
        route.was_used = true;
        routed.push(Routed::to(id));
    }
}
