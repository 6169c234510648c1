//! jackfield as a leaf of real nats-servers.

mod hub;
mod logins;
mod outages;
mod parity;
mod rules;
mod settings;
