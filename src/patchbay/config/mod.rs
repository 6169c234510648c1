//! The `lvc`, `export`, `import` and `standby` forms of a rule file, checked and typed.
//!
//! Nothing here opens a file or a socket. After an error the configuration is incomplete and must not be used.

mod link;
mod options;
#[cfg(test)]
mod tests;

use std::time::Duration;

use jackfield_limits::{LEAST_SPOOL_BYTES, LONGEST_LEASE_MS, SHORTEST_LEASE_MS};
use options::Options;
pub use options::Values;

use super::syntax::Node;
use crate::diagnostics::{Diagnostic, FileId, Span};
use crate::program::links::{
    CoreImport, Export, Import, Intake, LOOP_HELP, Links, PARTITION, Spool, Standby, StreamImport,
};
use crate::subject::Filter;

/// The top-level forms that [`Config::read_form`] takes.
pub const FORMS: [&str; 5] = ["lvc", "export", "bridge", "import", "standby"];

const DEFAULT_IMPORT_PENDING: u32 = 4096;
const DEFAULT_EXPORT_PENDING: u32 = 65_536;
const DEFAULT_MAX_DELIVER: u32 = 5;
const DEFAULT_SPOOL_BYTES: u64 = 1 << 30;
const DEFAULT_LEASE_MS: u32 = 3000;
const DEFAULT_LEASE_KEY: &str = "lease";

/// Looks up an environment variable.
pub type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

#[derive(Clone, Debug, Default)]
pub struct Config {
    pub lvc: Option<Lvc>,
    pub links: Links,
    export_span: Option<Span>,
    import_span: Option<Span>,
    standby_span: Option<Span>,
}

/// The subjects whose last value is cached, from every `lvc` form.
#[derive(Clone, Debug)]
pub struct Lvc {
    pub filters: Vec<Filter>,
}

impl Config {
    /// Adds `form` if it is one of [`FORMS`], and says whether it was.
    pub fn read_form(&mut self, form: &Node, env: Environment<'_>, problems: &mut Vec<Diagnostic>) -> bool {
        let Some((name, arguments)) = form.as_call() else { return false };
        let values = &mut Values::new(env, problems);
        let span = form.span;
        let earlier = match name {
            "lvc" => {
                let filters = lvc_filters(span, arguments, values);
                self.lvc.get_or_insert(Lvc { filters: Vec::new() }).filters.extend(filters);
                None
            }
            "export" | "bridge" => {
                if name == "bridge" {
                    values.report(
                        Diagnostic::warning(span, "`bridge` is deprecated").help("rename it to `export`"),
                    );
                }
                self.links.export = Some(export(Options::new("an export", span, arguments, values)));
                self.export_span
                    .replace(span)
                    .map(|earlier| (earlier, "export", "list all its filters in one"))
            }
            "import" => {
                self.links.import = Some(import(span, arguments, values));
                self.import_span
                    .replace(span)
                    .map(|earlier| (earlier, "import", "list the links under `:core`"))
            }
            "standby" => {
                self.links.standby = Some(standby(Options::new("a standby", span, arguments, values)));
                self.standby_span.replace(span).map(|earlier| (earlier, "standby", "remove one of them"))
            }
            _ => return false,
        };
        if let Some((earlier, name, help)) = earlier {
            let problem = Diagnostic::error(span, format!("a rule file has only one `{name}`"));
            values.report(problem.secondary(earlier, "there is already one here").help(help));
        } else if !matches!(name, "lvc" | "standby") {
            self.loop_warning().into_iter().for_each(|warning| values.report(warning));
        }
        true
    }

    /// Different URLs may lead to one cluster too. The links warn of that when they connect.
    fn loop_warning(&self) -> Option<Diagnostic> {
        let (export, import) = (self.links.export.as_ref()?, self.links.import.as_ref()?);
        let overlap = import
            .entries()
            .filter(|(intake, _)| intake.link.shares_a_server_with(&export.link))
            .find_map(|(intake, filters)| export.overlap(intake, filters))?;
        Some(
            Diagnostic::warning(self.import_span?, overlap)
                .secondary(self.export_span?, "what this sends to the same server would come back")
                .help(LOOP_HELP),
        )
    }

    /// For when every form has been read.
    pub fn check_cached_imports(&self, problems: &mut Vec<Diagnostic>) {
        let (Some(import), Some(span)) = (&self.links.import, self.import_span) else { return };
        let cached = self.lvc.as_ref().map_or(&[][..], |lvc| &lvc.filters);
        let wanted: Vec<_> = import.seen_by_rules().filter(|(intake, _)| intake.is_cached).collect();
        if let [(_, first), ..] = &wanted[..]
            && !wanted.iter().any(|(_, filter)| cached.iter().any(|each| each.overlaps(filter)))
        {
            Diagnostic::warning(span, "`:cache true` does nothing, since no `lvc` filter covers the import")
                .help(format!("add `(lvc {first:?})`"))
                .report(problems);
        }
    }
}

/// The options that are asked of an empty form, or of an empty entry under `:core` or `:streams`. They have no colons.
pub fn options_of(owner: &str) -> Vec<&'static str> {
    let (span, mut problems) = (Span::new(FileId::default(), 0..0), Vec::new());
    let mut values = Values::new(&|_| None, &mut problems);
    let mut ask = |read: fn(Options<'_, '_>)| read(Options::new("", span, &[], &mut values));
    match owner {
        "export" | "bridge" => ask(|options| _ = export(options)),
        "standby" => ask(|options| _ = standby(options)),
        "import" => _ = import(span, &[], &mut values),
        ":core" => ask(|options| _ = core_import(options, Shared::default())),
        ":streams" => ask(|options| _ = stream_import(options, Shared::default())),
        _ => {}
    }
    values.asked
}

fn lvc_filters(span: Span, arguments: &[Node], values: &mut Values<'_>) -> Vec<Filter> {
    match arguments {
        [] => {
            let problem = Diagnostic::error(span, "`lvc` needs a filter");
            values.report(problem.help("name the subjects to cache, such as \"sensors.>\""));
            Vec::new()
        }
        [only] => values.list(only, Values::filter),
        several => several.iter().filter_map(|node| values.filter(node)).collect(),
    }
}

fn export(mut options: Options<'_, '_>) -> Export {
    let export = Export {
        link: link::read(&mut options),
        filters: options.list("export", Values::filter),
        origin_header: options.get("origin-header", Values::flag).unwrap_or(false),
        replay_header: options.get("replay-header", Values::flag).unwrap_or(false),
        jetstream: options.get("jetstream", Values::flag).unwrap_or(false),
        max_pending: options.whole("max-pending", 1).map_or(DEFAULT_EXPORT_PENDING, i32::unsigned_abs),
        spool: spool(&mut options),
    };
    options.finish();
    export
}

fn spool(options: &mut Options<'_, '_>) -> Option<Spool> {
    if !options.has("spool") {
        options.refuse("spool-max", "needs `:spool`", "add `:spool` and a directory, or leave it out");
    }
    let max_bytes = options.get("spool-max", |values, node| values.size(node, LEAST_SPOOL_BYTES as u64));
    let directory = options.get("spool", Values::text)?.into();
    Some(Spool { directory, max_bytes: max_bytes.unwrap_or(DEFAULT_SPOOL_BYTES) })
}

fn standby(mut options: Options<'_, '_>) -> Standby {
    options.require("bucket", "the name of a JetStream key-value bucket");
    let lease_ms = options.whole_within("lease-ms", SHORTEST_LEASE_MS as i32..=LONGEST_LEASE_MS as i32);
    let standby = Standby {
        link: link::read(&mut options),
        bucket: options.get("bucket", Values::key_value_name).unwrap_or_default(),
        key: options.get("key", Values::key_value_name).unwrap_or(DEFAULT_LEASE_KEY.into()),
        lease: Duration::from_millis(lease_ms.map_or(DEFAULT_LEASE_MS, i32::unsigned_abs).into()),
    };
    options.finish();
    standby
}

/// The options that can stand beside `:core` and `:streams`, for each entry that does not have its own.
#[derive(Clone, Copy, Default)]
struct Shared {
    is_cached: bool,
    local_publish: bool,
}

impl Shared {
    fn overridden(self, options: &mut Options<'_, '_>) -> Self {
        Self {
            is_cached: options.get("cache", Values::flag).unwrap_or(self.is_cached),
            local_publish: options.get("local-publish", Values::flag).unwrap_or(self.local_publish),
        }
    }
}

fn import(span: Span, arguments: &[Node], values: &mut Values<'_>) -> Import {
    let mut options = Options::new("an import", span, arguments, values);
    let nested = options.has("core") || options.has("streams");
    let shared = if nested { Shared::default().overridden(&mut options) } else { Shared::default() };
    let core = options.entries("core", "a core import", |entry| Some(core_import(entry, shared)));
    let streams = options.entries("streams", "a stream import", |entry| stream_import(entry, shared));
    if !nested {
        return Import { core: vec![core_import(options, shared)], streams };
    }
    options
        .refuse_the_rest("cannot be mixed with `:core` or `:streams`", "move it into one of their entries");
    let import = Import { core, streams };
    if !import.lets_clients_publish() && import.entries().any(|(intake, _)| intake.local_publish) {
        let problem =
            Diagnostic::warning(span, "clients cannot publish unless every entry has `:local-publish true`");
        values.report(problem.help("write it once, beside `:core` or `:streams`"));
    }
    import
}

fn intake(options: &mut Options<'_, '_>, shared: Shared) -> Intake {
    options.require("subject", "the subjects to take in");
    let Shared { is_cached, local_publish } = shared.overridden(options);
    Intake {
        link: link::read(options),
        origin_header: options.get("origin-header", Values::flag).unwrap_or(false),
        max_pending: options.whole("max-pending", 1).map_or(DEFAULT_IMPORT_PENDING, i32::unsigned_abs),
        strip_tokens: options.whole("strip-tokens", 0).unwrap_or(0) as usize,
        is_cached,
        local_publish,
    }
}

fn require_tokens_left(options: &mut Options<'_, '_>, intake: &Intake, filter: &Filter) {
    let text = filter.to_string();
    if text.split('.').count() <= intake.strip_tokens && text.split('.').next_back() != Some(">") {
        options.report(format!("`:strip-tokens` leaves nothing of {filter:?}"), "strip fewer tokens");
    }
}

fn core_import(mut options: Options<'_, '_>, shared: Shared) -> CoreImport {
    for name in ["stream", "consumer", "catch-up", "max-deliver", "domain", "api-prefix"] {
        options.refuse(name, "belongs to a JetStream import", "put this link in an entry of `:streams`");
    }
    let import =
        CoreImport { intake: intake(&mut options, shared), filters: options.list("subject", Values::filter) };
    import.filters.iter().for_each(|filter| require_tokens_left(&mut options, &import.intake, filter));
    options.finish();
    import
}

fn stream_import(mut options: Options<'_, '_>, shared: Shared) -> Option<StreamImport> {
    options.require("stream", "the name of the JetStream stream");
    options.require("consumer", "a name for the durable consumer");
    let intake = intake(&mut options, shared);
    let filter = options.get("subject", Values::single_filter);
    let stream = options.get("stream", Values::jetstream_name);
    let consumer = options.get("consumer", Values::jetstream_name);
    let catch_up = options.get("catch-up", Values::flag).unwrap_or(true);
    let max_deliver = options.whole("max-deliver", 1).map_or(DEFAULT_MAX_DELIVER, i32::unsigned_abs);
    let import = filter.zip(stream).zip(consumer).map(|((filter, stream), consumer)| StreamImport {
        intake,
        filter,
        stream,
        consumer,
        catch_up,
        max_deliver,
    });
    if let Some(import) = &import {
        require_tokens_left(&mut options, &import.intake, &import.filter);
        if !import.stream.contains(PARTITION)
            && import.is_partitioned() != import.consumer.contains(PARTITION)
        {
            let help = format!("write `{PARTITION}` in both `:subject` and `:consumer`");
            options.report("each partition needs a filter and a consumer of its own", &help);
        }
    }
    options.finish();
    import
}
