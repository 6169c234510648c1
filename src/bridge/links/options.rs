//! From a link's keywords to the client library's options. No message here quotes a secret.

use std::path::Path;
use std::time::Duration;

use async_nats::{ConnectOptions, ServerAddr};
use jackfield_limits::LINK_LIBRARY_QUEUE;

use super::{INBOX_PREFIX, tls};
use crate::diagnostics::read_text;
use crate::program::links::Link;
use crate::settings::leaf::user_seed;

/// The third unanswered ping ends a connection, and the library's own minute would take too long.
const DEFAULT_PING_INTERVAL: Duration = Duration::from_secs(10);

pub fn check(link: &Link) -> Result<(), String> {
    options(link).map(drop)
}

pub fn addresses(link: &Link) -> Result<Vec<ServerAddr>, String> {
    let numbered = link.servers.iter().zip(1..);
    numbered
        .map(|(server, number)| {
            server.expose().parse().map_err(|_| {
                format!("server {number} of `:servers` is not HOST:PORT or a nats, tls, ws or wss URL")
            })
        })
        .collect()
}

/// Reads the link's files anew, so that a reconnection takes up renewed credentials.
pub fn options(link: &Link) -> Result<ConnectOptions, String> {
    let mut options = login(link)?
        .name(link.name.as_deref().unwrap_or("jackfield"))
        .custom_inbox_prefix(INBOX_PREFIX)
        .subscription_capacity(LINK_LIBRARY_QUEUE)
        .ping_interval(link.ping_interval.unwrap_or(DEFAULT_PING_INTERVAL));
    if let Some(timeout) = link.connect_timeout {
        options = options.connection_timeout(timeout);
    }
    tls::configure(options, &link.tls)
}

/// Credentials in a URL count only if no others are given.
fn login(link: &Link) -> Result<ConnectOptions, String> {
    let (mut options, addresses) = (ConnectOptions::new(), addresses(link)?);
    if let Some(path) = &link.creds {
        options = options
            .credentials(&read(path)?)
            .map_err(|_| format!("{} does not hold a user's JWT and NKey seed", path.display()))?;
    }
    if let Some(nkey) = &link.nkey {
        options = options.nkey(seed(nkey.expose())?);
    }
    if let Some(login) = &link.login {
        options = options.user_and_password(login.user.clone(), login.password.expose().to_owned());
    }
    if let Some(token) = &link.token {
        options = options.token(token.expose().to_owned());
    }
    let has_login =
        link.creds.is_some() || link.nkey.is_some() || link.login.is_some() || link.token.is_some();
    Ok(if has_login { options } else { addresses.iter().find_map(url_login).unwrap_or(options) })
}

/// `nkey` is a seed or a path. It is never quoted, since it may be a seed with a mistake in it.
fn seed(nkey: &str) -> Result<String, String> {
    if let Some(seed) = user_seed(nkey) {
        return Ok(seed.to_owned());
    }
    let text = read_text(Path::new(nkey))
        .map_err(|error| format!("`:nkey` is neither a user's seed nor a file that can be read: {error}"))?;
    let seed = user_seed(&text).ok_or("the file of `:nkey` holds no user's seed, which starts with SU")?;
    Ok(seed.to_owned())
}

/// Options that log in as a URL says, if it does.
pub fn url_login(address: &ServerAddr) -> Option<ConnectOptions> {
    let decoded = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    Some(match (decoded(address.username()?), address.password().map(decoded)) {
        (user, Some(password)) => ConnectOptions::with_user_and_password(user, password),
        (token, None) => ConnectOptions::with_token(token),
    })
}

pub fn read(path: &Path) -> Result<String, String> {
    read_text(path).map_err(|error| format!("cannot read {}: {error}", path.display()))
}
