//! nats-server's leaf node protocol, as the side that connects.

mod encoder;
mod handshake;
mod parser;
mod session;

pub use handshake::{Answer, Connect, Info, read_answer};
pub use session::LeafSession;
