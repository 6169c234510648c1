//! Running the rules for a message or a timer.

mod apart;
pub mod cascade;
mod each;
mod ending;
pub mod engine_state;
mod event_time;
pub mod firings;
pub mod frame;
mod host;
pub mod in_order;
mod messages;
mod release;
mod series;
mod spares;
