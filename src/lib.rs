//! A NATS endpoint that conditions streams inside the broker.

#![forbid(unsafe_code)]

mod subject;
