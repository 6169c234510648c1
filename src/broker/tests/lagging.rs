//! Subscribers that do not keep up: easing their publishers, and conflation.

use super::*;

const MAX_PENDING: usize = 100_000;

impl Rig {
    fn tight(conflated: &[&str]) -> Self {
        let mut rig = Self::with(Settings { max_pending: MAX_PENDING, ..Settings::default() });
        rig.broker.set_conflated(filters(conflated));
        rig
    }

    /// Publishes until the publisher is paused.
    fn crowd(&mut self, publisher: ClientId) {
        while !self.broker.is_paused(publisher) {
            self.send(publisher, &publish("a", &"x".repeat(86)));
        }
    }

    /// Publishes `count` rising numbers over `subjects` subjects, while the subscriber's socket takes nothing.
    fn outrun(&mut self, subscriber: ClientId, subjects: usize, count: usize) {
        let publisher = self.client("", "");
        for n in 0..count {
            self.send(publisher, &publish(&format!("t.{}", n % subjects), &n.to_string()));
            self.broker.note_written(subscriber, 0, self.now);
            assert!(self.broker.clients()[subscriber].pending_bytes() < MAX_PENDING);
        }
    }

    fn drain(&mut self, id: ClientId) -> String {
        std::iter::repeat_with(|| self.read(id)).take_while(|output| !output.is_empty()).collect()
    }
}

#[test]
fn a_publisher_pauses_at_three_quarters_until_its_subscriber_catches_up_or_leaves() {
    for leaves in [false, true] {
        let mut rig = Rig::tight(&[]);
        let (subscriber, publisher) = (rig.client("", "SUB a 1\r\n"), rig.client("", ""));
        rig.crowd(publisher);
        assert!((75_001..=75_200).contains(&rig.broker.output(subscriber).len()));
        let bystander = rig.client("", &publish("b", ""));
        assert!(!rig.broker.is_paused(bystander) && rig.broker.next_resumed().is_none());
        if leaves {
            rig.broker.disconnect(subscriber);
        } else {
            rig.read(subscriber);
        }
        assert_eq!((rig.broker.next_resumed(), rig.broker.is_paused(publisher)), (Some(publisher), false));
    }
}

#[test]
fn a_stuck_subscriber_holds_a_publisher_for_a_bounded_time_and_is_closed() {
    let mut rig = Rig::tight(&[]);
    let (subscriber, publisher) = (rig.client("", "SUB a 1\r\n"), rig.client("", ""));
    let burst = publish("a", &"x".repeat(86)).repeat(2000);
    let mut rest = burst.as_bytes();
    while !rest.is_empty() {
        rest = rig.broker.receive(publisher, rest, rig.now, || false);
        while rig.broker.is_paused(publisher) {
            rig.wait_until(rig.now.steady_ms + 1);
        }
    }
    assert!((2000..=2500).contains(&rig.now.steady_ms), "{}", rig.now.steady_ms);
    assert!(!rig.broker.is_open(subscriber) && rig.broker.is_open(publisher));
}

#[test]
fn a_subscriber_that_keeps_up_is_not_conflated() {
    let mut rig = Rig::tight(&["t.*"]);
    let client = rig.client("", "SUB t.* 1\r\n");
    for _ in 0..20 {
        assert_eq!(messages(&rig.ask(client, &publish("t.0", "1").repeat(1000))).len(), 1000);
    }
}

#[test]
fn a_lagging_subscriber_stays_and_ends_with_the_latest_of_each_subject() {
    for (filter, prefix) in [(">", ""), ("$LVC.t.*", "$LVC.")] {
        let mut rig = Rig::tight(&["t.*"]);
        rig.broker.set_cached(filters(&["t.*"]));
        let subscriber = rig.client("", &format!("SUB {filter} 1\r\n"));
        rig.outrun(subscriber, 4, 20_000);
        rig.wait_until(50_000);
        let received = messages(&rig.drain(subscriber));
        for subject in 0..4 {
            let label = format!("{prefix}t.{subject}=");
            let values: Vec<usize> =
                received.iter().filter_map(|each| each.strip_prefix(&label)?.parse().ok()).collect();
            assert!(values.is_sorted_by(|a, b| a < b) && values.last() == Some(&(19_996 + subject)));
        }
        assert_eq!(received.len() as u64 + rig.broker.counters().conflated, 20_000);
        assert!(rig.broker.is_open(subscriber) && rig.broker.counters().stalls == 0);
    }
}

#[test]
fn other_subjects_are_all_delivered_and_nothing_older_follows_a_pong_or_a_close() {
    for ends_with_pong in [true, false] {
        let mut rig = Rig::tight(&["t.*"]);
        let subscriber = rig.client("", "SUB > 1\r\n");
        rig.outrun(subscriber, 1, 5000);
        rig.client("", &publish("order", "1").repeat(3));
        if ends_with_pong {
            rig.send(subscriber, "PING\r\n");
        } else {
            rig.broker.shut_down();
        }
        let output = rig.drain(subscriber);
        assert_eq!(output.matches("MSG order").count(), 3);
        assert!(output.ends_with(if ends_with_pong { "4999\r\nPONG\r\n" } else { "4999\r\n" }));
    }
}

#[test]
fn too_many_subjects_lose_the_oldest_and_are_counted() {
    let mut rig = Rig::tight(&["t.*"]);
    let subscriber = rig.client("", "SUB > 1\r\n");
    rig.outrun(subscriber, 10_000, 10_000);
    let received = messages(&rig.drain(subscriber));
    assert_eq!(received.last().unwrap(), "t.9999=9999");
    assert_eq!(received.len() as u64 + rig.broker.counters().conflation_drops, 10_000);
}

#[test]
fn a_subscriber_that_lags_only_on_other_subjects_is_still_closed() {
    let mut rig = Rig::tight(&["other"]);
    let subscriber = rig.client("", "SUB > 1\r\n");
    rig.outrun(subscriber, 1, 10);
    rig.wait_until(10_000);
    assert!(!rig.broker.is_open(subscriber));
}
