//! Frames that are encoded once for several subscriptions. Client libraries number their subscriptions alike, so
//! most of a subject's subscribers have one of a few sids.

use std::ptr;
use std::sync::Arc;

use slab::Slab;

use crate::broker::clients::Clients;
use crate::broker::clients::counters::Flow;
use crate::broker::clients::output::Output;
use crate::broker::subscriptions::Subscription;
use crate::message::Message;

const MOST_KEPT: usize = 4;

/// Fewer bytes are quicker to copy than to share.
const SHARED_BYTES: usize = 512;

#[derive(Default)]
pub struct FrameCache([Frames; MOST_KEPT]);

#[derive(Default)]
pub struct Frames {
    /// The subscription that they were made for.
    owner: usize,
    bytes: Output,
    shared: Option<Arc<[u8]>>,
    flow: Flow,
}

impl FrameCache {
    /// The frames for the subscription `key`: those among the first `known` that fit it, or new ones if there is room.
    #[inline]
    pub fn find(
        &mut self,
        known: &mut usize,
        key: usize,
        all: &Slab<Subscription>,
        clients: &Clients,
        messages: &[Message<'_>],
    ) -> Option<&Frames> {
        let (sid, encoder) = (&all[key].sid, clients[all[key].client].encoder);
        let fits = |frames: &Frames| {
            all[frames.owner].sid == *sid && ptr::eq(clients[all[frames.owner].client].encoder, encoder)
        };
        if let Some(place) = self.0[..*known].iter().position(fits) {
            return Some(&self.0[place]);
        }
        let frames = self.0.get_mut(*known)?;
        *known += 1;
        frames.bytes.consume(frames.bytes.len());
        (frames.owner, frames.flow) = (key, encoder.messages(sid, messages, &mut frames.bytes));
        frames.shared = (clients.settings.shares_frames && frames.bytes.len() >= SHARED_BYTES)
            .then(|| frames.bytes.to_shared());
        Some(frames)
    }
}

impl Frames {
    #[inline]
    pub fn queue(&self, output: &mut Output) -> Flow {
        match &self.shared {
            Some(bytes) => output.push_shared(bytes),
            None => output.append(&self.bytes),
        }
        self.flow
    }
}
