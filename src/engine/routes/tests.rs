use super::*;

#[test]
fn a_route_is_found_only_for_its_own_subject_whichever_byte_differs() {
    for length in 2..40 {
        let mut routes = Routes::<()>::new(&Arc::default(), 1 << 20..=1 << 20);
        let subject: Vec<u8> = (b'A'..).take(length).collect();
        let id = routes.resolve(&subject).unwrap();
        // Every subject now recalls this route.
        routes.recent.fill(id.0 as u16);
        let mut is_found = |subject: &[u8]| {
            let mut routed = Default::default();
            routes
                .route_known(&[crate::message::Message::plain(subject, b"")], &[], &mut routed, |_, _| true);
            assert_eq!(routed.len(), routes.confirm(RouteHint(id.0), subject).iter().count());
            routed.len() == 1
        };
        assert!(is_found(&subject) && !is_found(&subject[1..]) && !is_found(&subject[..length - 1]));
        for position in 0..length {
            let mut other = subject.clone();
            other[position] ^= 1;
            assert!(!is_found(&other), "byte {position} of {length}");
        }
    }
}

#[test]
fn a_wrong_or_stale_hint_finds_the_right_route() {
    let mut routes = Routes::<()>::new(&Arc::default(), 0..=0);
    let [first, second] = [b"a", b"b"].map(|subject| routes.resolve(subject));
    let hint = routes.guess(b"a");
    assert_eq!([b"a", b"b"].map(|subject| routes.resolve_from(hint, subject)), [first, second]);
    routes.trim();
    assert_eq!([&b"a"[..], b""].map(|subject| routes.confirm(hint, subject).is_some()), [false; 2]);
}

#[test]
fn inboxes_push_out_each_other_and_not_the_busy_subjects() {
    let mut routes = Routes::<()>::new(&Arc::default(), 100_000..=100_000);
    let mut visit = |subject: String| {
        routes.trim();
        let id = routes.resolve(subject.as_bytes()).unwrap();
        routes.handle(id)
    };
    let busy: Vec<_> = (0..100).map(|number| visit(format!("busy.{}", number / 2))).collect();
    let inboxes: Vec<_> = (0..20_000).map(|number| visit(format!("_INBOX.{number}"))).collect();
    assert!(busy.into_iter().all(|handle| routes.follow(handle).is_some()));
    assert!(routes.follow(inboxes[0]).is_none());
    assert!(routes.index.iter().map(HashTable::len).sum::<usize>() < 100_000 / size_of::<Route<()>>());
}

const LEAST: usize = 1 << 20;
const MOST: usize = 8 << 20;

/// Uses each subject once, and says how many had a route already.
fn visit_all(routes: &mut Routes<()>, prefix: &str, count: usize) -> usize {
    let was_cached = |number: &usize| {
        let subject = format!("{prefix}.{number}");
        routes.trim();
        let found = routes.find(subject.as_bytes());
        routes.resolve(subject.as_bytes()) == found
    };
    (0..count).filter(was_cached).count()
}

#[test]
fn the_cache_grows_to_hold_subjects_that_come_back() {
    let mut routes = Routes::<()>::new(&Arc::default(), LEAST..=MOST);
    let cached = [(); 6].map(|()| visit_all(&mut routes, "busy", 30_000));
    assert!(cached[1] < 10_000 && cached[5] > 29_000, "{cached:?}");
}

#[test]
fn the_cache_grows_no_further_than_its_limit() {
    let mut routes = Routes::<()>::new(&Arc::default(), LEAST..=MOST);
    (0..3).for_each(|_| _ = visit_all(&mut routes, "busy", 150_000));
    routes.trim();
    assert!((MOST * 9 / 10..=MOST).contains(&routes.weight), "{}", routes.weight);
}

#[test]
fn subjects_that_never_come_back_make_the_cache_smaller() {
    let mut routes = Routes::<()>::new(&Arc::default(), LEAST..=LEAST + LEAST / 4);
    (0..2).for_each(|_| _ = visit_all(&mut routes, "busy", 30_000));
    assert!(routes.weight > LEAST + LEAST / 5, "{}", routes.weight);
    visit_all(&mut routes, "_INBOX", 300_000);
    assert!(routes.weight < LEAST + LEAST / 10, "{}", routes.weight);
}
