//! The core NATS client protocol.

mod encoder;
mod handshake;
mod parser;
mod session;

pub use session::NatsSession;
