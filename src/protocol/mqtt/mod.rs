//! MQTT 3.1.1 and 3.1, for devices.

mod encoder;
pub mod packets;
mod session;
pub mod topics;

pub use encoder::PacketEncoder;
pub use session::MqttSession;
