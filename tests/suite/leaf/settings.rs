//! What is refused or warned of before any link is made.

use crate::support::{Finished, Scratch};

fn test_config(leafnodes: &str) -> Finished {
    Scratch::with("conf", format!("leafnodes {{\n{leafnodes}\n}}")).run(&["-t", "-c", "conf"], "")
}

#[test]
fn what_is_not_served_is_refused_by_name_and_no_secret_is_shown() {
    let remote =
        |settings: &str| format!("remotes: [{{\nurl: \"nats://u:hunter2@127.0.0.1\"\n{settings}\n}}]");
    for (leafnodes, cause) in [
        ("port: 7422".to_owned(), "not a hub"),
        (remote("account: A"), "does not serve `account`"),
        (remote("hub: true"), "does not serve `hub`"),
        (remote("ws_compression: true"), "does not serve `ws_compression`"),
        (remote("url: \"ws://hunter2@127.0.0.1\""), "WebSocket"),
        (remote("url: \"nats://u:hunter/2@127.0.0.1\""), "%2F"),
        (remote("deny_imprts: a"), "deny_imports"),
        (remote("deny_exports: \"a..b\""), "empty token"),
        (remote("credentials: missing"), "cannot read missing"),
        (remote("nkey: SUhunter2"), "must be a user's seed"),
        (remote("tls {cert_file: conf}"), "go together"),
        ("remotes: [{no_randomize: true}]".to_owned(), "needs a `url`"),
    ] {
        let Finished { status, stderr, .. } = test_config(&leafnodes);
        assert!(
            status == Some(1)
                && stderr.contains(cause)
                && stderr.contains("conf:")
                && !stderr.contains("hunter"),
            "{stderr}"
        );
    }
    let served =
        remote("account: \"$G\", compression: s2_auto, no_randomize: true, first_info_timeout: \"3s\"");
    assert_eq!(test_config(&format!("reconnect: 2\n{served}")).stderr, "");
}

#[test]
fn a_broad_filter_and_a_consume_are_warned_of_only_if_a_hub_is_asked() {
    for (rules, warning) in [
        (r#"(on ">" (count!))"#, "hides the cluster's no-responders"),
        (r#"(lvc "*.>")"#, "hides the cluster's no-responders"),
        (r#"(on "a" :consume true (count!))"#, "`:consume` cannot hide"),
        (r#"(export :servers "127.0.0.1" :export "a") (on "a" (count!))"#, "the `export` carries too"),
        (r#"(import :servers "127.0.0.1" :subject "a" :local-publish true) (on "a" (count!))"#, "twice"),
        (r#"(on "p.{partition}" (count!))"#, "without --partitions"),
        (r#"(on ">" :local true :consume true (count!))"#, ""),
    ] {
        let files = Scratch::with("rules.edn", rules)
            .and("conf", r#"leafnodes {remotes: [{url: "127.0.0.1", deny_imports: ">"}]}"#);
        let stderr = files.run(&["-t", "rules.edn", "--leaf", "127.0.0.1"], "").stderr;
        assert!(stderr.contains(warning) && stderr.is_empty() == warning.is_empty(), "{stderr}");
        for args in [&["-t", "rules.edn"][..], &["-t", "rules.edn", "-c", "conf"]] {
            assert_eq!(files.run(args, "").stderr.is_empty(), !rules.contains("partition"));
        }
    }
}

#[test]
fn partitions_are_filled_in_for_the_test_commands_too() {
    let files = Scratch::with("rules.edn", r#"(on "p.n{partition}" (publish! "out" payload))"#);
    let args = ["soundcheck", "rules.edn", "--label", "--engine", "both", "--partitions", "1-2"];
    assert_eq!(files.run(&args, "p.n0|0\np.n1|1\np.n2|2\n").emissions(), "out|1\nout|2\n");
}
