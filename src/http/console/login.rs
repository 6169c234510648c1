//! Signing in and out. The browser asks for the login and keeps it, so the page never sees a password.

use axum::http::StatusCode;

use crate::http::Failure;
use crate::http::caller::Caller;

/// Challenges a guest too, whose browser would otherwise never ask for a login.
pub async fn sign_in(caller: Caller) -> Result<StatusCode, Failure> {
    if !caller.has_credentials() {
        return Err(Failure::new(StatusCode::UNAUTHORIZED, "give a user and a password"));
    }
    caller.as_user(|_, _, _| Ok(StatusCode::NO_CONTENT)).await
}

/// Accepts only the login that stands for none, which the browser then keeps in place of the real one.
pub async fn sign_out(caller: Caller) -> Result<StatusCode, Failure> {
    let refusal = || Failure::new(StatusCode::UNAUTHORIZED, "use the console's button to sign out");
    caller.is_signed_out.then_some(StatusCode::NO_CONTENT).ok_or_else(refusal)
}
