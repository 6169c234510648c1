//! The reply subjects that a user with `allow_responses` has been given, and may still answer.

use hashbrown::HashMap;
use jackfield_limits::OPEN_REQUESTS;

use super::Responses;

#[derive(Default)]
pub struct OpenRequests {
    by_reply: HashMap<Box<[u8]>, Request>,
    received: u64,
}

struct Request {
    ordinal: u64,
    received_ms: i64,
    answers: u64,
}

impl OpenRequests {
    /// Returns how many older requests were forgotten to make room.
    pub fn open(&mut self, reply: &[u8], now_ms: i64) -> usize {
        self.received += 1;
        let before = self.by_reply.len();
        if before >= OPEN_REQUESTS {
            let oldest_kept = self.received - OPEN_REQUESTS as u64 / 2;
            self.by_reply.retain(|_, request| request.ordinal >= oldest_kept);
        }
        let forgotten = before - self.by_reply.len();
        self.by_reply
            .insert(reply.into(), Request { ordinal: self.received, received_ms: now_ms, answers: 0 });
        forgotten
    }

    /// Spends one answer, if `subject` has any left.
    pub fn answer(&mut self, subject: &[u8], terms: Responses, now_ms: i64) -> bool {
        let Some(request) = self.by_reply.get_mut(subject) else { return false };
        request.answers += 1;
        let is_in_time = request.is_fresh(terms, now_ms);
        if !is_in_time || terms.max.is_some_and(|max| request.answers >= max) {
            self.by_reply.remove(subject);
        }
        is_in_time
    }

    pub fn forget_expired(&mut self, terms: Responses, now_ms: i64) {
        self.by_reply.retain(|_, request| request.is_fresh(terms, now_ms));
    }
}

impl Request {
    fn is_fresh(&self, terms: Responses, now_ms: i64) -> bool {
        terms.expires_ms.is_none_or(|expires_ms| now_ms - self.received_ms <= expires_ms)
    }
}
