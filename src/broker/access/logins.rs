//! The users of a server, and the decision on what a client presents.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use super::Permissions;
use super::secrets::{self, AcceptedPasswords, Challenge, CheckedPassword, NKey, Password};
use crate::broker::clients::profile::ClientKind;

/// The ways to log in. With none, anyone may do anything.
#[derive(Clone, Debug, Default)]
pub struct Logins {
    pub token: Option<Password>,
    pub users: Vec<User>,
    /// The user that a client without credentials becomes.
    pub no_auth_user: Option<String>,
    /// Whether a client's certificate names its user, in place of any other credential.
    pub maps_certificates: bool,
    /// Those for MQTT, if they are not the same.
    pub of_devices: Option<Box<Self>>,
}

#[derive(Clone, Debug)]
pub struct User {
    pub login: Login,
    pub permissions: Permissions,
}

#[derive(Clone, Debug)]
pub enum Login {
    Password { name: String, password: Password },
    NKey(NKey),
}

impl Login {
    fn name(&self) -> &str {
        match self {
            Self::Password { name, .. } => name,
            Self::NKey(key) => key.as_str(),
        }
    }
}

impl Logins {
    pub fn is_open(&self) -> bool {
        self.token.is_none() && self.users.is_empty() && !self.maps_certificates
    }

    /// Finds what contradicts itself.
    pub fn check(&self) -> Result<(), String> {
        if self.token.is_some() && !self.users.is_empty() {
            return Err("there is both a token and a user; keep one kind of login".into());
        }
        let mut names = HashSet::new();
        if let Some(name) = self.users.iter().map(|user| user.login.name()).find(|&name| !names.insert(name))
        {
            return Err(format!("the user {name:?} is listed twice; remove one"));
        }
        match &self.no_auth_user {
            Some(name) if !names.contains(name.as_str()) => {
                Err(format!("`no_auth_user` names {name:?}, who is not a user; add them to `users`"))
            }
            _ => Ok(()),
        }
    }
}

/// What a client says about itself. Parts that are absent are empty.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Credentials {
    pub user: String,
    pub password: String,
    pub token: String,
    pub nkey: String,
    pub signature: String,
}

/// All that a login is decided on. It is kept, since a reload decides again.
#[derive(Default)]
pub struct Proof {
    pub credentials: Credentials,
    pub nonce: Option<String>,
    /// The identities in a verified client certificate.
    pub certified: Vec<String>,
}

/// Who a client is, once logged in.
#[derive(Default)]
pub struct Account {
    /// Differs among the users of one configuration.
    pub number: u32,
    /// Empty for a token, and on an open server.
    pub name: String,
    pub permissions: Permissions,
}

pub enum Decision {
    Admit(Arc<Account>),
    Refuse,
    /// Ask again once its outcome is recorded.
    Pending(Challenge),
}

#[derive(Default)]
pub struct Authenticators {
    /// For WebSocket and HTTP too.
    pub nats: Authenticator,
    pub mqtt: Authenticator,
}

impl Authenticators {
    pub fn replace(&mut self, mut logins: Logins) {
        self.mqtt = self.mqtt.successor(logins.of_devices.take().map_or_else(|| logins.clone(), |own| *own));
        self.nats = self.nats.successor(logins);
    }
}

impl Index<ClientKind> for Authenticators {
    type Output = Authenticator;

    fn index(&self, kind: ClientKind) -> &Authenticator {
        if kind == ClientKind::Mqtt { &self.mqtt } else { &self.nats }
    }
}

impl IndexMut<ClientKind> for Authenticators {
    fn index_mut(&mut self, kind: ClientKind) -> &mut Authenticator {
        if kind == ClientKind::Mqtt { &mut self.mqtt } else { &mut self.nats }
    }
}

/// [`Logins`], arranged for deciding.
#[derive(Default)]
pub struct Authenticator {
    token: Option<Password>,
    users: HashMap<String, (Login, Arc<Account>)>,
    no_auth_user: Option<String>,
    maps_certificates: bool,
    is_guarded: bool,
    has_nkeys: bool,
    anonymous: Arc<Account>,
    accepted: AcceptedPasswords,
}

impl Authenticator {
    /// The authenticator for `logins`, which remembers the bcrypt checks that still apply.
    fn successor(&self, logins: Logins) -> Self {
        let passwords = logins.users.iter().filter_map(|user| match &user.login {
            Login::Password { password, .. } => Some(password),
            Login::NKey(_) => None,
        });
        let entry = |(number, User { login, permissions })| {
            let name = login.name().to_owned();
            (name.clone(), (login, Arc::new(Account { number, name, permissions })))
        };
        Self {
            accepted: self.accepted.about(passwords.chain(&logins.token)),
            is_guarded: !logins.is_open(),
            has_nkeys: logins.users.iter().any(|user| matches!(user.login, Login::NKey(_))),
            token: logins.token,
            users: (0..).zip(logins.users).map(entry).collect(),
            no_auth_user: logins.no_auth_user,
            maps_certificates: logins.maps_certificates,
            anonymous: Arc::default(),
        }
    }

    pub fn nonce(&self) -> Option<String> {
        self.has_nkeys.then(secrets::nonce).flatten()
    }

    pub fn record(&mut self, checked: CheckedPassword) {
        self.accepted.record(checked);
    }

    /// The account of a client that presents nothing, if it may stay.
    pub fn guest(&self) -> Option<Arc<Account>> {
        if !self.is_guarded {
            return Some(Arc::clone(&self.anonymous));
        }
        let name = self.no_auth_user.as_ref().filter(|_| !self.maps_certificates)?;
        self.users.get(name).map(|(_, account)| Arc::clone(account))
    }

    /// The account that a user of this name now has.
    pub fn account_named(&self, name: &str) -> Option<Arc<Account>> {
        let anonymous = Some(&self.anonymous).filter(|_| name.is_empty() && self.users.is_empty());
        self.users.get(name).map(|(_, account)| account).or(anonymous).cloned()
    }

    pub fn decide(&self, proof: &Proof, kind: ClientKind) -> Decision {
        match self.identify(proof) {
            Decision::Admit(account) if !account.permissions.may_use(kind) => Decision::Refuse,
            decision => decision,
        }
    }

    fn identify(&self, proof: &Proof) -> Decision {
        let Credentials { user, password, token, nkey, signature } = &proof.credentials;
        let by_password = |expected, given, account: &Arc<Account>| match self.accepted.judge(expected, given)
        {
            Ok(true) => Decision::Admit(Arc::clone(account)),
            Ok(false) => Decision::Refuse,
            Err(challenge) => Decision::Pending(challenge),
        };
        let account = if self.maps_certificates {
            proof
                .certified
                .iter()
                .find_map(|name| self.users.get(name))
                .map(|(_, account)| Arc::clone(account))
        } else if !self.is_guarded || proof.credentials == Credentials::default() {
            self.guest()
        } else if let Some(expected) = &self.token {
            return by_password(expected, token, &self.anonymous);
        } else {
            match self.users.get(if self.has_nkeys && !nkey.is_empty() { nkey } else { user }) {
                Some((Login::Password { password: expected, .. }, account)) => {
                    return by_password(expected, password, account);
                }
                Some((Login::NKey(key), account)) => proof
                    .nonce
                    .as_ref()
                    .filter(|nonce| key.signed(nonce, signature))
                    .map(|_| Arc::clone(account)),
                None => None,
            }
        };
        account.map_or(Decision::Refuse, Decision::Admit)
    }
}
