//! Loads all that the server runs on, the same way at start-up, for `-t` and at each reload.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use crate::bridge::Plan;
use crate::cli::rules::{LoadArgs, counted};
use crate::diagnostics::Rejected;
use crate::engine::{CompiledRules, EngineChoice};
use crate::patchbay::Patchbay;
use crate::program::links::{Import, Links};
use crate::server::Setup;
use crate::settings::leaf::Leaf;
use crate::settings::{Flags, Settings};
use crate::subject::{Filter, Mapping};

/// Adds each file that it tries to `files`.
pub fn load(
    flags: &Flags,
    rules: Option<&Path>,
    engine: EngineChoice,
    load_args: &LoadArgs,
    files: &mut Vec<PathBuf>,
) -> Result<Setup, Rejected> {
    let mut settings = Settings::load(flags, &|name| std::env::var(name).ok(), files)?;
    let mut warnings = std::mem::take(&mut settings.warnings);
    warnings += &broad_filter_warnings(
        "a mapping",
        settings.mappings.iter().map(Mapping::source),
        &settings.fixed.leaf,
    );
    let plan = |links: &Links, are_rules_partitioned: bool| {
        let is_for_links =
            !are_rules_partitioned || links.import.as_ref().is_some_and(Import::is_partitioned);
        Plan::new(links, load_args.partitions.as_ref().filter(|_| is_for_links)).map_err(Rejected::because)
    };
    let no_forms = Links::default();
    let Some(path) = rules else {
        return Ok(Setup {
            settings,
            rules: CompiledRules::default(),
            cached: Vec::new(),
            links: plan(&no_forms, false)?,
            warnings,
            summary: None,
            rules_digest: None,
        });
    };
    let patchbay = Patchbay::load(path, load_args.options())?;
    files.extend_from_slice(patchbay.files());
    let rules_digest = Some(patchbay.digest.clone());
    let links = plan(&patchbay.config.links, patchbay.is_partitioned)?;
    let leaf = &settings.fixed.leaf;
    warnings += &patchbay.warnings;
    warnings += &patchbay.serving_warnings(|filter| leaf.asks_for(filter));
    let refuses_publishes =
        patchbay.config.links.import.as_ref().is_some_and(|all| !all.lets_clients_publish());
    for (is_served, whose) in
        [(!leaf.remotes.is_empty(), "the hub's"), (settings.fixed.mqtt.is_some(), "MQTT devices'")]
    {
        if is_served && refuses_publishes {
            let _ = writeln!(
                warnings,
                "warning: the `import` keeps clients from publishing, and so {whose} messages are dropped too; give it \
                 `:local-publish true`"
            );
        }
    }
    if let (calls @ 1.., rules) = patchbay.prints() {
        let _ = writeln!(
            warnings,
            "warning: patchbay contains {calls} print! call(s) across {rules} rule(s); they log payloads and slow \
             every message, so take them out of production"
        );
    }
    let rules = CompiledRules::new(patchbay.rules.clone(), engine)
        .map_err(|error| Rejected::because(crate::cli::no_native_code(&error)))?;
    let summary =
        format!("{} from {} on {engine}", counted(patchbay.rules.rules().len(), "rule"), path.display());
    let cached = patchbay.config.lvc.filter(|_| !flags.no_lvc).map(|lvc| lvc.filters).unwrap_or_default();
    warnings += &broad_filter_warnings("`lvc`", cached.iter(), leaf);
    Ok(Setup { settings, rules, cached, links, warnings, summary: Some(summary), rules_digest })
}

fn broad_filter_warnings<'f>(owner: &str, filters: impl Iterator<Item = &'f Filter>, leaf: &Leaf) -> String {
    let warning = |filter| {
        format!(
            "warning: the filter {filter:?} of {owner} is so broad that it hides the cluster's no-responders errors; \
             start it with a fixed token, or list it in `deny_imports`\n"
        )
    };
    filters.filter(|filter| filter.starts_with_wildcard() && leaf.asks_for(filter)).map(warning).collect()
}
