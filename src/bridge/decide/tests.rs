use super::ledger::Ledger;
use super::*;
use crate::bridge::Plan;
use crate::broker::ExportCause;
use crate::engine::Firing;
use crate::message::Message;
use crate::patchbay::Patchbay;
use crate::snapshot::Position;

const NOTHING_SETTLED: Settled = Settled { messages: 0, bytes: 0 };

fn outbox(max_pending: u32) -> Outbox {
    let rules = format!(
        r#"(export :servers "a" :export "out" :jetstream true :max-pending {max_pending})
           (import :streams [[:servers "a" :subject "in" :stream "S" :consumer "c"]])"#
    );
    let mut outbox = Outbox::new(
        &Plan::new(&Patchbay::parse("rules.edn", &rules).unwrap().config.links, None).unwrap(),
        0,
    );
    outbox.name_rules([None, Some("a: b")].into_iter());
    outbox
}

fn add(outbox: &mut Outbox, rule: usize) -> Admission {
    outbox.add(Message::plain(b"out", b"1"), ExportCause::Message { rule }, NOTHING_SETTLED)
}

#[test]
fn an_id_names_its_cause_its_rule_and_its_ordinal() {
    let mut outbox = outbox(100);
    outbox.begin_stored(0, 42, 7);
    [0, 0, 1].into_iter().for_each(|rule| _ = add(&mut outbox, rule));
    outbox.end_stored();
    add(&mut outbox, 0);
    for (serial, key) in [(1, &b"k\r\n\xff"[..]), (2, &[b'k'; 5000]), (2, &[b'k'; 5000])] {
        let firing = Firing {
            serial,
            rule: 1,
            timer: 2,
            key,
            deadline_ms: 9000,
            now_ms: 9001,
            is_on_event_time: false,
        };
        outbox.add(Message::plain(b"out", b"1"), ExportCause::Firing(firing), NOTHING_SETTLED);
    }
    let ids: Vec<_> = outbox.take_batch().into_iter().map(|each| each.id.unwrap_or_default()).collect();
    assert_eq!(
        ids[..5],
        [
            "S:42:#0:0:041710e4",
            "S:42:#0:1:041710e4",
            "S:42:a%3A%20b:0:041710e4",
            "",
            "a%3A%20b:2:k%0D%0A%FF:9000:0:b9ea6d99"
        ]
    );
    assert!(ids[5].len() < 110, "{}", ids[5]);
    assert!(ids[5].contains(":9000:0:") && ids[6].contains(":9000:1:"), "{ids:?}");
}

#[test]
fn a_full_queue_turns_away_only_what_cannot_wait() {
    let mut outbox = outbox(4);
    assert_eq!([0; 2].map(|rule| add(&mut outbox, rule)), [Admission::First, Admission::Queued]);
    assert!(!outbox.has_room_for_streams(NOTHING_SETTLED));
    assert!(outbox.has_room_for_streams(Settled { messages: 1, bytes: 4 }));
    assert_eq!(
        [0; 3].map(|rule| add(&mut outbox, rule)),
        [Admission::Queued, Admission::Queued, Admission::Full]
    );
    outbox.begin_stored(0, 1, 0);
    assert_eq!(add(&mut outbox, 0), Admission::Queued);
    outbox.end_stored();
    outbox.set_replay_time(Some(5));
    assert_eq!(add(&mut outbox, 0), Admission::Queued);
}

#[test]
fn only_a_streams_exports_can_be_made_again_and_a_timers_from_a_snapshot() {
    let (mut outbox, settled) = (outbox(100), |messages| Settled { messages, bytes: 0 });
    add(&mut outbox, 0);
    let firing = Firing {
        serial: 1,
        rule: 0,
        timer: 0,
        key: &b"k"[..],
        deadline_ms: 0,
        now_ms: 0,
        is_on_event_time: false,
    };
    outbox.add(Message::plain(b"out", b"1"), ExportCause::Firing(firing), NOTHING_SETTLED);
    outbox.begin_stored(0, 1, 0);
    add(&mut outbox, 0);
    assert_eq!([0, 1, 2].map(|count| outbox.can_make_again(settled(count), true)), [false, true, true]);
    assert_eq!([0, 1, 2].map(|count| outbox.can_make_again(settled(count), false)), [false, false, true]);
}

#[test]
fn exports_settle_in_order_and_only_the_undone_are_sent_again() {
    let (mut outbox, mut window) = (outbox(100), Window::default());
    (0..4).for_each(|_| _ = add(&mut outbox, 0));
    window.extend(outbox.take_batch());
    let send_all = |window: &mut Window| -> Vec<_> {
        std::iter::from_fn(|| window.next_unsent(100).map(|(number, _)| number)).collect()
    };
    assert_eq!(send_all(&mut window), [0, 1, 2, 3]);
    assert!(window.finish(0).is_some() && window.finish(2).is_some() && window.finish(2).is_none());
    assert_eq!(window.settle(), Settled { messages: 1, bytes: 4 });
    window.rewind();
    assert_eq!(send_all(&mut window), [1, 3]);
    assert!(window.finish(0).is_none() && window.finish(9).is_none() && window.finish(1).is_some());
    assert_eq!((window.settle().messages, window.in_flight()), (3, 3..4));
}

#[test]
fn a_message_is_answered_after_its_exports_and_a_failed_one_never_with_an_ack() {
    let receipt = |is_last_try| Receipt { reply: "r".into(), is_last_try };
    let answers = |ledger: &mut Ledger, exports| -> Vec<_> {
        ledger.release(exports).into_iter().map(|(_, answer)| answer).collect()
    };
    let mut ledger = Ledger::default();
    for sequence in [1, 2] {
        ledger.note_applied(sequence, 0);
        ledger.hold(sequence, receipt(false), sequence * 10);
    }
    ledger.note_failed(2);
    assert_eq!(answers(&mut ledger, 9), []);
    assert_eq!(answers(&mut ledger, 19), [Answer::Ack]);
    assert_eq!(answers(&mut ledger, 20), [Answer::Nak]);

    let mut restarted = Ledger::default();
    restarted.start_at(ledger.position());
    assert!(!restarted.is_new(2) && restarted.is_new(3));
    restarted.hold(1, receipt(false), 0);
    restarted.hold(2, receipt(true), 0);
    assert_eq!(answers(&mut restarted, 0), [Answer::Ack, Answer::Nak]);
    assert_eq!(restarted.position().failed, [0u64; 0]);
}

#[test]
fn a_stream_that_no_longer_follows_on_from_a_position_is_noticed() {
    let position = Position { applied: 10, stored_ms: Some(500), clear: 15, ..Position::default() };
    for (first, last, first_stored_ms, expected) in [
        (1, 10, Some(100), None),
        (16, 15, None, None),
        (16, 30, Some(900), None),
        (20, 30, Some(900), Some(Break::Gap { from: 16, to: 19 })),
        (0, 0, None, Some(Break::Shortened { applied: 10, last: 0 })),
        (1, 30, Some(900), Some(Break::Replaced { applied: 10, first: 1 })),
    ] {
        assert_eq!(Extent { first, last, first_stored_ms }.break_after(&position), expected);
    }
}

#[test]
fn a_jump_is_a_gap_if_every_sequence_is_wanted_or_the_backlog_shrank() {
    let follow = |is_dense, sequence, pending, clear| {
        GapDetector { is_dense, sequence: 10, pending: 50 }.follow(sequence, pending, clear)
    };
    let gap = Some(Break::Gap { from: 11, to: 19 });
    assert_eq!(
        [follow(true, 11, 49, 0), follow(true, 4, 0, 0), follow(true, 20, 5, 19), follow(false, 20, 49, 0)],
        [const { None }; 4]
    );
    assert_eq!((&follow(true, 20, 60, 0), &follow(false, 20, 48, 0)), (&gap, &gap));
}
