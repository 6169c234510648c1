//! Loads all that the server runs on, the same way at start-up, for `-t` and at each reload.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use crate::cli::rules::counted;
use crate::diagnostics::{Diagnostic, Rejected, verdict};
use crate::engine::{CompiledRules, EngineChoice};
use crate::patchbay::Patchbay;
use crate::server::Setup;
use crate::settings::{Flags, Settings};

/// Adds each file that it tries to `files`. The error is ready to print.
pub fn load(
    flags: &Flags,
    rules: Option<&Path>,
    engine: EngineChoice,
    files: &mut Vec<PathBuf>,
) -> Result<Setup, String> {
    let mut settings = Settings::load(flags, &|name| std::env::var(name).ok(), files)?;
    let mut warnings = std::mem::take(&mut settings.warnings);
    let Some(path) = rules else {
        return Ok(Setup {
            settings,
            rules: CompiledRules::default(),
            cached: Vec::new(),
            warnings,
            summary: None,
        });
    };
    let patchbay = Patchbay::load(path).map_err(|error| error.to_string())?;
    files.extend_from_slice(patchbay.files());
    refuse_unserved_forms(&patchbay).map_err(|error| error.to_string())?;
    warnings += &patchbay.warnings;
    if let (calls @ 1.., rules) = patchbay.prints() {
        let _ = writeln!(
            warnings,
            "warning: patchbay contains {calls} print! call(s) across {rules} rule(s); they log payloads and slow \
             every message, so take them out of production"
        );
    }
    let rules = CompiledRules::new(patchbay.rules.clone(), engine)
        .map_err(|error| format!("error: {}", crate::cli::no_native_code(&error)))?;
    let summary =
        format!("{} from {} on {engine}", counted(patchbay.rules.rules().len(), "rule"), path.display());
    let cached = patchbay.config.lvc.filter(|_| !flags.no_lvc).map(|lvc| lvc.filters).unwrap_or_default();
    Ok(Setup { settings, rules, cached, warnings, summary: Some(summary) })
}

/// Serving without them would silently lose what they ask for.
fn refuse_unserved_forms(patchbay: &Patchbay) -> Result<(), Rejected> {
    let config = &patchbay.config;
    let forms = [
        ("export", config.export.as_ref().map(|export| export.span)),
        ("import", config.import.as_ref().map(|import| import.span)),
    ];
    let refusal = |(name, span): (&str, Option<_>)| {
        let problem = Diagnostic::error(span?, format!("this version of jackfield cannot serve `{name}`"));
        Some(problem.help("remove the form to serve the rules; `check` and `soundcheck` accept it"))
    };
    verdict(patchbay.rules.sources(), &forms.into_iter().filter_map(refusal).collect::<Vec<_>>()).map(drop)
}
