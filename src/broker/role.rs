//! Whether this node speaks for its rules, when several run the same ones.

/// Only the rules' output for the hub and the export depends on it. This node's own clients always get theirs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// There is no `standby` form.
    #[default]
    Alone,
    Standby,
    /// It holds the lease, and falls silent at this time on the steady clock unless it is given a later one.
    Active {
        until_ms: i64,
    },
}

impl Role {
    #[inline]
    pub fn speaks(self, now_ms: i64) -> bool {
        match self {
            Self::Alone => true,
            Self::Standby => false,
            Self::Active { until_ms } => now_ms < until_ms,
        }
    }
}
