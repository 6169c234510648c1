//! `try`, `catch`, `finally` and `throw`.
//!
//! Raising only marks the record. Within a `try`, each statement compares the record's count of
//! exceptions with the count at the start, before it writes. Outside one, nothing is checked.

use jackfield_jit::ir::{Primitive, Var};
use jackfield_runtime_abi::exception::{Category, Kind};
use jackfield_runtime_abi::{Field as ContextField, Tag, abi};
use jackfield_smeltr_library::record::{self, mask_of};
use jackfield_smeltr_library::types::Type;

use super::flow::{Edge, Enclosure, Jump};
use super::statements::Ending;
use crate::diagnostics::{Diagnostic, Span};
use crate::smeltr::compile::Compiler;
use crate::smeltr::compile::model::value::{Object, Openness, Val};
use crate::smeltr::syntax::{Block, Catch, Name};

fn catchable() -> impl Iterator<Item = Kind> {
    Kind::ALL
        .iter()
        .copied()
        .filter(|kind| !matches!(kind.category(), Category::Encoding | Category::Delivery))
}

impl<'a> Compiler<'a> {
    /// The count of exceptions at the start of the innermost `try`, `catch` or `finally`.
    fn guard(&self) -> Option<Var> {
        self.frames.iter().rev().find_map(|frame| {
            if let Enclosure::Guard(mark) | Enclosure::Call(mark) = frame.enclosure {
                Some(mark)
            } else {
                None
            }
        })
    }

    pub fn note_possible_exception(&mut self) {
        self.env.may_have_raised = self.guard().is_some();
    }

    /// Calls a library function whose job is to raise.
    pub fn raise(&mut self, function: &'static abi::Function, arguments: &[Var]) {
        self.ir.perform(function, arguments);
        self.place_exceptions();
    }

    /// A number for `span`, if the code is to note where its exceptions are raised.
    pub fn site(&mut self, span: Span) -> Option<Var> {
        let number = self.state.surroundings.first_site? + self.sites.len();
        self.sites.push(span);
        Some(self.ir.int(number as i64))
    }

    /// Notes that whatever has just been raised came of the current statement.
    pub fn place_exceptions(&mut self) {
        if let Some(site) = self.site(self.statement) {
            self.ir.perform(&record::PLACE_LATEST, &[site]);
        }
    }

    pub fn has_raised_since(&mut self, mark: Var) -> Var {
        let raised = self.ir.get(ContextField::Raised);
        self.ir.binary(Primitive::IntNe, raised, mark)
    }

    /// Within a `try`, leaves it if there is a new exception.
    pub fn stop_if_raised(&mut self) {
        if let (true, Some(mark)) = (std::mem::take(&mut self.env.may_have_raised), self.guard()) {
            let has_raised = self.has_raised_since(mark);
            let edge = self.split_if(has_raised);
            self.send(Jump::Raise, edge);
        }
    }

    /// Lowers a call. A failing statement is evaluated whole, so what it has raised so far must not stop the callee.
    pub fn apart_from_caller(&mut self, call: impl FnOnce(&mut Self) -> Val<'a>) -> Val<'a> {
        if !std::mem::take(&mut self.env.may_have_raised) {
            return call(self);
        }
        let mark = self.ir.get(ContextField::Raised);
        let (result, _) = self.within(Enclosure::Call(mark), call);
        self.note_possible_exception();
        result
    }

    /// Lowers `inner` so that an exception ends it. Gives the count at its start, and the paths that ended so.
    fn guarded(&mut self, inner: impl FnOnce(&mut Self)) -> (Var, Vec<Edge<'a>>) {
        let mark = self.ir.get(ContextField::Raised);
        let ((), mut frame) = self.within(Enclosure::Guard(mark), inner);
        (mark, frame.take(Jump::Raise))
    }

    pub fn try_statement(&mut self, body: &'a Block, catches: &'a [Catch], finally: Option<&'a Block>) {
        let Some(finally) = finally else {
            self.try_and_catch(body, catches);
            return self.note_possible_exception();
        };
        let ((), mut frame) = self.within(Enclosure::BeforeFinally, |this| this.try_and_catch(body, catches));
        let after = self.leave(Val::Null);
        for jump in [Jump::Break, Jump::Continue, Jump::Return] {
            let edges = frame.take(jump);
            if !edges.is_empty() {
                let value = self.merge(edges);
                self.finally(finally);
                self.stop_if_raised();
                self.jump(jump, value);
            }
        }
        self.resume(after);
        self.finally(finally);
    }

    fn finally(&mut self, block: &'a Block) {
        let (_, ended) = self.guarded(|this| this.block(block, Ending::Nothing));
        self.merge_with(ended, Val::Null);
        self.note_possible_exception();
    }

    fn try_and_catch(&mut self, body: &'a Block, catches: &'a [Catch]) {
        let (mark, mut raised) = self.guarded(|this| this.block(body, Ending::Nothing));
        // A catch sees every field that the body binds, as null if the body did not get that far.
        raised.push(self.detached_edge());
        let completed = self.leave(Val::Null);
        self.merge(raised);
        let masks = self.masks(catches);
        let all = self.ir.int(masks.iter().fold(0, |all, mask| all | mask));
        let taken = self.ir.call(&record::TAKE_EXCEPTIONS, &[mark, all]);
        for (catch, mask) in catches.iter().zip(masks) {
            let mask = self.ir.int(mask);
            let taken = self.call(&record::SELECT_EXCEPTIONS, &[taken, mask]);
            let has_none = self.ir.has_tag(Tag::Null, taken);
            let skipped = self.split_if(has_none);
            let (_, ended) = self.guarded(|this| this.scoped(|this| this.catch(catch, taken)));
            self.merge_with([skipped].into_iter().chain(ended).collect(), Val::Null);
        }
        self.merge_with(vec![completed], Val::Null);
    }

    fn catch(&mut self, catch: &'a Catch, taken: Var) {
        let fields =
            [("kind", &record::CAUGHT_KIND), ("message", &record::CAUGHT_MESSAGE)].map(|(name, function)| {
                let text = self.call(function, &[taken]);
                self.new_field(name, self.scalar(Type::Str, text))
            });
        let slot = self.bind_local(
            &catch.name,
            Object { fields: fields.into_iter().collect(), rest: self.null, openness: Openness::Closed }
                .into(),
        );
        self.within(Enclosure::Catch { slot, taken }, |this| this.block(&catch.body, Ending::Nothing));
    }

    /// The kinds that each catch takes.
    fn masks(&mut self, catches: &[Catch]) -> Vec<i64> {
        let mut named = 0;
        let mask = |catch: &Catch| {
            let before = named;
            if catch.kinds.is_empty() {
                return mask_of(catchable()) & !before;
            }
            for name in &catch.kinds {
                let error =
                    |message: &str| Diagnostic::error(name.span, format!("`{}` {message}", name.text));
                let problem = match Kind::named(&name.text) {
                    None => error("is no kind of exception")
                        .suggest_or_list(&name.text, &catchable().map(Kind::name).collect::<Vec<_>>()),
                    Some(kind) if !catchable().any(|each| each == kind) => error("cannot be caught")
                        .help("encoding and delivery exceptions are answered by the `exceptions` option"),
                    Some(kind) if named & mask_of([kind]) != 0 => error("is caught twice").help("remove one"),
                    Some(kind) => {
                        named |= mask_of([kind]);
                        continue;
                    }
                };
                self.refuse(problem);
            }
            named & !before
        };
        catches.iter().map(mask).collect()
    }

    pub fn throw(&mut self, name: &Name) {
        let (local, mut is_in_loop) = (self.local(&name.text), false);
        let taken = self.enclosures().find_map(|enclosure| {
            is_in_loop |= enclosure == Enclosure::Loop;
            if let Enclosure::Catch { slot, taken } = enclosure
                && Some(slot) == local
            {
                Some(taken)
            } else {
                None
            }
        });
        let problem = match taken {
            None => Diagnostic::error(name.span, "only a caught exception can be thrown")
                .help("inside `catch (e) { ... }`, write `throw e;`"),
            Some(_) if is_in_loop => {
                Diagnostic::error(name.span, "an exception cannot be thrown from a loop within its catch")
                    .help("leave the loop with `break`, and throw after it")
            }
            Some(taken) => {
                self.ir.perform(&record::RESTORE_EXCEPTIONS, &[taken]);
                return self.jump(Jump::Raise, Val::Null);
            }
        };
        self.refuse(problem);
    }
}
