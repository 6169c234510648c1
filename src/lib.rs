//! A NATS endpoint that conditions streams inside the broker.

#![forbid(unsafe_code)]

mod diagnostics;
mod engine;
mod limits;
mod patchbay;
mod subject;
