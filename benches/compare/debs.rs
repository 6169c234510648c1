//! The two queries of the DEBS 2022 Grand Challenge, as the cookbook writes them, beside plain Rust.

use jackfield::Sink;
use jackfield_runtime_abi::number::NumberBuffer;

use crate::rules::nanos_each;
use crate::workloads::plain::{self, Rule, numbers, rounded};
use crate::workloads::{self, Clocked, Contender, Message};
use crate::{alternate, heading};

const RULES: &str = r#"
(defn smoothed [n x]
  (accumulate [mean 0] (+ mean (* (/ 2 (+ n 1)) (- x mean)))))

(on "tick.*" :time (json-get "t" payload)
  (window! :ms 300000
    (let [close (last-of (json-get "last" payload))
          fast (smoothed 38 close)
          slow (smoothed 100 close)
          side (sign (- fast slow))]
      (publish! (subject-append "ema") {:ema38 (round 3 fast) :ema100 (round 3 slow)})
      (when (and (changed? side) (not= side 0))
        (publish! (subject-append "advice") (if (> side 0) "buy" "sell"))))))"#;

const WINDOW_MS: i64 = 300_000;
const ROUNDS: usize = 41;
const CHECKED_MESSAGES: usize = 200_000;
/// Event time cannot go back, so each round has its own.
const ROUND_MESSAGES: usize = 20_000;

#[derive(Default)]
struct Averages {
    /// The open window, and its last price.
    window: Option<(i64, f64)>,
    means: [f64; 2],
    is_rising: Option<bool>,
    subjects: [Vec<u8>; 2],
    record: Vec<u8>,
}

impl Averages {
    fn close(&mut self, price: f64, sink: &mut impl Sink) {
        self.record.clear();
        for ((mean, windows), key) in
            self.means.iter_mut().zip([38.0, 100.0]).zip([r#"{"ema38":"#, r#","ema100":"#])
        {
            *mean += 2.0 / (windows + 1.0) * (price - *mean);
            self.record.extend_from_slice(key.as_bytes());
            self.record.extend_from_slice(NumberBuffer::default().canonical(rounded(*mean, 1000.0)));
        }
        self.record.push(b'}');
        sink.emit(&self.subjects[0], &self.record);
        let is_rising = self.means[0] > self.means[1];
        if self.is_rising.replace(is_rising) != Some(is_rising) {
            sink.emit(&self.subjects[1], if is_rising { b"buy" } else { b"sell" });
        }
    }
}

impl Rule for Averages {
    fn new(subject: &[u8]) -> Self {
        Self {
            subjects: [".ema", ".advice"].map(|suffix| [subject, suffix.as_bytes()].concat()),
            ..Self::default()
        }
    }

    #[inline]
    fn run(&mut self, payload: &[u8], sink: &mut impl Sink) -> Option<()> {
        let [time, price] = numbers(payload, ["t", "last"])?;
        let window = time? as i64 / WINDOW_MS;
        if let Some((_, close)) = self.window.replace((window, price?)).filter(|&(open, _)| open < window) {
            self.close(close, sink);
        }
        Some(())
    }
}

pub fn report() {
    let tick = |(number, (symbol, price)): (usize, (usize, f64))| {
        let time = 1_800_000_000_000 + 10 * number;
        Message::new(format!("tick.S{symbol}"), format!(r#"{{"t":{time},"type":"E","last":{price:.2}}}"#))
    };
    let prices = workloads::prices(1000, CHECKED_MESSAGES + ROUNDS * ROUND_MESSAGES);
    let feed: Vec<_> = prices.enumerate().map(tick).collect();
    let (checked, timed) = feed.split_at(CHECKED_MESSAGES);

    let both: [Box<dyn Contender>; 2] = [Box::new(Clocked::native(RULES, 1000)), plain::start::<Averages>()];
    let mut both = both.map(|contender| (contender, timed.chunks(ROUND_MESSAGES)));
    let [jit, rust] = both.each_mut().map(|(contender, _)| contender.emissions(checked));
    assert!(!jit.is_empty() && jit == rust, "plain Rust differs on the DEBS queries");

    let nanos =
        alternate(&mut both, ROUNDS, |(each, rounds)| nanos_each(&mut **each, rounds.next().unwrap()));
    heading(&["Rule", "JIT, ns", "Plain Rust", "JIT / Rust"]);
    println!("| The DEBS queries | {:.0} | {:.0} | {:.2} |", nanos[0], nanos[1], nanos[0] / nanos[1]);
}
