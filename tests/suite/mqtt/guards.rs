//! Logins, permissions, TLS and limits.

use super::Gateway;
use crate::bridge::remote::stop;
use crate::support::{CERTIFICATES, Process, Program, Site};

/// What `mosquitto_pub` exits with, which is the code in CONNACK if there was one.
fn status(gateway: &Gateway, args: &[&str]) -> Option<i32> {
    gateway.try_publish(&[&["-t", "a", "-n"], args].concat()).status
}

#[test]
#[ignore = "needs Mosquitto's clients"]
fn devices_are_the_servers_users_with_their_permissions() {
    let config = format!(
        r#"authorization {{users: [
             {{user: ann, password: "{}", permissions: {{publish: "ok.>", subscribe: ["ok.>", ok, "half.>"]}}}}
             {{user: bob, password: p, allowed_connection_types: [STANDARD]}}
             {{user: guest, allowed_connection_types: [MQTT]}}]}}
           mqtt {{no_auth_user: guest}}"#,
        bcrypt::hash("s3cret", 4).unwrap()
    );
    let (gateway, ann) = (Gateway::start("", &config, &[]), &["-u", "ann", "-P", "s3cret"][..]);
    let tried = [ann, &[], &["-u", "ann", "-P", "wrong"], &["-u", "bob", "-P", "p"]]
        .map(|login| status(&gateway, login));
    assert_eq!(tried, [Some(0), Some(0), Some(5), Some(5)]);
    assert_eq!(
        ["ok/#", "half/#", "half/+", "#"].map(|filter| gateway.subscribe(filter, ann).1),
        ["0", "128", "0", "128"]
    );
    gateway.publish("no", "1", &[ann, &["-r"]].concat());
    gateway.publish("ok/a", "2", &[ann, &["-r"]].concat());
    assert_eq!(gateway.subscribe("#", &[]).0.take(1), ["ok/a|2 q0 r1"]);
    let address = &gateway.server.address;
    let by_nats = |login| {
        gateway
            .site
            .command(Program::Jackfield, &["pub", "-s", &format!("{login}@{address}"), "a", "1"])
            .output()
    };
    assert_eq!(["bob:p", "guest:"].map(|login| by_nats(login).unwrap().status.success()), [true, false]);
}

#[test]
#[ignore = "needs Mosquitto's clients"]
fn the_listener_may_have_a_token_of_its_own() {
    let gateway = Gateway::start("", "authorization {token: other}\nmqtt {authorization {token: t}}", &[]);
    assert_eq!(
        ["t", "other"].map(|token| status(&gateway, &["-u", "anyone", "-P", token])),
        [Some(0), Some(5)]
    );
}

#[test]
#[ignore = "needs Mosquitto's clients"]
fn a_certificate_names_its_user_whether_tls_is_the_listeners_or_the_servers() {
    let (tls, users) = (
        format!("tls {{{CERTIFICATES}, verify_and_map: true}}"),
        "authorization {users: [{user: alice.example}]}",
    );
    for config in [format!("{users}\nmqtt {{{tls}}}"), format!("{users}\n{tls}")] {
        let gateway = Gateway::start("", &config, &[]);
        let with = |name| {
            status(
                &gateway,
                &["--cafile", "ca.pem", "--cert", &format!("{name}.pem"), "--key", &format!("{name}.key")],
            )
        };
        assert_eq!(["alice", "bob"].map(with), [Some(0), Some(5)]);
        assert_ne!(status(&gateway, &["-u", "alice.example"]), Some(0));
    }
    let site = Site::new();
    site.write("conf", &format!("{users}\n{tls}\nmqtt {{port: -1}}"));
    assert!(
        Process::run(&mut site.command(Program::Jackfield, &["-t", "-c", "conf"]), "")
            .stderr
            .contains("by name alone")
    );
}

#[test]
#[ignore = "needs Mosquitto's clients"]
fn what_is_too_large_too_new_or_not_mqtt_closes_only_its_own_connection() {
    let gateway = Gateway::start("", "max_payload: 100", &[]);
    let (mut bystander, _) = gateway.subscribe("a", &[]);
    let (connect, accepted) = (&b"\x10\x0c\0\x04MQTT\x04\x02\0\0\0\0"[..], &b"\x20\x02\0\0"[..]);
    for (input, answer) in [
        (&b"\x10\xff\xff\xff\x7f"[..], &[][..]),
        (b"CONNECT {}\r\n", &[]),
        (b"\x10\x0d\0\x04MQTT\x05\x02\0\0\0\0\0", b"\x20\x02\0\x01"),
        (&[connect, b"\x30\xff\xff\xff\x7f"].concat(), accepted),
        (&[connect, b"\x30\x68\0\x01a", &[0; 101]].concat(), accepted),
        (&[connect, b"\x82\x05\0\x01\0\x09a"].concat(), accepted),
    ] {
        assert_eq!(gateway.converse(input), answer, "{}", input.escape_ascii());
    }
    assert!(
        gateway.try_publish(&["-t", "a", "-n", "-V", "5"]).stderr.contains("Unsupported Protocol Version")
    );
    gateway.publish("a", "still here", &["-V", "31"]);
    assert_eq!(bystander.take(1), ["a|still here q0 r0"]);
    assert!(stop(gateway.server).contains("is this the right port?"));
}
