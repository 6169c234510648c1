//! The `authorization` block: credentials, users and their permissions.
//!
//! An error about a secret points at its key, which keeps the value out of the message.

use super::syntax::{Entry, Value};
use super::unserved;
use super::values::{Checker, Read, Setting, Unserved, set};
use crate::broker::{ClientKind, Grant, Login, NKey, Password, Permissions, Responses, Rights};
use crate::diagnostics::{Diagnostic, Span};
use crate::settings::LoginRequest;

pub fn read(to: &mut LoginRequest, entry: &Entry, checker: &mut Checker<'_>) -> Read<()> {
    checker.fill(to, entry.block()?, AUTHORIZATION, unserved::IN_AUTHORIZATION);
    // A variable named `PASS` is read as this setting too.
    if let Some(&key) = checker.places.get("authorization.password")
        && to.user.is_none()
        && !to.users.is_empty()
        && !checker.document.variables.contains(&key)
    {
        checker.warn(key, "this password has no `user` beside it, so only `users` can log in");
    }
    Ok(())
}

/// For a listener's own block, which has one user or a token.
pub fn read_single(to: &mut LoginRequest, entry: &Entry, checker: &mut Checker<'_>) -> Read<()> {
    const LISTS: &[Unserved] = &[(
        &["users", "permissions", "default_permissions"],
        Entry::is_unset,
        "put them in the `authorization` at the top level",
    )];
    checker.fill(to, entry.block()?, &AUTHORIZATION[..OF_SINGLE_LOGIN], LISTS);
    Ok(())
}

/// How many of the first settings below are for one user or a token.
const OF_SINGLE_LOGIN: usize = 4;

const AUTHORIZATION: &[Setting<LoginRequest>] = &[
    (&["user", "username"], |to, entry, _| set(&mut to.user, entry.text()?)),
    (&["password", "pass"], |to, entry, _| set(&mut to.password, password(entry).and(entry.text())?)),
    (&["token"], |to, entry, _| set(&mut to.token, password(entry).and(entry.text())?)),
    (&["timeout"], |to, entry, _| set(&mut to.timeout, entry.duration()?)),
    (&["users"], users),
    (&["default_permissions", "default_permission", "permissions"], |to, entry, checker| {
        set(&mut to.default_permissions, permissions(entry, checker)?)
    }),
];

#[derive(Default)]
struct UserRequest {
    name: Option<String>,
    password: Option<Password>,
    nkey: Option<NKey>,
    permissions: Option<Permissions>,
    kinds: Option<Vec<ClientKind>>,
}

const USER: &[Setting<UserRequest>] = &[
    (&["user", "username"], |to, entry, _| set(&mut to.name, entry.text()?)),
    (&["password", "pass"], |to, entry, _| set(&mut to.password, password(entry)?)),
    (&["allowed_connection_types", "connection_types", "clients"], |to, entry, _| {
        set(&mut to.kinds, (!entry.is_unset()).then(|| kinds(entry)).transpose()?)
    }),
    (&["nkey"], |to, entry, _| {
        set(&mut to.nkey, NKey::parse(&entry.text()?).map_err(|cause| entry.error(cause))?)
    }),
    (&["permissions", "permission", "authorization"], |to, entry, checker| {
        set(&mut to.permissions, permissions(entry, checker)?)
    }),
];

fn kinds(entry: &Entry) -> Read<Vec<ClientKind>> {
    let mut kinds = Vec::new();
    for item in entry.value.items() {
        kinds.extend_from_slice(match &*item.text()?.to_uppercase() {
            "STANDARD" => &[ClientKind::Nats, ClientKind::Http],
            "WEBSOCKET" => &[ClientKind::WebSocket],
            "MQTT" => &[ClientKind::Mqtt],
            "LEAFNODE" | "LEAFNODE_WS" | "MQTT_WS" | "IN_PROCESS" => &[],
            _ => return Err(item.expected("STANDARD, WEBSOCKET or MQTT")),
        });
    }
    Ok(kinds)
}

fn password(entry: &Entry) -> Read<Password> {
    Password::parse(&entry.text()?).map_err(|cause| entry.error(cause))
}

fn users(to: &mut LoginRequest, entry: &Entry, checker: &mut Checker<'_>) -> Read<()> {
    if entry.value.items().is_empty() {
        return Err(entry.error("there are no users, so nobody could connect"));
    }
    for item in entry.value.items() {
        let entries = item.block().ok_or_else(|| entry.error("each of `users` is a block in braces"))?;
        let (mut user, known_problems) = (UserRequest::default(), checker.problems.len());
        checker.fill(&mut user, entries, USER, unserved::IN_AUTHORIZATION);
        if checker.problems.len() == known_problems {
            let login = checker.note(login(user.name, user.password, user.nkey, item.span));
            to.users.extend(login.map(|login| (login, user.permissions, user.kinds)));
        }
    }
    Ok(())
}

fn login(name: Option<String>, password: Option<Password>, nkey: Option<NKey>, span: Span) -> Read<Login> {
    match (name, password, nkey) {
        (None, None, Some(nkey)) => Ok(Login::NKey(nkey)),
        (_, _, Some(_)) => Err("a user with an `nkey` has no `user` or `password`".to_owned()),
        (Some(name), password, None) if !name.is_empty() => password
            .map_or_else(|| Password::parse(""), Ok)
            .map(|password| Login::Password { name, password }),
        _ => Err("a user needs a name in `user`, or an `nkey`".to_owned()),
    }
    .map_err(|cause| Diagnostic::error(span, cause))
}

fn permissions(entry: &Entry, checker: &mut Checker<'_>) -> Read<Permissions> {
    let mut permissions = Permissions::default();
    checker.fill(&mut permissions, entry.block()?, PERMISSIONS, &[]);
    Ok(permissions)
}

const PERMISSIONS: &[Setting<Permissions>] = &[
    (&["publish", "pub", "import"], |to, entry, checker| {
        set(&mut to.publish, rights(entry, checker, Grant::publish))
    }),
    (&["subscribe", "sub", "export"], |to, entry, checker| {
        set(&mut to.subscribe, rights(entry, checker, Grant::subscribe))
    }),
    (&["allow_responses", "publish_allow_responses"], |to, entry, checker| {
        let Some(entries) = entry.value.block() else {
            return set(&mut to.responses, entry.boolean()?.then(Responses::default));
        };
        checker.fill(to.responses.insert(Responses::default()), entries, RESPONSES, &[]);
        Ok(())
    }),
];

/// A negative figure means no limit, and zero the default.
const RESPONSES: &[Setting<Responses>] = &[
    (&["max", "max_msgs", "max_messages", "max_responses"], |to, entry, _| {
        match entry.number(i64::MIN..=i64::MAX)? {
            0 => Ok(()),
            most => set(&mut to.max, u64::try_from(most).ok()),
        }
    }),
    (&["expires", "expiration", "ttl"], |to, entry, _| {
        if entry.value.text()?.starts_with('-') {
            return set(&mut to.expires_ms, None);
        }
        entry.duration()?.map_or(Ok(()), |time| set(&mut to.expires_ms, time.as_millis() as i64))
    }),
];

#[derive(Default)]
struct Subjects {
    allow: Vec<Value>,
    deny: Vec<Value>,
}

const SUBJECTS: &[Setting<Subjects>] = &[
    (&["allow"], |to, entry, _| set(&mut to.allow, entry.value.items())),
    (&["deny"], |to, entry, _| set(&mut to.deny, entry.value.items())),
];

/// The subjects to allow, or a block of `allow` and `deny`.
fn rights(entry: &Entry, checker: &mut Checker<'_>, grant: fn(&str) -> Result<Grant, String>) -> Rights {
    let mut subjects = Subjects::default();
    match entry.value.block() {
        Some(entries) => checker.fill(&mut subjects, entries, SUBJECTS, &[]),
        None => subjects.allow = entry.value.items().to_vec(),
    }
    let read = |item: &Value| grant(item.text()?).map_err(|cause| Diagnostic::error(item.span, cause));
    let mut grants =
        |items: &[Value]| items.iter().filter_map(|item| checker.note(read(item))).collect::<Vec<_>>();
    Rights {
        allow: Some(grants(&subjects.allow)).filter(|allow| !allow.is_empty()),
        deny: grants(&subjects.deny),
    }
}
