//! A shortcut for a pattern's captures: it compares literals and skips runs of a class, in order.
//!
//! Where a run's end is unambiguous the scan goes straight on. Elsewhere it tries the choices in the
//! order that a regular expression prefers them, so what it finds is what the `regex` engines would.
//! It has fuel in step with the text. When that runs out, or it is unsure, it gives no answer.

use regex_automata::util::look::{Look, LookMatcher};
use regex_automata::util::primitives::NonMaxUsize;
use regex_syntax::hir::{self, Class, Hir, HirKind, Repetition};

use super::Slots;
use crate::parse::scan::find_any;

const MOST_STEPS: usize = 8192;
/// Choices that may be open at once. Each is a frame on the stack.
const MOST_CHOICES: usize = 200;
const FUEL_PER_BYTE: usize = 8;
const FUEL_TO_START: usize = 512;

pub struct Scanner {
    steps: Vec<Step>,
    is_anchored: bool,
}

enum Step {
    Byte(u8),
    Literal(Box<[u8]>),
    Run(Box<Run>),
    Look(Look),
    /// Notes the position in a slot, on a step that every match takes.
    Save(usize),
    /// The same on a step that a match may avoid, so that failing has to undo it.
    SaveIfMatched(usize),
    /// Goes on at the first step, and failing that at the second.
    Choose(usize, usize),
    Jump(usize),
}

/// Characters of one class.
struct Run {
    has: [bool; 256],
    /// False if `has` leaves out characters beyond ASCII that the run may take.
    is_exact: bool,
    /// The bytes that are not in the class, if there are at most two.
    stops: Option<[u8; 2]>,
    least: usize,
    most: usize,
    is_greedy: bool,
    /// The byte that must come after it, if that is known.
    follower: Option<u8>,
    /// Whether only its longest extent can lead to a match.
    is_unambiguous: bool,
}

impl Run {
    fn new(class: &Class, least: usize, most: usize, is_greedy: bool) -> Self {
        let ranges: Vec<(u32, u32)> = match class {
            Class::Unicode(class) => {
                class.iter().map(|each| (each.start().into(), each.end().into())).collect()
            }
            Class::Bytes(class) => {
                class.iter().map(|each| (each.start().into(), each.end().into())).collect()
            }
        };
        let holds = |code| ranges.iter().any(|&(start, end)| (start..=end).contains(&code));
        let (last_start, last_end) = ranges.last().copied().unwrap_or_default();
        // Bytes stand in for characters only where nothing counts them.
        let takes_all_wide =
            last_start <= 0x80 && last_end == u32::from(char::MAX) && least <= 1 && most == usize::MAX;
        let has = std::array::from_fn(|byte| if byte < 0x80 { holds(byte as u32) } else { takes_all_wide });
        let stops = match (0..=u8::MAX).filter(|&byte| !has[usize::from(byte)]).collect::<Vec<_>>()[..] {
            [] => Some([0xff; 2]),
            [only] => Some([only; 2]),
            [first, second] => Some([first, second]),
            _ => None,
        };
        let is_exact = takes_all_wide || last_end < 0x80;
        Self { has, is_exact, stops, least, most, is_greedy, follower: None, is_unambiguous: least == most }
    }

    /// Where it ends if it takes all that it can.
    #[inline]
    fn longest(&self, bytes: &[u8], start: usize) -> Option<usize> {
        if let Some(stops) = self.stops {
            return Some(find_any(bytes, start, stops));
        }
        let (mut end, limit) = (start, start.saturating_add(self.most));
        while end < limit && self.takes(bytes, end)? {
            end += 1;
        }
        Some(end)
    }

    #[inline]
    fn takes(&self, bytes: &[u8], at: usize) -> Option<bool> {
        match bytes.get(at) {
            Some(&byte) if self.has[usize::from(byte)] => Some(true),
            Some(0x80..) if !self.is_exact => None,
            _ => Some(false),
        }
    }

    #[inline]
    fn may_end_at(&self, text: &str, end: usize) -> bool {
        match self.follower {
            Some(byte) => text.as_bytes().get(end) == Some(&byte),
            None => text.is_char_boundary(end),
        }
    }
}

impl Scanner {
    /// None if the pattern is too large, or repeats something that may be empty.
    pub fn new(pattern: &Hir) -> Option<Self> {
        let is_anchored = pattern.properties().look_set_prefix().contains(hir::Look::Start);
        let mut scanner = Self { steps: Vec::new(), is_anchored };
        scanner.compile(pattern, true)?;
        for index in 0..scanner.steps.len() {
            let (before, after) = scanner.steps.split_at_mut(index + 1);
            let Step::Run(run) = &mut before[index] else { continue };
            let next = after.iter().find(|step| !matches!(step, Step::Save(_) | Step::SaveIfMatched(_)));
            run.follower = match next {
                Some(Step::Byte(byte)) => Some(*byte),
                Some(Step::Literal(literal)) => literal.first().copied(),
                _ => None,
            };
            run.is_unambiguous |= matches!(next, Some(Step::Look(Look::End)))
                || run.follower.is_some_and(|byte| byte.is_ascii() && !run.has[usize::from(byte)]);
        }
        Some(scanner)
    }

    /// Appends the steps of a part of the pattern. `is_certain` says that every match takes it once.
    fn compile(&mut self, part: &Hir, is_certain: bool) -> Option<()> {
        match part.kind() {
            HirKind::Empty => {}
            HirKind::Literal(hir::Literal(bytes)) => self.steps.push(match **bytes {
                [byte] => Step::Byte(byte),
                _ => Step::Literal(bytes.clone()),
            }),
            HirKind::Class(class) => self.steps.push(Step::Run(Box::new(Run::new(class, 1, 1, true)))),
            HirKind::Look(look) => self.steps.push(Step::Look(Look::from_repr(look.as_repr())?)),
            HirKind::Capture(group) => {
                let save = if is_certain { Step::Save } else { Step::SaveIfMatched };
                self.steps.push(save(2 * group.index as usize));
                self.compile(&group.sub, is_certain)?;
                self.steps.push(save(2 * group.index as usize + 1));
            }
            HirKind::Concat(parts) => parts.iter().try_for_each(|part| self.compile(part, is_certain))?,
            HirKind::Alternation(choices) => self.compile_alternation(choices)?,
            HirKind::Repetition(repetition) => self.compile_repetition(repetition)?,
        }
        (self.steps.len() <= MOST_STEPS).then_some(())
    }

    /// Makes room for a step whose target is not known yet.
    fn reserve(&mut self) -> usize {
        self.steps.push(Step::Jump(0));
        self.steps.len() - 1
    }

    fn compile_alternation(&mut self, choices: &[Hir]) -> Option<()> {
        let (last, others) = choices.split_last()?;
        let mut exits = Vec::new();
        for choice in others {
            let fork = self.reserve();
            self.compile(choice, false)?;
            exits.push(self.reserve());
            self.steps[fork] = Step::Choose(fork + 1, self.steps.len());
        }
        self.compile(last, false)?;
        let end = self.steps.len();
        exits.into_iter().for_each(|exit| self.steps[exit] = Step::Jump(end));
        Some(())
    }

    fn compile_repetition(&mut self, Repetition { min, max, greedy, sub }: &Repetition) -> Option<()> {
        if let HirKind::Class(class) = sub.kind() {
            let run = Run::new(class, *min as usize, max.map_or(usize::MAX, |max| max as usize), *greedy);
            self.steps.push(Step::Run(Box::new(run)));
            return Some(());
        }
        if *max != Some(1) && sub.properties().minimum_len()? == 0 {
            return None;
        }
        (0..*min).try_for_each(|_| self.compile(sub, false))?;
        let mut forks = Vec::new();
        for _ in *min..max.unwrap_or(min.saturating_add(1)) {
            forks.push(self.reserve());
            self.compile(sub, false)?;
        }
        if max.is_none() {
            self.steps.push(Step::Jump(*forks.first()?));
        }
        let end = self.steps.len();
        for fork in forks {
            self.steps[fork] =
                if *greedy { Step::Choose(fork + 1, end) } else { Step::Choose(end, fork + 1) };
        }
        Some(())
    }

    /// Whether the pattern is found in `text`, unless that is left to a full search. On a match, `slots`,
    /// which start empty, hold every group but the whole.
    #[inline]
    pub fn search(&self, text: &str, slots: &mut Slots) -> Option<bool> {
        let fuel = FUEL_TO_START + FUEL_PER_BYTE * text.len();
        // Only a match at the very start is tried. If there is one, it is the leftmost.
        let is_match = Scan { steps: &self.steps, text, slots, fuel }.matches(0, 0, 0)?;
        (is_match || self.is_anchored).then_some(is_match)
    }
}

struct Scan<'a> {
    steps: &'a [Step],
    text: &'a str,
    slots: &'a mut Slots,
    fuel: usize,
}

impl Scan<'_> {
    #[inline]
    fn spend(&mut self, fuel: usize) -> Option<()> {
        self.fuel = self.fuel.checked_sub(fuel)?;
        Some(())
    }

    /// Whether the steps from `next` match the text from `at`, with `choices` still open.
    fn matches(&mut self, mut next: usize, mut at: usize, choices: usize) -> Option<bool> {
        if choices > MOST_CHOICES {
            return None;
        }
        let bytes = self.text.as_bytes();
        while let Some(step) = self.steps.get(next) {
            self.spend(1)?;
            next += 1;
            match step {
                Step::Byte(byte) if bytes.get(at) == Some(byte) => at += 1,
                Step::Literal(literal) if starts_with(&bytes[at..], literal) => at += literal.len(),
                Step::Look(look) if LookMatcher::new().matches(*look, bytes, at) => {}
                Step::Byte(_) | Step::Literal(_) | Step::Look(_) => return Some(false),
                Step::Run(run) if run.is_greedy || run.is_unambiguous => {
                    let (shortest, longest) = (at + run.least, run.longest(bytes, at)?);
                    self.spend(longest - at)?;
                    if longest < shortest {
                        return Some(false);
                    }
                    for end in (shortest + 1..if run.is_unambiguous { 0 } else { longest + 1 }).rev() {
                        if run.may_end_at(self.text, end) && self.matches(next, end, choices + 1)? {
                            return Some(true);
                        }
                    }
                    at = if run.is_unambiguous { longest } else { shortest };
                    if !self.text.is_char_boundary(at) {
                        return Some(false);
                    }
                }
                Step::Run(run) => return self.matches_lazily(run, next, at, choices),
                Step::Save(slot) => self.slots[*slot] = NonMaxUsize::new(at),
                Step::SaveIfMatched(slot) => {
                    let earlier = std::mem::replace(&mut self.slots[*slot], NonMaxUsize::new(at));
                    let is_match = self.matches(next, at, choices + 1)?;
                    if !is_match {
                        self.slots[*slot] = earlier;
                    }
                    return Some(is_match);
                }
                Step::Choose(first, second) => {
                    if self.matches(*first, at, choices + 1)? {
                        return Some(true);
                    }
                    next = *second;
                }
                Step::Jump(target) => next = *target,
            }
        }
        Some(true)
    }

    fn matches_lazily(&mut self, run: &Run, next: usize, start: usize, choices: usize) -> Option<bool> {
        let mut end = start;
        loop {
            self.spend(1)?;
            let may_end = end - start >= run.least && run.may_end_at(self.text, end);
            if may_end && self.matches(next, end, choices + 1)? {
                return Some(true);
            }
            if end - start == run.most || !run.takes(self.text.as_bytes(), end)? {
                return Some(false);
            }
            end += 1;
        }
    }
}

/// Literals are short, so a loop beats a call to `memcmp`.
#[inline]
fn starts_with(bytes: &[u8], literal: &[u8]) -> bool {
    bytes.len() >= literal.len() && literal.iter().zip(bytes).all(|(wanted, byte)| wanted == byte)
}
