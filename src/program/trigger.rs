//! What makes a rule run.

use std::fmt;
use std::sync::Arc;

use jackfield_formats::Splitter;
use jackfield_runtime_abi::calendar::Calendar;

use crate::subject::Filter;

#[derive(Clone, Debug)]
pub enum Trigger {
    Message {
        /// One at least. The rule runs once for a message that matches any.
        filters: Arc<[Filter]>,
        /// Where the items are, if it runs for each of them in place of the message.
        each: Option<Arc<Splitter>>,
        /// Whether the message goes to the rules alone.
        consumes: bool,
        /// Whether it asks a hub for nothing, and passes over what the hub sends.
        is_local: bool,
    },
    /// The rule sees an empty subject and payload.
    Period(Period),
}

#[derive(Clone, Copy, Debug)]
pub enum Period {
    /// This many milliseconds going by.
    Interval(i64),
    /// Unix time coming to a multiple of this many.
    Aligned(i64),
    Daily(Calendar),
}

impl Period {
    /// In milliseconds.
    pub fn usual_length(self) -> i64 {
        match self {
            Self::Interval(ms) | Self::Aligned(ms) => ms,
            Self::Daily(_) => 86_400_000,
        }
    }

    /// The Unix time at which it next ends, unless it goes by the steady clock.
    pub fn end_after(self, unix_ms: i64) -> Option<i64> {
        match self {
            Self::Interval(_) => None,
            Self::Aligned(ms) => Some((unix_ms.div_euclid(ms) + 1) * ms),
            Self::Daily(calendar) => Some(calendar.period_of(unix_ms).end),
        }
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Interval(ms) => write!(f, "every {ms} ms"),
            Self::Aligned(ms) => write!(f, "every {ms} ms, aligned"),
            Self::Daily(calendar) => write!(f, "{calendar}"),
        }
    }
}

impl Trigger {
    /// The timer that marks a period. The engine starts it, and the rule repeats it.
    pub const TIMER: usize = 0;

    /// Each message that matches `filter`, with no options.
    pub fn on(filter: Filter) -> Self {
        Self::Message { filters: [filter].into(), each: None, consumes: false, is_local: false }
    }

    pub fn period(&self) -> Option<Period> {
        if let Self::Period(period) = self { Some(*period) } else { None }
    }

    pub fn is_periodic(&self) -> bool {
        self.period().is_some()
    }

    pub fn filters(&self) -> &[Filter] {
        if let Self::Message { filters, .. } = self { filters } else { &[] }
    }

    pub fn each(&self) -> Option<&Arc<Splitter>> {
        if let Self::Message { each, .. } = self { each.as_ref() } else { None }
    }

    pub fn consumes(&self) -> bool {
        matches!(self, Self::Message { consumes: true, .. })
    }

    pub fn is_local(&self) -> bool {
        matches!(self, Self::Message { is_local: true, .. })
    }
}

/// As it follows a rule's title.
impl fmt::Display for Trigger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quoted: Vec<_> = self.filters().iter().map(|filter| format!("\"{filter}\"")).collect();
        match (self, &quoted[..]) {
            (Self::Period(period), _) => write!(f, "{period}"),
            (_, [only]) => write!(f, "on {only}"),
            _ => write!(f, "on [{}]", quoted.join(" ")),
        }?;
        self.each().into_iter().try_for_each(|each| write!(f, " :each {:?}", each.path().text()))?;
        f.write_str(if self.consumes() { " :consume true" } else { "" })?;
        f.write_str(if self.is_local() { " :local true" } else { "" })
    }
}
