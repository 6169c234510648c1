//! The rules that a simulation runs, and what the manual says they do, in plain Rust.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::event_time::{EventClock, LATENESS_MS, TIME, WINDOW_MS};
use crate::engine::{CompiledRules, EngineChoice, Now};
use crate::patchbay::Patchbay;

/// A key is forgotten this long after its last message.
pub const IDLE_MS: i64 = 300;
const QUIET_MS: i64 = 40;
const BEAT_MS: i64 = 70;
const BAR_MS: i64 = 100;
const TICK_MS: i64 = 250;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rule {
    Echo,
    Count,
    Sum,
    Quiet,
    Beat,
    Bar,
    Tick,
    OwnClock,
    SharedClock,
}

impl Rule {
    const ALL: [Self; 9] = [
        Self::Echo,
        Self::Count,
        Self::Sum,
        Self::Quiet,
        Self::Beat,
        Self::Bar,
        Self::Tick,
        Self::OwnClock,
        Self::SharedClock,
    ];

    pub fn forgets(self) -> bool {
        !matches!(self, Self::Bar | Self::Tick | Self::OwnClock | Self::SharedClock)
    }

    pub fn filter(self) -> Option<&'static str> {
        match self {
            Self::Tick => None,
            Self::Count => Some("echo.*"),
            _ => Some("in.*"),
        }
    }

    /// `padding` changes the layout of its state, and nothing else.
    fn text(self, padding: &str) -> String {
        let idle = if self.forgets() { format!(":idle-ms {IDLE_MS}") } else { String::new() };
        let on = || format!(r#"on "{}" {idle}"#, self.filter().unwrap());
        let (head, body) = match self {
            Self::Echo => (
                on() + " :reentrant true",
                r#"publish! (subject-with "echo" (subject-token 1)) payload"#.into(),
            ),
            Self::Count => (on(), "count!".into()),
            Self::Sum => (on(), r#"publish! (subject-append "sum") (moving-sum 3 payload-float)"#.into()),
            Self::Quiet => {
                (on(), format!(r#"debounce! :ms {QUIET_MS} (subject-append "quiet") payload-int"#))
            }
            Self::Beat => (on(), format!(r#"sample! :ms {BEAT_MS} (subject-append "beat") payload-int"#)),
            Self::Bar => (on(), format!("bar! :ms {BAR_MS} payload-float")),
            Self::Tick => (format!("every :ms {TICK_MS}"), r#"count! :subject "tick""#.into()),
            Self::OwnClock | Self::SharedClock => (
                format!(
                    r#"{} :time {TIME} :lateness-ms {LATENESS_MS} :shared-clock {} :late (subject-append "{self:?}.late")"#,
                    on(),
                    self == Self::SharedClock
                ),
                format!(
                    r#"window! :ms {WINDOW_MS} (publish! (subject-append "{self:?}") [window-end (sum-of payload)])"#
                ),
            ),
        };
        format!("({head} :name \"{self:?}\" (do {padding} ({body})))\n")
    }
}

/// Some of the rules in some order, compiled for each choice of engine.
pub struct Version {
    pub rules: Vec<Rule>,
    pub compiled: [CompiledRules; 3],
}

/// The first has no rules.
pub fn versions() -> Vec<Version> {
    const PADDING: &str = r#"(when (= payload "never") (do (on-silence :ms 7 (delta 1)) (median 99 1)))"#;
    let mut random = Rng::with_seed(0);
    let version = |count: usize| {
        let mut rules = Rule::ALL.to_vec();
        random.shuffle(&mut rules);
        rules.truncate(count);
        let text: String =
            rules.iter().map(|rule| rule.text(if random.bool() { PADDING } else { "" })).collect();
        let set = Patchbay::parse("rules.edn", &text).unwrap_or_else(|rejected| panic!("{rejected}")).rules;
        let engines = [EngineChoice::Jit, EngineChoice::Interp, EngineChoice::Both];
        Version {
            rules,
            compiled: engines.map(|engine| CompiledRules::new(set.clone(), engine).unwrap().counting_steps()),
        }
    };
    [0, 9, 9, 9, 8, 7, 5].map(version).into()
}

/// A subject and a payload.
pub type Emission = (String, String);

/// What one rule remembers of one key.
#[derive(Clone, Default)]
struct Memory {
    samples: Vec<i64>,
    /// On the wall clock for a bar, and otherwise on the steady one.
    due_ms: Option<i64>,
    last_message_ms: i64,
    /// From 1. Of timers that are due together, that of the older key fires first.
    birth: u64,
    clock: EventClock,
}

#[derive(Clone)]
pub struct Rules {
    order: Vec<Rule>,
    memories: BTreeMap<(Rule, String), Memory>,
    births: u64,
    /// When the broker was last told the time.
    now: Now,
}

impl Rules {
    pub fn new(version: &Version, now: Now) -> Self {
        let mut rules = Self { order: Vec::new(), memories: BTreeMap::new(), births: 0, now };
        rules.reload(version);
        rules
    }

    pub fn in_order(&self) -> &[Rule] {
        &self.order
    }

    pub fn reload(&mut self, version: &Version) {
        self.order = version.rules.clone();
        self.memories.retain(|(rule, _), _| version.rules.contains(rule));
        if self.order.contains(&Rule::Tick) {
            let tick = self.memories.entry((Rule::Tick, String::new())).or_default();
            tick.due_ms.get_or_insert(self.now.steady_ms + TICK_MS);
        }
    }

    /// Goes from the instant of a snapshot to a new process at `now`. Gives what fires on the way.
    pub fn restart(&mut self, version: &Version, now: Now) -> Vec<Emission> {
        let down_ms = (now.wall_ms - self.now.wall_ms).max(0);
        let shift_ms = now.steady_ms - down_ms - self.now.steady_ms;
        self.memories.retain(|(rule, _), _| version.rules.contains(rule));
        for ((rule, _), memory) in &mut self.memories {
            memory.last_message_ms += shift_ms;
            memory.due_ms = memory.due_ms.map(|due| if *rule == Rule::Bar { due } else { due + shift_ms });
        }
        self.order = version.rules.clone();
        let fired = self.fire(now, &[Rule::Tick, Rule::Beat]);
        self.reload(version);
        fired
    }

    pub fn on_message(&mut self, subject: &str, payload: &str) -> Vec<Emission> {
        let (root, key) = subject.split_once('.').unwrap();
        let (number, now, mut emitted) = (payload.trim().parse().unwrap(), self.now, Vec::new());
        for rule in self.order.clone() {
            if rule == Rule::Tick || root != if rule == Rule::Count { "echo" } else { "in" } {
                continue;
            }
            let owner = if rule == Rule::SharedClock { "" } else { subject };
            let memory = self.memories.entry((rule, owner.into())).or_default();
            if memory.birth == 0 || rule.forgets() && now.steady_ms - memory.last_message_ms >= IDLE_MS {
                self.births += 1;
                *memory = Memory { birth: self.births, ..Memory::default() };
            }
            memory.last_message_ms = now.steady_ms;
            let Memory { samples, due_ms, clock, .. } = memory;
            samples.push(number);
            match rule {
                Rule::Echo => {
                    emitted.push((format!("echo.{key}"), payload.into()));
                    emitted.extend(self.on_message(&format!("echo.{key}"), payload));
                }
                Rule::Count => emitted.push((format!("{subject}.count"), samples.len().to_string())),
                Rule::Sum => {
                    emitted.push((
                        format!("{subject}.sum"),
                        samples.iter().rev().take(3).sum::<i64>().to_string(),
                    ));
                }
                Rule::Quiet => *due_ms = Some(now.steady_ms + QUIET_MS),
                Rule::Beat => _ = due_ms.get_or_insert(now.steady_ms + BEAT_MS),
                Rule::Bar => _ = due_ms.get_or_insert((now.wall_ms / BAR_MS + 1) * BAR_MS),
                Rule::OwnClock | Rule::SharedClock => {
                    emitted.extend(clock.on_message(subject, payload, &format!("{rule:?}")))
                }
                Rule::Tick => unreachable!(),
            }
        }
        emitted
    }

    /// The timer that fires first, and its deadline on the steady clock.
    pub fn first_due(&self, now: Now) -> Option<(i64, (Rule, String))> {
        let timers = self.memories.iter().filter_map(|(key @ (rule, _), memory)| {
            let skew_ms = if *rule == Rule::Bar { now.wall_ms - now.steady_ms } else { 0 };
            let is_cancelled = |due_ms| *rule == Rule::Beat && due_ms > memory.last_message_ms + IDLE_MS;
            let due_ms = memory.due_ms.filter(|&due_ms| !is_cancelled(due_ms))? - skew_ms;
            Some((due_ms, self.order.iter().position(|each| each == rule), memory.birth, key))
        });
        timers.min().map(|(due_ms, .., key)| (due_ms, key.clone()))
    }

    pub fn advance(&mut self, now: Now) -> Vec<Emission> {
        self.fire(now, &[Rule::Tick])
    }

    /// The periods that the `forgiven` rules have missed count as one.
    fn fire(&mut self, now: Now, forgiven: &[Rule]) -> Vec<Emission> {
        let mut emitted = Vec::new();
        while let Some((due_ms, key)) = self.first_due(now).filter(|(due_ms, _)| *due_ms <= now.steady_ms) {
            let missed_ms = if forgiven.contains(&key.0) { now.steady_ms - due_ms } else { 0 };
            let next = |period_ms| due_ms + (missed_ms / period_ms + 1) * period_ms;
            emitted.extend(self.memories.get_mut(&key).unwrap().fire(key.0, &key.1, next));
        }
        self.now = now;
        emitted
    }

    /// The same state, at the same steady time, by a wall clock that may have stepped.
    pub fn as_seen_at(&self, now: Now) -> Self {
        let wall_ms = now.wall_ms - (now.steady_ms - self.now.steady_ms);
        Self { now: Now { wall_ms, ..self.now }, ..self.clone() }
    }
}

impl Memory {
    fn fire(&mut self, rule: Rule, key: &str, next: impl Fn(i64) -> i64) -> Vec<Emission> {
        let emission =
            |suffix: &str, value: Option<&i64>| (format!("{key}.{suffix}"), value.unwrap().to_string());
        let samples = &mut self.samples;
        self.due_ms = None;
        match rule {
            Rule::Quiet => vec![emission("quiet", samples.last())],
            Rule::Beat => {
                self.due_ms = Some(next(BEAT_MS));
                vec![emission("beat", samples.last())]
            }
            Rule::Bar => {
                let bar = std::mem::take(samples);
                let prices = [bar.first(), bar.iter().max(), bar.iter().min(), bar.last()];
                let names = ["bar.open", "bar.high", "bar.low", "bar.close"];
                names.into_iter().zip(prices).map(|(name, price)| emission(name, price)).collect()
            }
            Rule::Tick => {
                samples.push(0);
                self.due_ms = Some(next(TICK_MS));
                vec![("tick".into(), samples.len().to_string())]
            }
            Rule::Echo | Rule::Count | Rule::Sum | Rule::OwnClock | Rule::SharedClock => unreachable!(),
        }
    }
}
