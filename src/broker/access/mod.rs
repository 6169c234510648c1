//! Who may connect, and what each may then do.
//!
//! No type here shows a secret through `Debug`, and secrets are compared only as digests, in constant time.

mod logins;
mod permissions;
mod requests;
mod secrets;

pub use logins::{Account, Authenticators, Credentials, Decision, Login, Logins, Proof, User};
pub use permissions::{Grant, Permissions, Responses, Rights};
pub use requests::OpenRequests;
pub use secrets::{Challenge, CheckedPassword, NKey, Password};
