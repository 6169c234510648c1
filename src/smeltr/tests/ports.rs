//! Publishing a record to a subject that the route keeps.

use jackfield_limits::ARENA_BYTES;

use super::{ENGINES, Simulation, load, rule};

#[test]
fn a_record_is_written_once_though_its_port_is_not_yet_known() {
    let (rules, text) = (load(&rule(r#":input "text""#, "t = _raw; u = _raw;")), "x".repeat(ARENA_BYTES / 5));
    for engine in ENGINES {
        let mut simulation = Simulation::new(&rules, engine);
        simulation.0.engine.limit_payloads(usize::MAX);
        let outcome = simulation.publish(&text);
        assert_eq!((outcome.emissions.len(), outcome.counted), (1, vec![]));
    }
}

#[test]
fn a_subject_that_is_not_text_is_an_error_though_the_record_is_dropped() {
    let rules = load(r#"(on "in" (smeltr! (if (= subject "in") 5 "out") "drop;"))"#);
    for engine in ENGINES {
        assert_eq!(Simulation::new(&rules, engine).publish("{}").incidents.len(), 1);
    }
}
