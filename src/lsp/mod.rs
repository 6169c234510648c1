//! The language server, for rule files and Smeltr.
//!
//! The server holds the open texts and answers requests. Each check runs in a process of its own, so one that crashes
//! or never ends costs only its own result, and one that an edit has overtaken can be stopped.

mod analysis;
mod checks;
mod completion;
mod cursor;
mod hover;
mod positions;
mod problems;
mod requests;
mod server;
mod users;

pub use self::checks::check_for_parent;
pub use self::server::serve;
