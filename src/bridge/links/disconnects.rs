//! Why a connection ended. The client library tells only its own log, so that is listened to.
//!
//! A link's thread runs the library's tasks for one connection at a time, so the cause is kept by thread.

use std::cell::Cell;
use std::fmt;

use tracing::field::Field;
use tracing::{Event, Metadata, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::layer::Context;
use tracing_subscriber::registry::LookupSpan;

thread_local! {
    static CAUSE: Cell<Option<String>> = const { Cell::new(None) };
}

/// The library's field for a connection that it gives up, and the one for a connection that has failed.
const PINGS: &str = "pending_pings";
const ERROR: &str = "error";

/// To be added to the process's log.
pub fn disconnect_layer<S: Subscriber + for<'a> LookupSpan<'a>>() -> impl Layer<S> {
    let has_cause =
        |site: &Metadata<'_>| site.fields().iter().any(|field| [PINGS, ERROR].contains(&field.name()));
    Listener.with_filter(filter_fn(move |site| site.target() == "async_nats" && has_cause(site)))
}

/// What ended this thread's last connection.
pub fn take_cause() -> Option<String> {
    CAUSE.take()
}

/// For a connection that this thread ends itself.
pub fn note_cause(cause: &str) {
    CAUSE.set(Some(cause.to_owned()));
}

struct Listener;

impl<S: Subscriber> Layer<S> for Listener {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| match field.name() {
            PINGS => CAUSE.set(Some("the remote did not answer its pings".to_owned())),
            ERROR => CAUSE.set(CAUSE.take().or_else(|| Some(describe(&format!("{value:?}"))))),
            _ => {}
        });
    }
}

/// `error` is an `Option<io::Error>`, as `Debug` writes it.
fn describe(error: &str) -> String {
    let has_any = |words: &[&str]| words.iter().any(|word| error.contains(word));
    if error == "None" || has_any(&["ConnectionReset", "BrokenPipe", "UnexpectedEof"]) {
        "the remote closed the connection".to_owned()
    } else if has_any(&["InvalidInput", "could not parse status"]) {
        "a message had a malformed subject or header".to_owned()
    } else {
        let inner = error.strip_prefix("Some(").and_then(|rest| rest.strip_suffix(')'));
        format!("the connection failed: {}", inner.unwrap_or(error))
    }
}
