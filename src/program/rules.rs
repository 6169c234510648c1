//! Rules once they are checked and lowered to IR.

use std::sync::Arc;
use std::time::Duration;

use jackfield_formats::Format;
use jackfield_jit::ir::{Builder, Invalid, Site, Verified};
use jackfield_limits::MAX_FUNCTION_SIZE;
use smallvec::SmallVec;

use super::layout::{Layout, SlotShape};
use super::trigger::Trigger;
use crate::diagnostics::{Diagnostic, FileId, Sources, Span};
use crate::subject::{Filter, FilterTree};

/// What makes a rule the same rule, with the same state, after a reload or a restart.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Identity {
    /// It may be edited in any way but its `key`: the canonical text of the expression, and the kind of its clock.
    Named { name: String, key: Option<String> },
    /// `form` is the canonical text of the whole rule.
    Unnamed { form: String },
}

/// What a rule's state belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keying {
    Subject,
    /// A `:key` that follows from the subject alone, so that the subject's route can keep its state.
    OfSubject,
    OfMessage,
}

pub struct Rule {
    pub trigger: Trigger,
    pub identity: Identity,
    pub name: Option<String>,
    /// Whether what it emits is fed to the rules in turn.
    pub is_reentrant: bool,
    /// Runs for each message, and for each timer that fires. With a `:key` or a `:time` it is first entered for
    /// each of those, and gives it, or none to skip the message. Having given a time that is in order, it goes on.
    pub function: Verified,
    pub keying: Keying,
    pub layout: Layout,
    /// How many destinations a route should remember for it.
    pub ports: usize,
    /// The source of each [`Site`] in its function.
    pub sites: Vec<SiteSource>,
}

#[derive(Clone, Copy)]
pub struct SiteSource {
    pub span: Span,
    /// If that is in a function, the call in the rule itself that led to it.
    pub used_at: Option<Span>,
}

impl From<Span> for SiteSource {
    fn from(span: Span) -> Self {
        Self { span, used_at: None }
    }
}

impl Rule {
    /// Finishes a rule's function, which was written at `span`.
    pub fn verified(ir: Builder, span: Span, is_optimised: bool) -> Result<Verified, Diagnostic> {
        if ir.size() > MAX_FUNCTION_SIZE {
            let problem =
                Diagnostic::error(span, format!("this needs over {MAX_FUNCTION_SIZE} instructions"));
            return Err(problem.help("split it into several rules"));
        }
        let verify = if is_optimised { Verified::optimised } else { Verified::new };
        verify(ir.finish()).map_err(|invalid: Invalid| {
            Diagnostic::error(span, format!("jackfield made invalid code: {invalid}"))
                .help("please report this as a bug")
        })
    }
}

/// What a front end knows of a rule that only people need.
#[derive(Default)]
pub struct RuleNotes {
    /// Its expressions with their types, one to a line.
    pub types: String,
    /// The subjects that it can publish to.
    pub outputs: Vec<Filter>,
    /// The Smeltr programs that it takes from files of their own.
    pub files: Vec<FileId>,
}

/// The rules of one file, in order.
#[derive(Default)]
pub struct RuleSet {
    rules: Vec<Rule>,
    filters: FilterTree<u32>,
    sources: Arc<Sources>,
    /// How long the loops of one record may run.
    pub loop_time: Duration,
    /// The subjects whose last values the rules can read.
    pub last_values: Vec<Filter>,
    /// Each `schema`, by its name.
    pub schemas: Vec<(String, Format)>,
    /// For each rule, or for none.
    pub notes: Vec<RuleNotes>,
}

impl RuleSet {
    pub fn new(rules: Vec<Rule>, sources: Arc<Sources>, loop_time: Duration) -> Self {
        let mut filters = FilterTree::default();
        for (index, rule) in rules.iter().enumerate() {
            for filter in rule.trigger.filters() {
                filters.insert(filter, index as u32);
            }
        }
        Self {
            rules,
            filters,
            sources,
            loop_time,
            last_values: Vec::new(),
            schemas: Vec::new(),
            notes: Vec::new(),
        }
    }

    pub fn rules(&self) -> &[Rule] {
        &self.rules
    }

    /// The format that its rules know by this name.
    pub fn format(&self, name: &str) -> Option<Format> {
        let declared = self.schemas.iter().find(|(known, _)| known == name);
        declared.map(|(_, format)| format.clone()).or_else(|| Format::built_in(name))
    }

    pub fn has_event_time(&self) -> bool {
        self.rules.iter().any(|rule| rule.layout.event_clock.is_some())
    }

    /// Visits the number of each rule that matches `subject`, in no particular order, and once for each of its
    /// filters that does.
    fn for_each_match(&self, subject: &[u8], mut visit: impl FnMut(u32)) {
        self.filters.for_each_match(subject, |&rule| visit(rule));
    }

    /// The numbers of the rules that match `subject`, in order.
    pub fn matching(&self, subject: &[u8]) -> SmallVec<[u32; 8]> {
        let mut matched = SmallVec::new();
        self.for_each_match(subject, |rule| matched.push(rule));
        matched.sort_unstable();
        matched.dedup();
        matched
    }

    /// Whether a rule that matches `from` can publish to `to`, as far as the notes show.
    pub fn may_lead(&self, from: &[u8], to: &[u8]) -> bool {
        let mut leads = false;
        self.for_each_match(from, |rule| {
            let mut outputs = self.notes.get(rule as usize).into_iter().flat_map(|notes| &notes.outputs);
            leads = leads || outputs.any(|output| output.matches(to));
        });
        leads
    }

    pub fn title(&self, index: usize) -> String {
        rule_title(index, self.rules[index].name.as_deref())
    }

    pub fn sources(&self) -> &Arc<Sources> {
        &self.sources
    }

    /// `file:line:column`, and for a place in a function the same of its use.
    pub fn place(&self, index: usize, site: Site) -> String {
        let spell = |span: Span| {
            let (line, column) = self.sources.line_and_column(span);
            format!("{}:{line}:{column}", self.sources.name(span.file))
        };
        match self.rules[index].sites[site.0 as usize] {
            SiteSource { span, used_at: None } => spell(span),
            SiteSource { span, used_at: Some(call) } => format!("{}, used at {}", spell(span), spell(call)),
        }
    }
}

/// How messages refer to a rule.
pub fn rule_title(index: usize, name: Option<&str>) -> String {
    name.map_or_else(|| format!("rule {index}"), |name| format!("rule {name:?}"))
}

/// All that is known of an earlier rule.
pub struct RuleShape {
    pub identity: Identity,
    pub slots: Vec<SlotShape>,
}

impl Rule {
    pub fn shape(&self) -> RuleShape {
        RuleShape { identity: self.identity.clone(), slots: self.layout.shape() }
    }
}

impl Identity {
    pub fn name(&self) -> Option<&str> {
        if let Self::Named { name, .. } = self { Some(name) } else { None }
    }

    /// The same for two versions of a rule, even if one cannot use the other's state.
    pub fn lineage(&self) -> (bool, &str) {
        match self {
            Self::Named { name, .. } => (true, name),
            Self::Unnamed { form } => (false, form),
        }
    }
}
