//! The same rules as a Rust programmer would write them for speed: one hash lookup, state in place,
//! subjects built once, and jackfield's own reading and writing of numbers.

use hashbrown::HashMap;
use jackfield::Sink;
use jackfield_runtime_abi::number::{self, NumberBuffer};
use jiter::Jiter;

use super::{Contender, Listener, Message};

/// The state of one subject.
pub trait Rule: 'static {
    fn new(subject: &[u8]) -> Self;
    fn run(&mut self, payload: &[u8], sink: &mut impl Sink) -> Option<()>;
}

pub struct BySubject<R>(HashMap<Vec<u8>, R>);

impl<R> Default for BySubject<R> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<R: Rule> BySubject<R> {
    #[inline]
    pub fn feed(&mut self, subject: &[u8], payload: &[u8], sink: &mut impl Sink) {
        self.0.entry_ref(subject).or_insert_with(|| R::new(subject)).run(payload, sink);
    }
}

impl<R: Rule> Contender for (BySubject<R>, Listener) {
    fn play(&mut self, messages: &[Message]) {
        messages.iter().for_each(|each| self.0.feed(&each.subject, &each.payload, &mut self.1));
    }

    fn listener(&mut self) -> &mut Listener {
        &mut self.1
    }
}

pub fn start<R: Rule>() -> Box<dyn Contender> {
    Box::new((BySubject::<R>::default(), Listener::default()))
}

struct Output(Box<[u8]>);

impl Output {
    fn new(subject: &[u8], suffix: &str) -> Self {
        Self([subject, suffix.as_bytes()].concat().into())
    }

    #[inline]
    fn publish(&self, number: f64, sink: &mut impl Sink) {
        sink.emit(&self.0, NumberBuffer::default().canonical(number));
    }
}

pub struct Relay(Output);

impl Rule for Relay {
    fn new(subject: &[u8]) -> Self {
        Self(Output::new(subject, ".out"))
    }

    #[inline]
    fn run(&mut self, payload: &[u8], sink: &mut impl Sink) -> Option<()> {
        sink.emit(&self.0.0, payload);
        Some(())
    }
}

#[derive(Default)]
struct LastTen {
    ring: [f64; 10],
    seen: usize,
    sum: f64,
}

impl LastTen {
    #[inline]
    fn push(&mut self, sample: f64) {
        self.sum += sample - std::mem::replace(&mut self.ring[self.seen % 10], sample);
        self.seen += 1;
    }
}

pub struct Ticks {
    window: LastTen,
    latest: Option<f64>,
    out: Output,
}

impl Rule for Ticks {
    fn new(subject: &[u8]) -> Self {
        Self { window: LastTen::default(), latest: None, out: Output::new(subject, ".stable") }
    }

    #[inline]
    fn run(&mut self, payload: &[u8], sink: &mut impl Sink) -> Option<()> {
        self.window.push(number::parse(payload)?);
        let stable = to_cents(self.window.sum / self.window.seen.min(10) as f64);
        (self.latest.replace(stable) != Some(stable)).then(|| self.out.publish(stable, sink))
    }
}

/// Rounds the decimal that a positive `number` is written as, with halves going up.
#[inline]
pub fn rounded(number: f64, scale: f64) -> f64 {
    let below = (number * scale) as i64;
    (below + i64::from(number >= (below as f64 + 0.5) / scale)) as f64 / scale
}

#[inline]
fn to_cents(number: f64) -> f64 {
    rounded(number, 100.0)
}

pub struct Deadband {
    passed: Option<f64>,
    out: Output,
}

impl Deadband {
    #[inline]
    fn offer(&mut self, price: f64, sink: &mut impl Sink) {
        if self.passed.is_none_or(|passed| (price - passed).abs() >= 0.5) {
            self.passed = Some(price);
            self.out.publish(price, sink);
        }
    }
}

impl Rule for Deadband {
    fn new(subject: &[u8]) -> Self {
        Self { passed: None, out: Output::new(subject, ".out") }
    }

    #[inline]
    fn run(&mut self, payload: &[u8], sink: &mut impl Sink) -> Option<()> {
        number::parse(payload).map(|price| self.offer(price, sink))
    }
}

/// The numbers under `keys`, if the whole document is valid.
#[inline]
pub fn numbers<const N: usize>(document: &[u8], keys: [&str; N]) -> Option<[Option<f64>; N]> {
    let (mut reader, mut found) = (Jiter::new(document), [None; N]);
    let mut key = reader.next_object().ok()?;
    while let Some(wanted) = key.map(|key| keys.iter().position(|&each| each == key)) {
        match wanted {
            Some(index) => found[index] = number::parse(reader.next_number_bytes().ok()?),
            None => reader.next_skip().ok()?,
        }
        key = reader.next_key().ok()?;
    }
    reader.finish().ok().map(|()| found)
}

pub struct Demux {
    price: Output,
    size: Output,
    moved: Deadband,
    sizes: LastTen,
    volume: Output,
}

impl Rule for Demux {
    fn new(subject: &[u8]) -> Self {
        let [price, size, moved, volume] =
            [".price", ".size", ".price.moved", ".size.volume"].map(|suffix| Output::new(subject, suffix));
        Self { price, size, moved: Deadband { passed: None, out: moved }, sizes: LastTen::default(), volume }
    }

    #[inline]
    fn run(&mut self, payload: &[u8], sink: &mut impl Sink) -> Option<()> {
        let [price, size] = numbers(payload, ["price", "size"])?;
        self.price.publish(price?, sink);
        self.moved.offer(price?, sink);
        self.size.publish(size?, sink);
        self.sizes.push(size?);
        self.volume.publish(self.sizes.sum, sink);
        Some(())
    }
}

pub struct Arithmetic(Output);

impl Rule for Arithmetic {
    fn new(subject: &[u8]) -> Self {
        Self(Output::new(subject, ".out"))
    }

    #[inline]
    fn run(&mut self, payload: &[u8], sink: &mut impl Sink) -> Option<()> {
        let x = number::parse(payload)?;
        let curve =
            ((x - 500.0) / 8.0).clamp(-50.0, 50.0) * (x * 0.001 + 1.5) + (x - 480.0) * (x - 520.0) * 0.01;
        let scaled = (curve.abs() + 100.0 / (x + 1.0)).min(9000.0) * (x / 512.0).max(0.5);
        let result = (500.0 - x).abs() - scaled;
        self.0.publish(to_cents(result.abs()).copysign(result), sink);
        Some(())
    }
}

pub struct Loop(Output);

impl Rule for Loop {
    fn new(subject: &[u8]) -> Self {
        Self(Output::new(subject, ".out"))
    }

    #[inline]
    fn run(&mut self, payload: &[u8], sink: &mut impl Sink) -> Option<()> {
        let (n, mut total) = (numbers(payload, ["n"])?[0]? as i64, 0i64);
        for i in 0..n {
            total = total.checked_add(i.checked_mul(i)?.checked_add(n)? % 7)?;
        }
        self.0.publish(total as f64, sink);
        Some(())
    }
}
