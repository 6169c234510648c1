//! Imports and exports, against real nats-servers.

mod examples;
mod links;
mod logins;
mod remote;
mod streams;
