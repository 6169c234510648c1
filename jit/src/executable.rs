//! Compiled functions behind one safe call, whichever back end runs them.

use std::fmt;
use std::ops::Range;

use jackfield_runtime_abi::{BatchContext, Context, Fault, Progress, Series};

use crate::interpreter::Bytecode;
use crate::ir::{Pipeline, Site, Verified};
use crate::native::{self, NativeFunction};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Backend {
    #[default]
    Native,
    Interpreter,
}

/// Cranelift could not make native code, as on a host that forbids executable memory.
#[derive(Debug)]
pub struct CompileError(pub(crate) String);

impl fmt::Display for CompileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for CompileError {}

/// Why a run stopped early, and at which call.
#[derive(Debug)]
pub struct Failure {
    pub fault: Fault,
    pub site: Site,
}

#[derive(Clone)]
enum Code {
    Native(NativeFunction),
    Interpreted(Bytecode),
}

/// A function that can run. Clone it for each thread: clones share the code, and the last frees it.
#[derive(Clone)]
pub struct Executable {
    code: Code,
    state_words: usize,
    /// The same for native code, and otherwise more than any block has. So one test finds that native code may run.
    native_words: usize,
}

/// Compiles the functions together, and gives them back in the same order.
pub fn compile(functions: &[&Verified], backend: Backend) -> Result<Vec<Executable>, CompileError> {
    let code: Vec<Code> = match backend {
        Backend::Native => native::compile(functions)?.into_iter().map(Code::Native).collect(),
        Backend::Interpreter => {
            functions.iter().map(|function| Code::Interpreted(Bytecode::new(function))).collect()
        }
    };
    let with_bounds = |(code, function): (Code, &&Verified)| {
        let state_words = function.state_words();
        let native_words = if let Code::Native(_) = code { state_words } else { usize::MAX };
        Executable { code, state_words, native_words }
    };
    Ok(code.into_iter().zip(functions).map(with_bounds).collect())
}

impl Executable {
    /// Values in the context may borrow the function's constants, hence the lifetime.
    #[inline]
    pub fn run<'m>(&'m self, cx: &mut Context<'m>) -> Result<(), Failure> {
        let words = cx.words().len();
        // SAFETY: a function runs only if the state block has all the words that it touches. No block is as long
        // as the `native_words` of interpreted code.
        let stopped_at = unsafe {
            match (words >= self.native_words, &self.code) {
                (true, Code::Native(function)) => function.run(cx),
                (true, Code::Interpreted(_)) => std::hint::unreachable_unchecked(),
                (false, Code::Interpreted(bytecode)) if words >= self.state_words => bytecode.run(cx),
                (false, _) => return Err(block_too_small()),
            }
        };
        if cx.has_failed() { take_failure(cx, stopped_at) } else { Ok(()) }
    }

    /// Where its machine code is, if it has any.
    pub fn addresses(&self) -> Option<Range<usize>> {
        if let Code::Native(function) = &self.code { Some(function.addresses()) } else { None }
    }
}

/// A [`Pipeline`] that can run.
#[derive(Clone)]
pub struct PipelineCode(Executable);

impl PipelineCode {
    pub fn new(Pipeline(function): &Pipeline, backend: Backend) -> Result<Self, CompileError> {
        Ok(Self(compile(&[function], backend)?.remove(0)))
    }

    #[inline]
    pub fn run<'s>(
        &'s self,
        context: &'s mut BatchContext<'_>,
        series: Series<'s>,
    ) -> (Result<(), Failure>, Progress) {
        // SAFETY: each stage takes a block with all its words before it touches state. Each assigns a
        // variable before it reads it, so none carries a value to the next message.
        unsafe {
            context.run_series(series, |cx| {
                let stopped_at = match &self.0.code {
                    Code::Native(function) => function.run(cx),
                    Code::Interpreted(bytecode) => bytecode.run(cx),
                };
                if cx.has_failed() { take_failure(cx, stopped_at) } else { Ok(()) }
            })
        }
    }

    pub fn addresses(&self) -> Option<Range<usize>> {
        self.0.addresses()
    }
}

// These two are out of line, since `run` is inlined wherever a rule is run.

#[cold]
#[inline(never)]
fn block_too_small() -> Failure {
    Failure { fault: Fault::of_small_block(), site: Site::default() }
}

#[cold]
#[inline(never)]
fn take_failure(cx: &mut Context<'_>, site: Site) -> Result<(), Failure> {
    cx.take_fault().map_or(Ok(()), |fault| Err(Failure { fault, site }))
}
