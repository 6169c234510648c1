//! How long an engine takes over a message of the playground's input.

use std::hint::black_box;
use std::time::{Duration, Instant};

use super::input::{Input, play, time_of};
use crate::cli::rows::Row;
use crate::engine::{CompiledRules, Incident, Now, Sink, Standalone};

/// Each engine is timed for about this long, in stretches that are long beside a reading of the clock.
const TIME_EACH: Duration = Duration::from_millis(40);
const STRETCH: Duration = Duration::from_micros(200);
/// One stretch may have been interrupted, so a few are timed, unless they are so long that it hardly matters.
const FEWEST_STRETCHES: u32 = 3;
const LONG_PASS: Duration = Duration::from_millis(200);
const FAR_FUTURE_MS: i64 = 1 << 50;

struct Discard;

impl Sink for Discard {
    fn emit(&mut self, subject: &[u8], payload: &[u8]) {
        black_box((subject, payload));
    }

    fn report(&mut self, _: &Incident) {}
}

/// Timed from the first message on: the timers that fire before it are no message's work.
pub fn nanos_for_a_message(rules: &CompiledRules, input: &Input<'_>) -> Option<f64> {
    let is_message = |row: &&Row<'_>| matches!(row, Row::Message(_));
    let all: Vec<_> = input.lines.iter().flat_map(|line| &line.row).collect();
    let (before, rows) = all.split_at(all.iter().position(is_message)?);
    let latest = |rows: &[&Row<'_>]| rows.iter().rev().find_map(|row| time_of(row));
    let start_ms = latest(before).unwrap_or(0);
    let length_ms = latest(rows).map_or(0, |end_ms| end_ms - start_ms);
    let start = || Standalone::new(rules, Discard, Now::at(start_ms));

    let (mut fastest, mut passes, mut delay_ms) = (Duration::MAX, 1, 0);
    let (mut engine, started) = (start(), Instant::now());
    for stretches in 1.. {
        let stretch = Instant::now();
        for _ in 0..passes {
            rows.iter().for_each(|row| play(&mut engine, row, delay_ms));
            delay_ms += length_ms;
        }
        let stretch = stretch.elapsed();
        fastest = fastest.min(stretch / passes);
        let has_enough = stretches >= FEWEST_STRETCHES && started.elapsed() > TIME_EACH;
        if has_enough || fastest > LONG_PASS || delay_ms > FAR_FUTURE_MS {
            break;
        } else if rules.set().has_event_time() {
            // The same rows would be late the second time.
            (engine, delay_ms) = (start(), 0);
        } else if stretch < STRETCH {
            passes *= 2;
        }
    }
    Some(fastest.as_secs_f64() * 1e9 / rows.iter().copied().filter(is_message).count() as f64)
}
