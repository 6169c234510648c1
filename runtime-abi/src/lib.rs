//! The runtime that compiled rules call.
