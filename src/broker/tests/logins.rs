//! Logging in, and being judged again at a reload.

use data_encoding::{BASE64, BASE64URL_NOPAD};
use jackfield_limits::{PASSWORD_CHECKS, PASSWORD_WAIT_MS};
use nkeys::KeyPair;
use serde_json::Value;

use super::*;

const VIOLATION: &str = "-ERR 'Authorization Violation'\r\n";
const ANN: &str = r#","user":"ann","pass":"s3cret""#;

pub fn user(name: &str, password: &str, permissions: Permissions) -> User {
    User {
        login: Login::Password { name: name.into(), password: Password::parse(password).unwrap() },
        permissions,
    }
}

fn only_ann(password: &str) -> Logins {
    Logins { users: vec![user("ann", password, Permissions::default())], ..Logins::default() }
}

fn hash(password: &str) -> String {
    bcrypt::hash(password, 4).unwrap()
}

impl Rig {
    pub fn guarded_by(logins: Logins) -> Self {
        let mut rig = Self::new();
        rig.broker.set_logins(logins, rig.now);
        rig
    }

    fn admits(&mut self, options: &str) -> bool {
        let client = self.client(options, "");
        self.check_passwords();
        let output = self.ask(client, "PING\r\n");
        assert!([VIOLATION, "PONG\r\n"].contains(&output.as_str()), "{output}");
        self.broker.is_open(client)
    }

    /// Returns how many it took.
    fn check_passwords(&mut self) -> usize {
        let mut one = || {
            let verdict = self.broker.next_password_check()?.run();
            self.broker.finish_password_check(verdict, self.now);
            Some(())
        };
        std::iter::from_fn(&mut one).count()
    }

    fn greeted(&mut self) -> (ClientId, Value) {
        let id = self.connect();
        (id, serde_json::from_str(self.read(id).strip_prefix("INFO ").unwrap()).unwrap())
    }
}

#[test]
fn only_the_exact_password_or_token_is_admitted() {
    for secret in ["s3cret".to_owned(), hash("s3cret")] {
        let mut rig = Rig::guarded_by(only_ann(&secret));
        assert!(rig.admits(ANN));
        for (name, password) in
            [("ann", "s3cre"), ("ann", "s3cret "), ("ann", ""), ("bob", "s3cret"), ("", "s3cret")]
        {
            assert!(!rig.admits(&format!(r#","user":"{name}","pass":"{password}""#)), "{name} {password}");
        }
        assert!(!rig.admits("") && !rig.admits(r#","auth_token":"s3cret""#) && rig.admits(ANN));
        assert_eq!(rig.broker.counters().failed_logins, 7);

        let mut rig = Rig::guarded_by(Logins { token: Password::parse(&secret).ok(), ..Logins::default() });
        assert!(rig.admits(r#","auth_token":"s3cret""#));
        assert!(!rig.admits(r#","auth_token":"s3creT""#) && !rig.admits(ANN) && !rig.admits(""));
    }
}

#[test]
fn a_hash_is_not_its_own_password() {
    let hash = hash("s3cret");
    assert!(!Rig::guarded_by(only_ann(&hash)).admits(&format!(r#","user":"ann","pass":"{hash}""#)));
    assert!(Password::parse(&hash[..59]).is_err());
    assert!(!format!("{:?}", only_ann(&hash)).contains(&hash[7..]));
}

#[test]
fn nothing_is_served_before_login() {
    let mut rig = Rig::guarded_by(only_ann("s3cret"));
    let witness = rig.client(ANN, "SUB > 1\r\n");
    let after_failure =
        format!("CONNECT {{\"verbose\":false,\"pedantic\":false}}\r\n{}", publish("a", "x").repeat(9));
    for input in ["PING\r\n", "SUB > 1\r\n", "PUB a 1\r\nx\r\n", "PUB a 1000000\r\n", "x", &after_failure] {
        let (stranger, info) = rig.greeted();
        assert_eq!(info["auth_required"], true);
        assert_eq!(rig.ask(stranger, input), VIOLATION, "{input}");
    }
    assert_eq!(rig.read(witness), "");
}

#[test]
fn half_a_login_times_out() {
    let mut rig = Rig::guarded_by(only_ann("s3cret"));
    let ((dawdler, _), prompt) = (rig.greeted(), rig.client(ANN, ""));
    rig.wait_until(1999);
    assert_eq!(rig.ask(dawdler, "CONNECT {"), "");
    rig.wait_until(2000);
    assert_eq!(rig.read(dawdler), "-ERR 'Authentication Timeout'\r\n");
    assert!(rig.broker.is_open(prompt));
}

#[test]
fn input_waits_for_bcrypt_wherever_it_is_cut() {
    let (logins, input) = (only_ann(&hash("s3cret")), format!("CONNECT {{\"echo\":true{ANN}}}\r\nPING\r\n"));
    for cut in [0, 10] {
        let mut rig = Rig::guarded_by(logins.clone());
        let (client, _) = rig.greeted();
        rig.send(client, &input[..cut]);
        let rest = rig.broker.receive(client, &input.as_bytes()[cut..], rig.now, || false);
        assert_eq!(rig.broker.receive(client, rest, rig.now, || false), b"PING\r\n");
        assert_eq!((rig.read(client).as_str(), rig.broker.next_resumed()), ("", None));
        assert_eq!((rig.check_passwords(), rig.broker.next_resumed()), (1, Some(client)));
        assert_eq!(rig.ask(client, "PING\r\n"), "+OK\r\nPONG\r\n");
    }
}

#[test]
fn a_crowd_with_one_password_costs_one_check() {
    let mut rig = Rig::guarded_by(only_ann(&hash("s3cret")));
    let crowd: Vec<_> = (0..50).map(|_| rig.client(ANN, "")).collect();
    assert_eq!(rig.check_passwords(), 1);
    assert!(crowd.into_iter().all(|client| rig.ask(client, "PING\r\n") == "PONG\r\n"));
}

#[test]
fn checks_are_bounded_and_a_late_verdict_admits_nobody_else() {
    let mut rig = Rig::guarded_by(only_ann(&hash("s3cret")));
    let right = rig.client(ANN, "");
    let guessers: Vec<_> =
        (0..9).map(|n| rig.client(&format!(r#","user":"ann","pass":"{n}""#), "")).collect();
    let mut checks: Vec<_> = std::iter::from_fn(|| rig.broker.next_password_check()).collect();
    assert_eq!(checks.len(), PASSWORD_CHECKS);
    rig.broker.disconnect(right);
    let (heir, _) = rig.greeted();
    rig.broker.finish_password_check(checks.remove(0).run(), rig.now);
    assert_eq!((heir, rig.ask(heir, "PING\r\n").as_str()), (right, VIOLATION));
    rig.wait_until(PASSWORD_WAIT_MS);
    assert!(guessers.into_iter().all(|guesser| !rig.broker.is_open(guesser)));
    assert!(rig.broker.next_password_check().is_none());
}

#[test]
fn an_nkey_must_sign_this_connections_nonce() {
    let (key, other) = (KeyPair::new_user(), KeyPair::new_user());
    let login = Login::NKey(NKey::parse(&key.public_key()).unwrap());
    let users = vec![User { login, permissions: Permissions::default() }];
    let mut rig = Rig::guarded_by(Logins { users, ..Logins::default() });
    let (_, earlier) = rig.greeted();
    for (signer, encoding, replayed, expected) in [
        (&key, &BASE64URL_NOPAD, None, "+OK\r\n"),
        (&key, &BASE64, None, "+OK\r\n"),
        (&key, &BASE64, Some(&earlier), VIOLATION),
        (&other, &BASE64, None, VIOLATION),
    ] {
        let (client, info) = rig.greeted();
        let nonce = replayed.unwrap_or(&info)["nonce"].as_str().unwrap();
        let signature = encoding.encode(&signer.sign(nonce.as_bytes()).unwrap());
        let connect = format!("CONNECT {{\"nkey\":\"{}\",\"sig\":\"{signature}\"}}\r\n", key.public_key());
        assert_eq!(rig.ask(client, &connect), expected);
    }
    assert!(!rig.admits(&format!(r#","user":"{}""#, key.public_key())));
    assert!(!rig.admits(&format!(r#","nkey":"{}","sig":"AAAA""#, key.public_key())));
    for text in [key.seed().unwrap(), KeyPair::new_account().public_key(), "U".repeat(56), String::new()] {
        assert!(NKey::parse(&text).is_err());
    }
}

#[test]
fn no_auth_user_stands_in_for_missing_credentials_but_not_wrong_ones() {
    let mut rig = Rig::guarded_by(Logins { no_auth_user: Some("ann".into()), ..only_ann("s3cret") });
    assert!(rig.admits("") && rig.admits(ANN) && !rig.admits(r#","user":"ann","pass":"no""#));
}

#[test]
fn a_mapped_certificate_is_the_only_credential() {
    let mut rig = Rig::guarded_by(Logins { maps_certificates: true, ..only_ann("") });
    assert!(!rig.admits(r#","user":"ann""#));
    for (name, expected) in [("ann", "+OK\r\n"), ("bob", VIOLATION)] {
        let (client, _) = rig.greeted();
        rig.broker
            .note_tls(client, TlsSession { names: vec!["x".into(), name.into()], ..TlsSession::default() });
        assert_eq!(rig.ask(client, "CONNECT {}\r\n"), expected);
    }
}

#[test]
fn a_reload_keeps_exactly_those_whose_credentials_still_hold() {
    for (after, stays) in [
        (only_ann("s3cret"), true),
        (only_ann(&hash("s3cret")), true),
        (Logins::default(), true),
        (only_ann("new"), false),
        (only_ann(&hash("new")), false),
        (Logins { token: Password::parse("s3cret").ok(), ..Logins::default() }, false),
    ] {
        let mut rig = Rig::guarded_by(only_ann("s3cret"));
        let client = rig.client(ANN, "SUB a 1\r\n");
        rig.broker.set_logins(after, rig.now);
        rig.check_passwords();
        assert_eq!(rig.ask(client, &publish("a", "")), if stays { "MSG a 1 0\r\n\r\n" } else { VIOLATION });
    }
}
