//! The Cranelift back end: a module of native code, and the handles that keep it alive.

mod locations;
mod primitives;
mod translate;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::FunctionBuilderContext;
use cranelift_jit::{ArenaMemoryProvider, JITBuilder, JITModule};
use cranelift_module::{FuncId, Linkage, Module};
use jackfield_limits::FULLY_OPTIMISED_SIZE;
use jackfield_runtime_abi::{Context, abi};
use region::Protection;

use crate::CompileError;
use crate::ir::{Constant, Site, Verified};

/// Returns the site of the call that failed, if one did.
type Entry = unsafe extern "C" fn(&mut Context<'_>) -> u32;

/// Executable pages, with the constants whose addresses are in them.
struct Pages {
    module: Option<JITModule>,
    constants: Vec<Constant>,
}

// SAFETY: once shared, the module is touched only by `drop`, which has it exclusively.
unsafe impl Sync for Pages {}

impl Drop for Pages {
    fn drop(&mut self) {
        if let Some(module) = self.module.take() {
            // SAFETY: every `NativeFunction` holds its pages, so none is left to run them.
            unsafe { module.free_memory() }
        }
    }
}

#[derive(Clone)]
pub(crate) struct NativeFunction {
    entry: Entry,
    bytes: usize,
    _pages: Arc<Pages>,
}

impl NativeFunction {
    pub fn addresses(&self) -> Range<usize> {
        self.entry as usize..self.entry as usize + self.bytes
    }

    /// # Safety
    /// The context's state block must have all the words that the function touches.
    #[inline]
    pub unsafe fn run<'m>(&'m self, cx: &mut Context<'m>) -> Site {
        // SAFETY: `entry` was compiled from verified IR with this signature, `_pages` keeps it and
        // its constants in place for `'m`, and the caller vouches for the state block.
        Site(unsafe { (self.entry)(cx) })
    }
}

fn failed(error: impl std::fmt::Display) -> CompileError {
    CompileError(error.to_string())
}

/// How hard Cranelift works on a function.
#[derive(Clone, Copy, PartialEq)]
enum Effort {
    Full,
    /// Its better register allocator takes time and memory that can grow with the square of a function's size.
    Linear,
}

impl Effort {
    fn for_function(function: &Verified) -> Self {
        // This crate's tests make small functions, and some of them must count as large.
        let most = if cfg!(test) { 60 } else { FULLY_OPTIMISED_SIZE };
        if function.size() > most { Self::Linear } else { Self::Full }
    }
}

fn host_isa(effort: Effort) -> Result<OwnedTargetIsa, CompileError> {
    let mut flags = settings::builder();
    for (name, value) in [
        ("opt_level", if effort == Effort::Full { "speed" } else { "none" }),
        ("regalloc_algorithm", if effort == Effort::Full { "backtracking" } else { "single_pass" }),
        // The IR has been verified already, and this would take a third of the time.
        ("enable_verifier", if cfg!(debug_assertions) { "true" } else { "false" }),
        ("is_pic", "false"),
        ("use_colocated_libcalls", "false"),
        ("unwind_info", "false"),
        // A large frame must touch the guard page instead of stepping over it.
        ("enable_probestack", "true"),
        ("probestack_strategy", "inline"),
    ] {
        flags.set(name, value).map_err(failed)?;
    }
    cranelift_native::builder().map_err(failed)?.finish(settings::Flags::new(flags)).map_err(failed)
}

/// Cranelift panics where the host refuses it that, as systemd's `MemoryDenyWriteExecute` does.
fn require_executable_memory() -> Result<(), CompileError> {
    let page = region::alloc(1, Protection::READ_WRITE).map_err(failed)?;
    // SAFETY: the page is this function's own, and nothing reads or writes it.
    unsafe { region::protect(page.as_ptr::<u8>(), page.len(), Protection::READ_EXECUTE) }
        .map_err(|error| failed(format_args!("this process may not make memory executable ({error})")))
}

/// A module being filled.
struct Compiler {
    pages: Pages,
    /// By the runtime function's address.
    imports: HashMap<*const u8, (FuncId, &'static abi::Function)>,
    context: cranelift_codegen::Context,
    builder_context: FunctionBuilderContext,
}

impl Compiler {
    fn new(functions: &[&Verified], effort: Effort) -> Result<Self, CompileError> {
        // One reservation keeps all of the module within reach of a 32-bit displacement. Only the
        // pages that are written cost memory, so the estimate can be generous.
        let size = |function: &&Verified| 4096 + 1024 * function.size();
        // Pipelines are many, and rules still run if one does not fit.
        let is_pipeline = functions.iter().all(|function| function.is_pipeline);
        let spare = if is_pipeline { 4 * region::page::size() } else { 1 << 20 };
        let reserved = (functions.iter().map(size).sum::<usize>() + spare).min(1 << 30);
        let mut builder = JITBuilder::with_isa(host_isa(effort)?, cranelift_module::default_libcall_names());
        builder.memory_provider(Box::new(ArenaMemoryProvider::new_with_size(reserved).map_err(failed)?));

        let callees: HashMap<_, _> = functions
            .iter()
            .flat_map(|function| function.calls())
            .map(|callee| (callee.address(), callee))
            .collect();
        let symbol = |address: *const u8| format!("{address:p}");
        builder.symbols(callees.keys().map(|&address| (symbol(address), address)));
        let mut module = JITModule::new(builder);
        let mut imports = HashMap::new();
        for (address, callee) in callees {
            let signature = translate::signature_of(callee, module.make_signature());
            let id =
                module.declare_function(&symbol(address), Linkage::Import, &signature).map_err(failed)?;
            imports.insert(address, (id, callee));
        }
        let context = module.make_context();
        let pages = Pages { module: Some(module), constants: Vec::new() };
        Ok(Self { pages, imports, context, builder_context: FunctionBuilderContext::new() })
    }

    /// Gives the size of its code too, and leaves that and its Cranelift IR in `self.context`.
    fn define(&mut self, function: &Verified, disassemble: bool) -> Result<(FuncId, usize), CompileError> {
        let module = self.pages.module.as_mut().expect("present until dropped");
        self.pages
            .constants
            .extend(function.variables.iter().filter_map(|variable| variable.constant.clone()));
        module.clear_context(&mut self.context);
        self.context.set_disasm(disassemble);
        let import = |callee: &abi::Function| self.imports[&callee.address()].0;
        translate::translate(function, module, &import, &mut self.context.func, &mut self.builder_context);
        // Under `perf record`, Cranelift writes a map of its own, with these names.
        let (name, signature) = (&function.name, &self.context.func.signature);
        let id = match module.get_name(name) {
            None => module.declare_function(name, Linkage::Local, signature),
            Some(_) => module.declare_anonymous_function(signature),
        };
        let id = id.map_err(failed)?;
        module.define_function(id, &mut self.context).map_err(|error| failed(format_args!("{error:?}")))?;
        Ok((id, self.context.compiled_code().expect("just defined").code_buffer().len()))
    }
}

pub(crate) fn compile(functions: &[&Verified]) -> Result<Vec<NativeFunction>, CompileError> {
    let efforts: Vec<_> = functions.iter().map(|function| Effort::for_function(function)).collect();
    let [full, linear] = [Effort::Full, Effort::Linear].map(|effort| {
        let chosen = functions.iter().zip(&efforts).filter(|&(_, &each)| each == effort);
        compile_module(&chosen.map(|(&function, _)| function).collect::<Vec<_>>(), effort)
    });
    let (mut full, mut linear) = (full?.into_iter(), linear?.into_iter());
    Ok(efforts
        .into_iter()
        .filter_map(|effort| if effort == Effort::Full { full.next() } else { linear.next() })
        .collect())
}

fn compile_module(functions: &[&Verified], effort: Effort) -> Result<Vec<NativeFunction>, CompileError> {
    if functions.is_empty() {
        return Ok(Vec::new());
    }
    require_executable_memory()?;
    let mut compiler = Compiler::new(functions, effort)?;
    let ids =
        functions.iter().map(|function| compiler.define(function, false)).collect::<Result<Vec<_>, _>>()?;
    let mut pages = compiler.pages;
    let module = pages.module.as_mut().expect("present until dropped");
    module.finalize_definitions().map_err(failed)?;
    let addresses: Vec<_> =
        ids.into_iter().map(|(id, bytes)| (module.get_finalized_function(id), bytes)).collect();
    let pages = Arc::new(pages);
    let handle = |(address, bytes)| NativeFunction {
        // SAFETY: `translate` gives every function the signature of `Entry`.
        entry: unsafe { std::mem::transmute::<*const u8, Entry>(address) },
        bytes,
        _pages: Arc::clone(&pages),
    };
    Ok(addresses.into_iter().map(handle).collect())
}

/// What Cranelift made of a function.
pub struct Listing {
    /// Cranelift's IR, after its own optimisations.
    pub cranelift: String,
    /// The machine instructions, with their registers.
    pub assembly: String,
    pub code_bytes: usize,
}

pub fn listing(function: &Verified) -> Result<Listing, CompileError> {
    let mut compiler = Compiler::new(&[function], Effort::for_function(function))?;
    let (_, code_bytes) = compiler.define(function, true)?;
    let func = &compiler.context.func;
    let code = compiler.context.compiled_code().expect("just defined");
    let (mut cranelift, mut assembly) = (func.display().to_string(), code.vcode.clone().unwrap_or_default());
    // Cranelift knows imports by number. Going backwards keeps `userextname1` out of `userextname12`.
    for (reference, name) in func.params.user_named_funcs().iter().rev() {
        if let Some((_, callee)) = compiler.imports.values().find(|(id, _)| id.as_u32() == name.index) {
            cranelift = cranelift.replace(&format!("= {name} "), &format!("= {} ", callee.name()));
            assembly = assembly.replace(&reference.to_string(), callee.name());
        }
    }
    Ok(Listing { cranelift, assembly, code_bytes })
}
