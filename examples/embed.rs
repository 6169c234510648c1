//! Rules inside a program of your own, with no broker: `cargo run --example embed`.

use jackfield::{Error, Pipeline, Rules};

const RULES: &str = r#"
(on "tank.*"
  (do (-> payload-float (deadband 5) (publish! (subject-append "level")))
      (on-silence :ms 30000 (publish! (subject-append "stale") payload))))
"#;

/// The time in milliseconds, and the level.
const READINGS: [(u64, &str); 4] = [(0, "71.0"), (1000, "69.5"), (2000, "64.0"), (3000, "63.5")];

/// Gives what the rules emit, as `SUBJECT|payload` rows.
fn condition() -> Result<Vec<String>, Error> {
    let (rules, mut rows) = (Rules::parse("tanks.edn", RULES)?, Vec::new());
    let mut pipeline = Pipeline::native(&rules, |subject: &[u8], payload: &[u8]| {
        rows.push([subject, payload].map(String::from_utf8_lossy).join("|"));
    })?;
    for (time, level) in READINGS {
        pipeline.advance_to(time);
        pipeline.feed(b"tank.7", level.as_bytes())?;
    }
    // The clock is ours, so there is no need to wait for timers.
    while let Some(deadline) = pipeline.next_deadline() {
        pipeline.advance_to(deadline);
    }
    drop(pipeline);
    Ok(rows)
}

fn main() -> Result<(), Error> {
    println!("{}", condition()?.join("\n"));
    Ok(())
}

#[test]
fn the_level_is_conditioned_and_the_silence_noticed() {
    assert_eq!(condition().unwrap(), ["tank.7.level|71", "tank.7.level|64", "tank.7.stale|63.5"]);
}
