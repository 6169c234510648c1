//! The typed IR and its two back ends.
