//! Bounds on the work of regular expressions, for both languages.
//!
//! At worst one search takes time in proportion to its text times its pattern. A search for every match
//! may read on to the end of the text for each, so only a clock can bound that.

use std::fmt::Display;
use std::time::Duration;

use jackfield_limits::{MAX_PAYLOAD_BYTES, REPLACING_BUDGETS, SEARCH_STEPS};
use regex_syntax::hir::{Hir, HirKind};

use crate::{Context, Fault, Status, Stopwatch};

/// How many places a search may be at in a pattern, which is about its length with repetitions written out.
#[derive(Clone, Copy)]
pub struct PatternSize(usize);

impl PatternSize {
    pub fn of(pattern: &Hir) -> Self {
        let size = |part| Self::of(part).0;
        Self(match pattern.kind() {
            HirKind::Empty | HirKind::Class(_) | HirKind::Look(_) => 1,
            HirKind::Literal(literal) => literal.0.len(),
            HirKind::Capture(group) => size(&group.sub).saturating_add(2),
            HirKind::Repetition(each) => {
                size(&each.sub).saturating_add(1).saturating_mul(each.max.unwrap_or(each.min).max(1) as usize)
            }
            HirKind::Concat(parts) | HirKind::Alternation(parts) => {
                parts.iter().map(size).fold(1, usize::saturating_add)
            }
        })
    }

    /// Charges for a search of `length` bytes, or refuses one that might take too long.
    #[inline]
    pub fn admit(self, cx: &mut Context<'_>, pattern: &dyn Display, length: usize) -> Result<(), Fault> {
        // Only a large pattern is likely to be too much for the lazy DFA, which takes a step a byte.
        const PLACES_FOR_A_STEP: usize = 64;
        if length.min(MAX_PAYLOAD_BYTES).saturating_mul(self.0) > SEARCH_STEPS {
            return Err(self.refusal(pattern, length));
        }
        cx.charge(length * self.0.div_ceil(PLACES_FOR_A_STEP));
        Ok(())
    }

    #[cold]
    fn refusal(self, pattern: &dyn Display, length: usize) -> Fault {
        let most = SEARCH_STEPS / self.0;
        let why = format_args!(
            "the {pattern} is so large that it may search only {most} bytes, not {length}; simplify it"
        );
        Fault::new(Status::Limit, why)
    }
}

/// Times one search for every match. Its steps cannot be counted, so it reads the clock on every engine.
pub struct SearchTimer {
    /// Matches between two checks of the clock.
    stride: usize,
    matches: usize,
    /// From the first check, with the nanoseconds that the run's earlier searches took.
    stopwatch: Option<(Stopwatch, u64)>,
    budgets: u32,
}

impl SearchTimer {
    pub fn new(size: PatternSize, length: usize) -> Self {
        const UNTIMED_STEPS: usize = 16 << 20;
        let stride = (UNTIMED_STEPS / length.saturating_mul(size.0).max(1)).clamp(1, 16);
        let budgets = REPLACING_BUDGETS * length.div_ceil(MAX_PAYLOAD_BYTES).max(1) as u32;
        Self { stride, matches: 0, stopwatch: None, budgets }
    }

    /// Fails once the searches of this run have together taken too long.
    #[inline]
    pub fn note_match(&mut self, cx: &mut Context<'_>, pattern: &dyn Display) -> Result<(), Fault> {
        self.matches += 1;
        if self.matches < self.stride { Ok(()) } else { self.check_clock(cx, pattern) }
    }

    fn check_clock(&mut self, cx: &mut Context<'_>, pattern: &dyn Display) -> Result<(), Fault> {
        // First, since it starts the count afresh for another rule of the same function.
        let allowed = cx.host().budget().time * self.budgets;
        let (stopwatch, earlier) =
            self.stopwatch.get_or_insert_with(|| (Stopwatch::start(), cx.search_nanos));
        // Enough that a slow search is noticed by whoever counts steps.
        cx.charge(1 << 10);
        (self.matches, cx.search_nanos) = (0, *earlier + stopwatch.elapsed().as_nanos() as u64);
        if Duration::from_nanos(cx.search_nanos) < allowed {
            return Ok(());
        }
        Err(Fault::new(Status::Limit, format_args!("finding every match of the {pattern} took too long")))
    }
}

/// What is wrong with a regular expression, in one line.
pub fn syntax_problem(error: &regex_syntax::Error) -> String {
    match error {
        regex_syntax::Error::Parse(error) => error.kind().to_string(),
        regex_syntax::Error::Translate(error) => error.kind().to_string(),
        other => other.to_string(),
    }
}
