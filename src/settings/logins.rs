//! The credentials that flags and the file ask for, checked against each other.
//!
//! Half a credential is an error: it must never leave the server open.

use std::time::Duration;

use crate::broker::{Login, Logins, Password, Permissions, User};

#[derive(Default)]
pub struct LoginRequest {
    pub token: Option<String>,
    pub user: Option<String>,
    pub password: Option<String>,
    /// Each with its own permissions, if it has any.
    pub users: Vec<(Login, Option<Permissions>)>,
    pub default_permissions: Option<Permissions>,
    pub no_auth_user: Option<String>,
    pub timeout: Option<Duration>,
}

impl LoginRequest {
    pub fn check(self, maps_certificates: bool) -> Result<Logins, String> {
        let Self { token, user, password, mut users, default_permissions, no_auth_user, .. } = self;
        match (user, password) {
            (None, None) => {}
            (None, Some(_)) => return Err("a password needs a user: --user, or `user`".into()),
            (Some(name), _) if name.is_empty() => return Err("the user's name is empty".into()),
            (Some(_), _) if !users.is_empty() => {
                return Err(
                    "there is both a single `user` and a list of `users`; move it into the list".into()
                );
            }
            (Some(name), password) => {
                let password = Password::parse(&password.unwrap_or_default())?;
                users.push((Login::Password { name, password }, None));
            }
        }
        if token.as_deref() == Some("") {
            return Err("the token is empty; to let anyone connect, leave it out".into());
        } else if users.is_empty() && default_permissions.is_some() {
            return Err("permissions apply to users, and there are none; add `users`".into());
        } else if users.is_empty() && maps_certificates {
            return Err("`verify_and_map` needs `users` for the certificates to name".into());
        }
        let user = |(login, own): (_, Option<_>)| User {
            login,
            permissions: own.or_else(|| default_permissions.clone()).unwrap_or_default(),
        };
        let logins = Logins {
            token: token.as_deref().map(Password::parse).transpose()?,
            users: users.into_iter().map(user).collect(),
            no_auth_user,
            maps_certificates,
        };
        logins.check()?;
        Ok(logins)
    }
}
