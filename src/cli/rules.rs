//! Loading and compiling a rule file, the same way for every command.

use std::path::Path;
use std::sync::Arc;

use super::{Failure, note};
use crate::engine::{CompiledRules, EngineChoice};
use crate::patchbay::{LoadOptions, NativeCode, Patchbay};
use crate::program::RuleSet;
use crate::settings::Partitions;

#[derive(clap::Args, Clone, Copy)]
pub struct EngineArgs {
    /// What runs the code: jit, interp, or both, which compares them
    #[arg(long, value_enum, default_value_t, hide_possible_values = true)]
    pub engine: EngineChoice,
}

#[derive(clap::Args, Clone, Default)]
pub struct LoadArgs {
    /// Let `extern` and `native!` load libraries, whose code is trusted completely
    #[arg(long)]
    allow_native: bool,

    /// This node's numbers for `{partition}` in an import or a rule's filter, such as 0,3 or 8-15
    #[arg(long, value_name = "LIST")]
    pub partitions: Option<Partitions>,
}

impl LoadArgs {
    pub fn options(&self) -> LoadOptions {
        LoadOptions {
            native_code: if self.allow_native { NativeCode::Allowed } else { NativeCode::Refused },
            partitions: self.partitions.iter().flat_map(|numbers| numbers.0.clone()).collect(),
        }
    }
}

/// Loads a rule file, and shows its warnings or errors.
pub fn load(path: &Path, load_args: &LoadArgs) -> Result<Patchbay, Failure> {
    let patchbay = Patchbay::load(path, load_args.options())?;
    show_warnings(&patchbay.warnings);
    Ok(patchbay)
}

pub fn show_warnings(warnings: &str) {
    if !warnings.is_empty() {
        note(warnings.trim_end());
    }
}

pub fn compile(rules: &Arc<RuleSet>, engine: EngineChoice) -> Result<CompiledRules, Failure> {
    Ok(CompiledRules::new(Arc::clone(rules), engine)?)
}

/// `1 rule`, `2 rules`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
