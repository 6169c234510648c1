//! The `lvc`, `export` and `import` forms of a rule file, checked and typed.
//!
//! Nothing here opens a file or a socket. After an error the configuration is incomplete and must not be used.

mod link;
mod options;
#[cfg(test)]
mod tests;

use link::Link;
use options::{Options, Values};

use super::syntax::Node;
use crate::diagnostics::{Diagnostic, Span};
use crate::subject::Filter;

/// The top-level forms that [`Config::read_form`] takes.
pub const FORMS: [&str; 4] = ["lvc", "export", "bridge", "import"];

const DEFAULT_MAX_PENDING: u32 = 4096;

/// Looks up an environment variable.
pub type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

#[derive(Clone, Debug, Default)]
pub struct Config {
    pub lvc: Option<Lvc>,
    pub export: Option<Export>,
    pub import: Option<Import>,
}

/// The subjects whose last value is cached, from every `lvc` form.
#[derive(Clone, Debug)]
pub struct Lvc {
    /// The first of the forms.
    pub span: Span,
    pub filters: Vec<Filter>,
}

#[derive(Clone, Debug)]
pub struct Export {
    pub span: Span,
    pub link: Link,
    /// With none, nothing is forwarded.
    pub filters: Vec<Filter>,
    pub origin_header: bool,
    pub replay_header: bool,
}

#[derive(Clone, Debug)]
pub struct Import {
    pub span: Span,
    pub core: Vec<CoreImport>,
    pub streams: Vec<StreamImport>,
}

#[derive(Clone, Debug)]
pub struct CoreImport {
    pub intake: Intake,
    pub filters: Vec<Filter>,
}

#[derive(Clone, Debug)]
pub struct StreamImport {
    pub intake: Intake,
    pub filter: Filter,
    pub stream: String,
    pub consumer: String,
    pub catch_up: bool,
}

/// What both kinds of import have.
#[derive(Clone, Debug)]
pub struct Intake {
    pub span: Span,
    pub link: Link,
    /// Messages that carry the origin header are ignored.
    pub origin_header: bool,
    pub max_pending: u32,
}

impl Config {
    /// Adds `form` if it is one of [`FORMS`], and says whether it was.
    pub fn read_form(&mut self, form: &Node, env: Environment<'_>, problems: &mut Vec<Diagnostic>) -> bool {
        let Some((name, arguments)) = form.as_call() else { return false };
        let values = &mut Values { env, problems };
        let span = form.span;
        let earlier = match name {
            "lvc" => {
                let filters = lvc_filters(span, arguments, values);
                self.lvc.get_or_insert(Lvc { span, filters: Vec::new() }).filters.extend(filters);
                None
            }
            "export" | "bridge" => {
                if name == "bridge" {
                    values.report(
                        Diagnostic::warning(span, "`bridge` is deprecated").help("rename it to `export`"),
                    );
                }
                let export = export(Options::new("an export", span, arguments, values));
                self.export
                    .replace(export)
                    .map(|earlier| (earlier.span, "export", "list all its filters in one"))
            }
            "import" => {
                let import = import(span, arguments, values);
                self.import
                    .replace(import)
                    .map(|earlier| (earlier.span, "import", "list the links under `:core`"))
            }
            _ => return false,
        };
        if let Some((earlier, name, help)) = earlier {
            let problem = Diagnostic::error(span, format!("a rule file has only one `{name}`"));
            values.report(problem.secondary(earlier, "there is already one here").help(help));
        }
        true
    }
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
        span: options.span,
        link: Link::read(&mut options),
        filters: options.list("export", Values::filter),
        origin_header: options.get("origin-header", Values::flag).unwrap_or(false),
        replay_header: options.get("replay-header", Values::flag).unwrap_or(false),
    };
    options.finish();
    export
}

fn import(span: Span, arguments: &[Node], values: &mut Values<'_>) -> Import {
    let mut options = Options::new("an import", span, arguments, values);
    let nested = options.has("core") || options.has("streams");
    let core = options.entries("core", "a core import", |entry| Some(core_import(entry)));
    let streams = options.entries("streams", "a stream import", stream_import);
    if !nested {
        return Import { span, core: vec![core_import(options)], streams };
    }
    options
        .refuse_the_rest("cannot be mixed with `:core` or `:streams`", "move it into one of their entries");
    Import { span, core, streams }
}

fn intake(options: &mut Options<'_, '_>) -> Intake {
    options.require("subject", "the subjects to take in");
    Intake {
        span: options.span,
        link: Link::read(options),
        origin_header: options.get("origin-header", Values::flag).unwrap_or(false),
        max_pending: options.whole("max-pending", 1).map_or(DEFAULT_MAX_PENDING, i32::unsigned_abs),
    }
}

fn core_import(mut options: Options<'_, '_>) -> CoreImport {
    for name in ["stream", "consumer", "catch-up"] {
        options.refuse(name, "belongs to a JetStream import", "put this link in an entry of `:streams`");
    }
    let import =
        CoreImport { intake: intake(&mut options), filters: options.list("subject", Values::filter) };
    options.finish();
    import
}

fn stream_import(mut options: Options<'_, '_>) -> Option<StreamImport> {
    options.require("stream", "the name of the JetStream stream");
    options.require("consumer", "a name for the durable consumer");
    let intake = intake(&mut options);
    let filter = options.get("subject", Values::single_filter);
    let stream = options.get("stream", Values::jetstream_name);
    let consumer = options.get("consumer", Values::jetstream_name);
    let catch_up = options.get("catch-up", Values::flag).unwrap_or(true);
    options.finish();
    Some(StreamImport { intake, filter: filter?, stream: stream?, consumer: consumer?, catch_up })
}
