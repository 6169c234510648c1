//! Rules inside a Rust program of your own, with no socket and on a clock that you keep.

use std::path::Path;
use std::{fmt, thread};

use arrayvec::ArrayVec;
use jackfield_limits::{BATCH_MESSAGES, COMMAND_STACK_BYTES};
use jackfield_runtime_abi::Source;

use crate::diagnostics::Rejected;
use crate::engine::{self, CompiledRules, EngineChoice, Incident, Now, Standalone};
use crate::message::Message;
use crate::patchbay::{LoadOptions, Patchbay};

/// Why rules could not be loaded, compiled or fed. It displays as a message for a person.
#[derive(Debug)]
pub struct Error(String);

impl Error {
    fn new(cause: impl ToString) -> Self {
        Self(cause.to_string())
    }

    fn empty_token(subject: &[u8]) -> Self {
        Self::new(format_args!("the subject \"{}\" has an empty token", subject.escape_ascii()))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

/// A checked rule file. Its `lvc`, `export` and `import` forms have no effect here, and native code is refused.
pub struct Rules(Patchbay);

impl Rules {
    /// Reads an EDN, JSON or YAML file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        Self::on_deep_stack(|| Patchbay::load(path, LoadOptions::default()))
    }

    /// Reads `text` as if it were the file `name`, whose extension picks the format.
    pub fn parse(name: &str, text: &str) -> Result<Self, Error> {
        Self::on_deep_stack(|| Patchbay::parse(name, text))
    }

    /// Checking recurses as deeply as the source nests, which is more than a caller's stack may allow.
    fn on_deep_stack(load: impl FnOnce() -> Result<Patchbay, Rejected> + Send) -> Result<Self, Error> {
        thread::scope(|scope| {
            let loader = thread::Builder::new().stack_size(COMMAND_STACK_BYTES).spawn_scoped(scope, load);
            let loaded =
                loader.map_err(Error::new)?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            loaded.map(Self).map_err(Error::new)
        })
    }

    /// The checker's warnings as it would print them, or nothing.
    pub fn warnings(&self) -> &str {
        &self.0.warnings
    }
}

/// Receives what rules produce. A closure of subject and payload is one, and ignores reports.
pub trait Sink {
    fn emit(&mut self, subject: &[u8], payload: &[u8]);

    /// A line for a log: a rule that failed, a dropped emission, or the output of `print!`.
    fn report(&mut self, _line: &dyn fmt::Display) {}
}

impl<F: FnMut(&[u8], &[u8])> Sink for F {
    fn emit(&mut self, subject: &[u8], payload: &[u8]) {
        self(subject, payload);
    }
}

struct UsersSink<S>(S);

impl<S: Sink> engine::Sink for UsersSink<S> {
    fn emit(&mut self, subject: &[u8], payload: &[u8]) {
        self.0.emit(subject, payload);
    }

    fn report(&mut self, incident: &Incident) {
        self.0.report(incident);
    }
}

/// Running rules with their state. Its clock starts at Unix time 0. Rules that have much traffic are compiled a second time,
/// on a thread that lasts only as long as that takes.
///
/// ```
/// let rules = jackfield::Rules::parse("rules.edn", r#"(on "t.*" (publish! "f" (* 2 payload-float)))"#)?;
/// let mut seen = Vec::new();
/// let mut pipeline = jackfield::Pipeline::native(&rules, |_: &[u8], payload: &[u8]| seen.push(payload.to_vec()))?;
/// pipeline.feed(b"t.1", b"21")?;
/// drop(pipeline);
/// assert_eq!(seen, [b"42"]);
/// # Ok::<(), jackfield::Error>(())
/// ```
pub struct Pipeline<S: Sink> {
    engine: Standalone<UsersSink<S>>,
}

impl<S: Sink> Pipeline<S> {
    /// Compiles the rules to machine code.
    pub fn native(rules: &Rules, sink: S) -> Result<Self, Error> {
        Self::new(rules, EngineChoice::Jit, sink)
    }

    /// Runs the rules on the interpreter, which needs no executable memory.
    pub fn interpreted(rules: &Rules, sink: S) -> Result<Self, Error> {
        Self::new(rules, EngineChoice::Interp, sink)
    }

    fn new(rules: &Rules, choice: EngineChoice, sink: S) -> Result<Self, Error> {
        let compiled = CompiledRules::new(rules.0.rules.clone(), choice).map_err(Error::new)?;
        Ok(Self { engine: Standalone::new(&compiled, UsersSink(sink), Now::default()) })
    }

    /// Runs the rules that match `subject`. Fails only if it has an empty token.
    pub fn feed(&mut self, subject: &[u8], payload: &[u8]) -> Result<(), Error> {
        self.engine
            .publish(Message::plain(subject, payload))
            .then_some(())
            .ok_or_else(|| Error::empty_token(subject))
    }

    /// As [`Self::feed`] for each subject and payload in turn, up to the first that fails. It costs less for each, since
    /// the rules loop over many messages at once.
    pub fn feed_all<'m>(
        &mut self,
        messages: impl IntoIterator<Item = (&'m [u8], &'m [u8])>,
    ) -> Result<(), Error> {
        let mut messages =
            messages.into_iter().map(|(subject, payload)| Message::plain(subject, payload)).fuse();
        let mut batch = ArrayVec::<_, BATCH_MESSAGES>::new();
        loop {
            batch.extend(messages.by_ref().take(batch.remaining_capacity()));
            let Some(first) = batch.first() else { return Ok(()) };
            match self.engine.publish_some(&Source::CLIENT, &batch) {
                0 => return Err(Error::empty_token(first.subject)),
                taken => drop(batch.drain(..taken)),
            }
        }
    }

    /// Moves the clock to `unix_ms`, which is not earlier than before, and fires the timers due by then.
    pub fn advance_to(&mut self, unix_ms: u64) {
        self.engine.advance(Now::at(unix_ms.min(1 << 60) as i64));
    }

    /// When `advance_to` next needs calling, if a timer is waiting.
    pub fn next_deadline(&self) -> Option<u64> {
        self.engine.next_deadline().map(|unix_ms| unix_ms as u64)
    }

    pub fn sink_mut(&mut self) -> &mut S {
        &mut self.engine.sink.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_messages_run_in_order_up_to_a_subject_with_an_empty_token() {
        let rules = Rules::parse("rules.edn", r#"(on "in" (publish! "out" payload))"#).unwrap();
        let payloads = Vec::from_iter((0..3 * BATCH_MESSAGES).map(|number| number.to_string().into_bytes()));
        let refused = 2 * BATCH_MESSAGES + 5;
        for start in [Pipeline::native, Pipeline::interpreted] as [fn(&Rules, Kept) -> _; 2] {
            let mut pipeline = start(&rules, Kept::default()).unwrap();
            pipeline.feed_all(payloads.iter().map(|payload| (&b"in"[..], &payload[..]))).unwrap();
            assert_eq!(std::mem::take(&mut pipeline.sink_mut().0), payloads);

            let subject = |number| if number == refused { &b"in..x"[..] } else { b"in" };
            let messages =
                payloads.iter().enumerate().map(|(number, payload)| (subject(number), &payload[..]));
            let error = pipeline.feed_all(messages).unwrap_err();
            assert_eq!(error.to_string(), "the subject \"in..x\" has an empty token");
            assert_eq!(pipeline.sink_mut().0, payloads[..refused]);
        }
    }

    #[derive(Default)]
    struct Kept(Vec<Vec<u8>>);

    impl Sink for Kept {
        fn emit(&mut self, _: &[u8], payload: &[u8]) {
            self.0.push(payload.to_vec());
        }
    }
}
