//! The `leafnodes` block.

use std::path::PathBuf;

use jackfield_limits::MAX_HUBS;

use super::syntax::Entry;
use super::unserved::{self, has_no_connections};
use super::values::{Checker, Read, Setting, set};
use crate::diagnostics::Diagnostic;
use crate::program::links::Secret;
use crate::settings::client_tls::ClientTls;
use crate::settings::leaf::{HubUrl, Leaf, Remote};
use crate::subject::Filter;

const RECONNECT: &[&str] = &["reconnect", "reconnect_delay", "reconnect_interval"];

pub fn read(to: &mut Leaf, entry: &Entry, checker: &mut Checker<'_>) -> Read<()> {
    if has_no_connections(entry) {
        // The rest does nothing in nats-server either. This one serves `--leaf`.
        let wait = unserved::named(entry, RECONNECT).last().and_then(|wait| wait.duration().ok());
        return set(&mut to.reconnect_wait, wait.flatten());
    }
    checker.fill(to, entry.block()?, LEAFNODES, unserved::IN_LEAFNODES);
    Ok(())
}

const LEAFNODES: &[Setting<Leaf>] = &[
    (&["remotes"], remotes),
    (RECONNECT, |to, entry, _| set(&mut to.reconnect_wait, entry.duration()?)),
    (&["compression"], |_, _, _| Ok(())),
    (&["host", "net", "advertise", "no_advertise"], |_, entry, checker| checker.without_effect(entry)),
];

fn remotes(to: &mut Leaf, entry: &Entry, checker: &mut Checker<'_>) -> Read<()> {
    if entry.value.items().len() > MAX_HUBS {
        return Err(entry
            .error(format!("there are over {MAX_HUBS} `remotes`"))
            .help("list the servers of one cluster as the `urls` of one remote"));
    }
    for item in entry.value.items() {
        let entries = item
            .block()
            .ok_or_else(|| entry.error("each of `remotes` is a block in braces, with a `url`"))?;
        let (mut remote, known_problems) = (Remote::default(), checker.problems.len());
        checker.fill(&mut remote, entries, REMOTE, unserved::IN_A_REMOTE);
        if remote.is_disabled || checker.problems[known_problems..].iter().any(Diagnostic::is_error) {
            continue;
        }
        // The block's own text may hold a password.
        let error = |message: &str| entries.first().unwrap_or(entry).error(message);
        let is_repeat =
            |url: &HubUrl| to.remotes.iter().flat_map(|other| &other.urls).any(|other| other == url);
        if remote.urls.is_empty() {
            return Err(error("this remote needs a `url`"));
        } else if remote.credentials.is_some() && remote.seed.is_some() {
            return Err(error("this remote has both `credentials` and `nkey`").help("keep one"));
        } else if remote.urls.iter().any(is_repeat) {
            return Err(error("an earlier remote has the same URL, and the two would close each other")
                .help("remove one"));
        }
        to.remotes.push(remote);
    }
    Ok(())
}

const REMOTE: &[Setting<Remote>] = &[
    (&["url", "urls"], |to, entry, _| {
        for item in entry.value.items() {
            to.urls.push(HubUrl::parse(item.text()?).map_err(|cause| entry.error(cause))?);
        }
        Ok(())
    }),
    (&["credentials", "creds"], |to, entry, _| {
        // nats-server expands it here, and in no other path.
        let in_home = |path: &PathBuf| Some(std::env::home_dir()?.join(path.strip_prefix("~").ok()?));
        to.credentials = entry.path()?.map(|path| in_home(&path).unwrap_or(path));
        to.signer().map(drop).map_err(|cause| entry.error(cause))
    }),
    (&["nkey", "seed"], |to, entry, _| {
        to.seed = entry.text_if_any()?.map(Secret::new);
        to.signer().map(drop).map_err(|cause| entry.error(cause))
    }),
    (&["deny_imports", "deny_import"], |to, entry, _| set(&mut to.deny_imports, filters(entry)?)),
    (&["deny_exports", "deny_export"], |to, entry, _| set(&mut to.deny_exports, filters(entry)?)),
    (&["no_randomize", "dont_randomize"], |to, entry, _| set(&mut to.keeps_order, entry.boolean()?)),
    (&["ignore_discovered_servers"], |to, entry, _| set(&mut to.ignores_discovered, entry.boolean()?)),
    (&["first_info_timeout"], |to, entry, _| set(&mut to.info_wait, entry.duration()?)),
    (&["disabled"], |to, entry, _| set(&mut to.is_disabled, entry.boolean()?)),
    (&["compression"], |_, _, _| Ok(())),
    (&["tls"], |to, entry, checker| {
        checker.fill(to.tls.insert(ClientTls::default()), entry.block()?, TLS, unserved::IN_A_REMOTES_TLS);
        to.tls.iter().try_for_each(|tls| tls.load().map(drop)).map_err(|cause| entry.error(cause))
    }),
];

const TLS: &[Setting<ClientTls>] = &[
    (&["ca_file"], |to, entry, _| set(&mut to.authority, entry.path()?)),
    (&["cert_file"], |to, entry, _| set(&mut to.certificate, entry.path()?)),
    (&["key_file"], |to, entry, _| set(&mut to.key, entry.path()?)),
    (&["insecure"], |to, entry, _| set(&mut to.trusts_anyone, entry.boolean()?)),
    (&["timeout"], |to, entry, _| set(&mut to.timeout, entry.duration()?)),
    (&["handshake_first", "first", "immediate"], |to, entry, _| set(&mut to.is_first, entry.boolean()?)),
    (&["verify", "verify_and_map"], |_, entry, checker| checker.without_effect(entry)),
];

fn filters(entry: &Entry) -> Read<Vec<Filter>> {
    let items = entry.value.items().iter();
    items
        .map(|item| {
            Filter::parse(item.text()?.as_bytes())
                .map_err(|cause| Diagnostic::error(item.span, cause.to_string()))
        })
        .collect()
}
