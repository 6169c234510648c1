//! HTTP

use std::time::Duration;

/// Connections to each HTTP listener, as in monoblok. One more is told 503.
pub const HTTP_CONNECTIONS: usize = 1024;

/// Bytes in an HTTP request's line and headers: room for the longest subject, fully escaped.
pub const HTTP_HEAD_BYTES: usize = 16 << 10;

/// How long an HTTP client may take over a request's headers, or stay idle between requests.
pub const HTTP_HEAD_WAIT: Duration = Duration::from_secs(10);

/// How long an HTTP client may take over a request's body, or take none of a response.
pub const HTTP_BODY_WAIT: Duration = Duration::from_secs(60);

/// HTTP requests that may wait for the engine's thread. Further ones wait on their own thread.
pub const HTTP_QUEUED_TASKS: usize = 64;

/// Entries in one page of `/connz` or `/subsz`, which are copied on the engine's thread.
pub const MONITOR_PAGE: usize = 65_536;
