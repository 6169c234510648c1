//! The credentials that flags and the file ask for, checked against each other.
//!
//! Half a credential is an error: it must never leave the server open.

use std::time::Duration;

use super::conflict::Conflict;
use crate::broker::{ClientKind, Login, Logins, Password, Permissions, User};

#[derive(Default)]
pub struct LoginRequest {
    pub token: Option<String>,
    pub user: Option<String>,
    pub password: Option<String>,
    /// Each with its own permissions, if it has any, and the ways in which it may connect.
    pub users: Vec<(Login, Option<Permissions>, Option<Vec<ClientKind>>)>,
    pub default_permissions: Option<Permissions>,
    pub no_auth_user: Option<String>,
    pub timeout: Option<Duration>,
}

impl LoginRequest {
    pub fn check(self, maps_certificates: bool) -> Result<Logins, Conflict> {
        let Self { token, user, password, mut users, default_permissions, no_auth_user, .. } = self;
        let conflict = |setting, message| Err(Conflict::at(setting, message));
        match (user, password) {
            (None, Some(_)) if users.is_empty() => {
                return conflict("authorization.password", "a password needs a user: --user, or `user`");
            }
            (None, _) => {}
            (Some(name), _) if name.is_empty() => {
                return conflict("authorization.user", "the user's name is empty");
            }
            (Some(_), _) if !users.is_empty() => {
                let message = "there is both a single `user` and a list of `users`; move it into the list";
                return conflict("authorization.user", message);
            }
            (Some(name), password) => {
                let password = Password::parse(&password.unwrap_or_default())?;
                users.push((Login::Password { name, password }, None, None));
            }
        }
        if token.as_deref() == Some("") {
            return conflict(
                "authorization.token",
                "the token is empty; to let anyone connect, leave it out",
            );
        } else if users.is_empty() && default_permissions.is_some() {
            let message = "permissions apply to users, and there are none; add `users`";
            return conflict("authorization.default_permissions", message);
        } else if users.is_empty() && maps_certificates {
            return conflict(
                "tls.verify_and_map",
                "`verify_and_map` needs `users` for the certificates to name",
            );
        }
        let user = |(login, own, kinds): (_, Option<_>, _)| User {
            login,
            permissions: Permissions {
                kinds,
                ..own.or_else(|| default_permissions.clone()).unwrap_or_default()
            },
        };
        let mut logins = Logins {
            token: token.as_deref().map(Password::parse).transpose()?,
            users: users.into_iter().map(user).collect(),
            no_auth_user: None,
            maps_certificates,
            of_devices: None,
        };
        // Checked in two steps, so that each error points at its own setting.
        logins.check().map_err(|cause| Conflict::at("authorization", cause))?;
        logins.no_auth_user = no_auth_user;
        logins.check().map_err(|cause| Conflict::at("no_auth_user", cause))?;
        Ok(logins)
    }
}
