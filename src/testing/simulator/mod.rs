//! The real broker and engine, with sockets, clocks and a disk that a seed makes up.
//!
//! The driver is no kinder than the server: it wakes the broker only at a deadline that it named, writes only to
//! clients that it named, and leaves a paused client alone until it is named again. The [`Model`] is told of each
//! operation as the broker takes it, and says what each client may be sent next. Rules take no time here, so
//! timers never fall behind.

mod client;
mod device;
mod event_time;
mod hub;
mod model;
mod operations;
mod rules;
mod simulation;

use std::collections::BTreeSet;

use self::model::Model;
use self::simulation::{Simulation, Threads};
use super::seeds::for_each_seed;

const STEPS: usize = 400;

/// What the seeds must have brought about among them, or they prove little.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Scenario {
    CutOperation,
    ShortTurn,
    PausedPublisher,
    SlowConsumer,
    QueueDelivery,
    QueueAtHub,
    InterestAtHub,
    AcknowledgedDelivery,
    HandedOver,
    ClockStep,
    Reload,
    TrafficDuringSnapshot,
    Restart,
    Crash,
}

#[test]
fn the_broker_keeps_to_its_model() {
    let (versions, mut seen) = (rules::versions(), BTreeSet::new());
    let is_thorough = for_each_seed(48, |seed| {
        let threads = if seed % 3 == 0 { Threads::Lagging } else { Threads::One };
        let mut simulation = Simulation::new(seed, &versions, threads);
        (0..STEPS).for_each(|_| simulation.step());
        seen.extend(simulation.finish());
    });
    assert!(!is_thorough || seen.len() == Scenario::Crash as usize + 1, "the seeds brought only {seen:?}");
}

/// Threads that lag change who is paused or closed, and when, so the model judges those. Prompt ones must change nothing.
#[test]
fn each_client_gets_the_same_bytes_with_threads_as_with_one() {
    let versions = rules::versions();
    for_each_seed(12, |seed| {
        let [one, several] = [Threads::One, Threads::Prompt].map(|threads| {
            let mut simulation = Simulation::new(seed, &versions, threads);
            (0..STEPS).for_each(|_| simulation.step());
            simulation.fingerprint()
        });
        assert_eq!(one, several);
    });
}

#[test]
fn a_seed_repeats_and_leaves_no_memory_behind() {
    let versions = rules::versions();
    let run = |seed| {
        let mut simulation = Simulation::new(seed, &versions, Threads::One);
        (0..STEPS).for_each(|_| simulation.step());
        simulation.fingerprint()
    };
    for seed in 0..4 {
        let first = run(seed);
        let heap = allocation_counter::measure(|| assert_eq!(run(seed), first));
        assert_eq!(heap.bytes_current, 0);
    }
}
