//! Imports and exports, against real nats-servers.

mod crashes;
mod examples;
mod links;
mod logins;
mod mishaps;
mod remote;
mod streams;
