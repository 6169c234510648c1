//! Rules with their input, each runnable on the JIT, on the interpreter, and often as plain Rust.

pub mod plain;

use std::hint::black_box;

use jackfield::{Pipeline, Rules, Sink};

pub const TICKS: &str = r#"(on "MARKET.*" (-> payload-float (moving-avg 10) (round 2) (squelch) (publish! (subject-append "stable"))))"#;

const SYMBOLS: usize = 1000;
const MESSAGES: usize = 20_000;

pub struct Message {
    pub subject: Box<[u8]>,
    pub payload: Box<[u8]>,
}

impl Message {
    pub fn new(subject: impl Into<Vec<u8>>, payload: impl Into<Vec<u8>>) -> Self {
        Self { subject: subject.into().into(), payload: payload.into().into() }
    }
}

/// Random walks in quarters. Their sums are exact, so a result does not depend on the order of adding.
pub fn prices(symbols: usize, count: usize) -> impl Iterator<Item = (usize, f64)> {
    let (mut random, mut quarters) = (fastrand::Rng::with_seed(1), vec![2000; symbols]);
    std::iter::repeat_n((), count).map(move |()| {
        let symbol = random.usize(..symbols);
        quarters[symbol] = (quarters[symbol] + random.i32(-2..=2)).max(4);
        (symbol, f64::from(quarters[symbol]) / 4.0)
    })
}

pub fn ticks(symbols: usize, count: usize) -> Vec<Message> {
    let tick = |(symbol, price)| Message::new(format!("MARKET.S{symbol}"), format!("{price:.2}"));
    prices(symbols, count).map(tick).collect()
}

fn trades() -> Vec<Message> {
    let trade = |(number, (symbol, price))| {
        let (size, time) = (number * 37 % 900 + 1, 1_800_000_000_000 + number);
        let frame = format!(
            r#"{{"event":"trade","symbol":"S{symbol}","id":{number},"price":{price:.2},"size":{size},"time":{time},"maker":true}}"#
        );
        Message::new(format!("MARKET.S{symbol}"), frame)
    };
    prices(SYMBOLS, MESSAGES).enumerate().map(trade).collect()
}

/// Takes emissions as a subscriber would, and keeps them only when asked to.
#[derive(Default)]
pub struct Listener {
    pub heard: Option<Vec<Message>>,
}

impl Sink for Listener {
    #[inline]
    fn emit(&mut self, subject: &[u8], payload: &[u8]) {
        black_box((subject, payload));
        if let Some(heard) = &mut self.heard {
            heard.push(Message::new(subject, payload));
        }
    }

    fn report(&mut self, line: &dyn std::fmt::Display) {
        panic!("{line}");
    }
}

/// One way of running a workload.
pub trait Contender {
    fn play(&mut self, messages: &[Message]);
    fn listener(&mut self) -> &mut Listener;

    /// Plays the messages, and gives the subject and the payload of all that they led to.
    fn emissions(&mut self, messages: &[Message]) -> Vec<[Box<[u8]>; 2]> {
        self.listener().heard = Some(Vec::new());
        self.play(messages);
        self.listener().heard.take().into_iter().flatten().map(|each| [each.subject, each.payload]).collect()
    }
}

/// Rules, on a clock that gains a millisecond for every so many messages.
pub struct Clocked {
    pipeline: Pipeline<Listener>,
    now_ms: u64,
    per_ms: usize,
}

impl Clocked {
    pub fn native(rules: &str, per_ms: usize) -> Self {
        Self { pipeline: Pipeline::native(&parse(rules), Listener::default()).unwrap(), now_ms: 0, per_ms }
    }

    fn interpreted(rules: &str, per_ms: usize) -> Self {
        Self {
            pipeline: Pipeline::interpreted(&parse(rules), Listener::default()).unwrap(),
            now_ms: 0,
            per_ms,
        }
    }
}

fn parse(rules: &str) -> Rules {
    Rules::parse("rules.edn", rules).unwrap_or_else(|error| panic!("{error}"))
}

impl Contender for Clocked {
    fn play(&mut self, messages: &[Message]) {
        for batch in messages.chunks(self.per_ms) {
            self.now_ms += 1;
            self.pipeline.advance_to(self.now_ms);
            self.pipeline.feed_all(batch.iter().map(|each| (&*each.subject, &*each.payload))).unwrap();
        }
    }

    fn listener(&mut self) -> &mut Listener {
        self.pipeline.sink_mut()
    }
}

pub struct Workload {
    pub name: &'static str,
    pub messages: Vec<Message>,
    rules: String,
    plain: Option<fn() -> Box<dyn Contender>>,
}

impl Workload {
    /// The JIT, the interpreter and perhaps plain Rust, after one pass on which they emitted the same.
    pub fn contenders(&self) -> Vec<(&'static str, Box<dyn Contender>)> {
        let mut all: Vec<(_, Box<dyn Contender>)> = vec![
            ("jit", Box::new(Clocked::native(&self.rules, 1000))),
            ("interp", Box::new(Clocked::interpreted(&self.rules, 1000))),
        ];
        all.extend(self.plain.map(|start| ("rust", start())));
        let mut expected = None;
        for (name, contender) in &mut all {
            let heard = contender.emissions(&self.messages);
            assert!(!heard.is_empty(), "{} emits nothing", self.name);
            assert!(
                *expected.get_or_insert_with(|| heard.clone()) == heard,
                "{name} differs on {}",
                self.name
            );
        }
        all
    }
}

const DEMUX: &str = r#"
(on "MARKET.*" :reentrant true (json-demux! "price" "size" payload))
(on "MARKET.*.price" (-> payload-float (deadband 0.5) (publish! (subject-append "moved"))))
(on "MARKET.*.size" (-> payload-float (moving-sum 10) (publish! (subject-append "volume"))))"#;

const ARITHMETIC: &str =
    "(-> (+ (* (clamp -50 50 (/ (- X 500) 8)) (+ (* X 0.001) 1.5)) (* (- X 480) (- X 520) 0.01))
    (abs) (+ (/ 100 (+ X 1))) (min 9000) (* (max 0.5 (/ X 512))) (- (abs (- 500 X))) (round 2) OUT)";

const LOOP: &str = r#"(-> payload (smeltr "n: i64; let total = 0; let i = 0;
    while (i < n) { total = total + (i * i + n) % 7; i = i + 1; } total") OUT)"#;

pub fn all() -> Vec<Workload> {
    let rule = |body: &str| {
        format!(r#"(on "MARKET.*" {})"#, body.replace("OUT", r#"(publish! (subject-append "out"))"#))
    };
    let on_ticks = |name, rules, plain| Workload { name, rules, plain, messages: ticks(SYMBOLS, MESSAGES) };
    let on_trades = |name, rules, plain| Workload { name, rules, plain, messages: trades() };
    let counts = (0..200).map(|number| Message::new("MARKET.N", format!(r#"{{"n":{}}}"#, 900 + number)));
    vec![
        on_ticks("copy", rule("(-> payload OUT)"), Some(plain::start::<plain::Relay>)),
        on_ticks("ticks", TICKS.into(), Some(plain::start::<plain::Ticks>)),
        on_ticks(
            "deadband",
            rule("(-> payload-float (deadband 0.5) OUT)"),
            Some(plain::start::<plain::Deadband>),
        ),
        on_trades("json-demux", DEMUX.into(), Some(plain::start::<plain::Demux>)),
        on_ticks(
            "arithmetic",
            rule(&ARITHMETIC.replace('X', "payload-float")),
            Some(plain::start::<plain::Arithmetic>),
        ),
        Workload {
            name: "loop",
            rules: rule(LOOP),
            plain: Some(plain::start::<plain::Loop>),
            messages: counts.collect(),
        },
        on_ticks("time window", rule("(-> payload-float (moving-max :ms 1000) (squelch) OUT)"), None),
        on_ticks("percentile", rule("(-> payload-float (percentile 50 0.9) (squelch) OUT)"), None),
        on_ticks("bars", rule("(bar! 10 payload-float)"), None),
        on_ticks("timer", rule(r#"(debounce! :ms 3 (subject-append "out") payload)"#), None),
        on_trades("record", rule(r#"(smeltr! "out" "price: f64; size: i64; value = price * size;")"#), None),
    ]
}
