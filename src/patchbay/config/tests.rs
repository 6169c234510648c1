use std::time::Duration;

use super::*;
use crate::diagnostics::{Sources, summarize};
use crate::patchbay::read::{Format, read};
use crate::program::links::{Login, Secret, Tls};

fn load(text: &str) -> (Config, Vec<String>) {
    let env = |name: &str| match name {
        "SET" => Some("hunter2,x".to_owned()),
        "EMPTY" => Some(String::new()),
        _ => None,
    };
    let (mut sources, mut problems, mut config) = (Sources::default(), Vec::new(), Config::default());
    let file = sources.add("rules.edn", text);
    for form in read(&sources, file, Format::Edn, &mut problems) {
        assert!(config.read_form(&form, &env, &mut problems));
    }
    (config, summarize(&sources, &problems))
}

#[track_caller]
fn valid(text: &str) -> Config {
    let (config, problems) = load(text);
    assert_eq!(problems, [""; 0]);
    config
}

#[test]
fn lvc_forms_add_up() {
    let lvc = valid(r#"(lvc ["a.>" "b"]) (lvc "c" "d.*") (lvc ("e"))"#).lvc.unwrap();
    assert_eq!(format!("{:?}", lvc.filters), r#"["a.>", "b", "c", "d.*", "e"]"#);
}

#[test]
fn an_export_keeps_every_option_and_hides_its_secrets() {
    let config = valid(
        r#"(export :servers ("a" (env "SET")) :name "n" :creds "c" :user "u" :password (env "SET") :token "hunter2"
           :tls true :tls-ca "ca" :tls-cert "crt" :tls-key "key" :tls-skip-verify true :connect-timeout-ms 1
           :ping-interval-ms 2 :max-reconnect 3 :reconnect-wait-ms 0 :replay-header true :export "out.>")"#,
    );
    assert!(!format!("{config:?}").contains("hunter2"));
    let Export { link, filters, origin_header, replay_header, .. } = config.links.export.unwrap();
    assert_eq!((filters.len(), origin_header, replay_header), (1, false, true));
    assert_eq!(link.servers.iter().map(Secret::expose).collect::<Vec<_>>(), ["a", "hunter2,x"]);
    assert_eq!((link.name, link.creds), (Some("n".into()), Some("c".into())));
    let Login { user, password } = link.login.unwrap();
    assert_eq!((&*user, password.expose(), link.token.unwrap().expose()), ("u", "hunter2,x", "hunter2"));
    let cert_and_key = Some(("crt".into(), "key".into()));
    assert_eq!(
        link.tls,
        Tls { required: true, is_first: false, ca: Some("ca".into()), cert_and_key, skip_verify: true }
    );
    let waits = [link.connect_timeout, link.ping_interval, link.reconnect_wait];
    assert_eq!((waits, link.max_reconnect), ([1, 2, 0].map(|ms| Some(Duration::from_millis(ms))), Some(3)));
}

#[test]
fn imports_are_flat_or_nested_and_have_defaults() {
    let flat = valid(r#"(import :servers "a" :subjects ["x" "y"] :max-reconnect -1)"#).links.import.unwrap();
    let [CoreImport { intake, filters }] = &flat.core[..] else { panic!("{flat:?}") };
    assert_eq!((filters.len(), intake.max_pending, intake.link.max_reconnect), (2, 4096, None));

    let text = r#"(import :core [[:servers "a" :subject "x" :max-pending 8 :origin-header true]]
                          :streams [(:servers "a" :subject ["y"] :stream "S" :consumer "c")])"#;
    let Import { core, streams, .. } = valid(text).links.import.unwrap();
    assert_eq!((core[0].intake.max_pending, core[0].intake.origin_header), (8, true));
    let StreamImport { filter, stream, consumer, catch_up, .. } = &streams[0];
    assert_eq!(format!("{filter} {stream} {consumer} {catch_up}"), "y S c true");
}

#[test]
fn an_overlap_is_no_loop_between_different_servers() {
    valid(r#"(import :servers "a" :subject "x.>") (export :servers ["b" "a:4223"] :export "x.y")"#);
}

#[test]
fn an_entry_overrides_the_flags_beside_the_entries() {
    let text = r#"(import :cache true :local-publish true
                          :core [[:servers "a" :subject "x"] [:servers "a" :subject "y" :cache false]])"#;
    let import = valid(text).links.import.unwrap();
    assert_eq!(import.entries().map(|(intake, _)| intake.is_cached).collect::<Vec<_>>(), [true, false]);
    assert!(import.lets_clients_publish());
}

#[test]
fn the_ways_to_reach_a_remote_are_read_in_each_format() {
    let edn = r#"(export :servers "a" :api-prefix "JS.hub." :nkey "hunter2")
        (import :streams [[:servers "b" :subject "x" :stream "S" :consumer "c" :domain "hub" :tls-first true
                           :cache true :local-publish true]]) (lvc "x")"#;
    let json = r#"[["export", {"servers": "a", "api-prefix": "JS.hub.", "nkey": "hunter2"}],
        ["import", {"streams": [{"servers": "b", "subject": "x", "stream": "S", "consumer": "c", "domain": "hub",
                                 "tls-first": true, "cache": true, "local-publish": true}]}], ["lvc", "x"]]"#;
    let yaml = "export: {servers: a, api-prefix: JS.hub., nkey: hunter2}\nlvc: [x]\nimport:\n  streams:\n    \
        - {servers: b, subject: x, stream: S, consumer: c, domain: hub, tls-first: true, cache: true, local-publish: true}\n";
    for (name, text) in [("r.edn", edn), ("r.json", json), ("r.yml", yaml)] {
        let links = crate::patchbay::Patchbay::parse(name, text).unwrap().config.links;
        assert!(!format!("{links:?}").contains("hunter2"));
        let (export, intake) = (links.export.unwrap().link, links.import.unwrap().streams.remove(0).intake);
        assert_eq!(
            (export.api_prefix.as_deref(), export.nkey.unwrap().expose()),
            (Some("JS.hub"), "hunter2")
        );
        assert_eq!(intake.link.api_prefix.as_deref(), Some("$JS.hub.API"));
        assert!(intake.link.tls.is_first && intake.is_cached && intake.local_publish, "{name}");
    }
}

#[test]
fn each_mistake_is_reported_once_at_its_place() {
    for (text, expected) in [
        (r#"(lvc)"#, "1:1 `lvc` needs a filter"),
        (r#"(lvc [])"#, "1:6 this list is empty"),
        (r#"(lvc "a" "")"#, "1:10 this string is empty"),
        (r#"(lvc "a.>.b")"#, "1:6 this is not a valid filter | `>` must be"),
        (r#"(lvc 1)"#, "1:6 expected a string, found a number"),
        (r#"(lvc (env "EMPTY"))"#, "1:11 the environment variable `EMPTY` is empty"),
        (r#"(lvc (env "OTHER"))"#, "1:11 the environment variable `OTHER` is not set"),
        (r#"(lvc (env SET))"#, "1:11 this is not the name of a variable"),
        (r#"(lvc (env "A" "B"))"#, "1:6 `env` takes one name"),
        (r#"(export)"#, "1:1 an export needs `:servers`"),
        (r#"(bridge :servers "a")"#, "1:1 `bridge` is deprecated"),
        (r#"(export :server "a")"#, "1:9 `:server` is not an option of an export | did you mean `servers`?"),
        (
            r#"(export :servers "a" :subject "b")"#,
            "1:22 `:subject` is not an option of an export | expected one of",
        ),
        (r#"(export :servers "a" "b" "c")"#, "1:22 expected an option, found a string"),
        (r#"(export :servers :tls true)"#, "1:9 `:servers` has no value"),
        (r#"(export :servers "a" :servers "b")"#, "1:22 `:servers` is given twice"),
        (r#"(export :servers "a" :tls "yes")"#, "1:27 expected a boolean, found a string"),
        (r#"(export :servers "a" :user "u")"#, "1:22 `:user` needs `:password`"),
        (r#"(export :servers "a" :tls-key "k")"#, "1:22 `:tls-key` needs `:tls-cert`"),
        (r#"(export :servers "a" :max-reconnect -2)"#, "1:37 `:max-reconnect` takes a whole number"),
        (r#"(export :servers "a" :ping-interval-ms 1.5)"#, "1:40 `:ping-interval-ms` takes a whole number"),
        (r#"(export :servers "a") (export :servers "a")"#, "1:23 a rule file has only one `export`"),
        (
            r#"(import :servers "a" :subject "b") (import :servers "a" :subject "b")"#,
            "1:36 a rule file has only one",
        ),
        (r#"(import :servers "a")"#, "1:1 an import needs `:subject`"),
        (r#"(import :servers "a" :subject "b" :stream "S")"#, "1:35 `:stream` belongs to a JetStream import"),
        (r#"(import :name "n" :core [[:servers "a" :subject "b"]])"#, "1:9 `:name` cannot be mixed"),
        (r#"(import :servers "a" :subject "b.*" :strip-tokens 2)"#, "1:1 `:strip-tokens` leaves nothing"),
        (
            r#"(import :streams [[:servers "a" :subject "{partition}" :stream "S" :consumer "c"]])"#,
            "1:19 each partition needs",
        ),
        (
            r#"(import :servers "a" :subject "p.{partition}" :origin-header true) (export :servers "a" :export "*.1")"#,
            "1:1 the import of \"p.{partition}\" overlaps the export of \"*.1\"",
        ),
        (r#"(export :servers "a" :creds "c" :nkey "n")"#, "1:33 `:nkey` cannot be used with `:creds`"),
        (r#"(export :servers "a" :domain "d" :api-prefix "p")"#, "1:34 `:api-prefix` cannot be used with"),
        (r#"(export :servers "a" :domain "a.b")"#, "1:30 JetStream does not allow this name"),
        (r#"(export :servers "a" :api-prefix "a.*")"#, "1:34 this cannot begin a subject"),
        (r#"(import :servers "a" :subject "b" :domain "d")"#, "1:35 `:domain` belongs to a JetStream import"),
        (
            r#"(import :core [[:servers "a" :subject "b" :local-publish true] [:servers "a" :subject "c"]])"#,
            "1:1 clients cannot publish unless every entry",
        ),
        (
            r#"(import :servers "nats://u:p@LOCALHOST" :subject "a") (export :servers ["b" "127.0.0.1:4222"] :export "a")"#,
            "1:1 the import of \"a\" overlaps",
        ),
        (r#"(import :core [])"#, "1:15 this list is empty"),
        (r#"(import :core [:servers "a"])"#, "1:15 expected a list of entries"),
        (r#"(import :core ["a"])"#, "1:16 expected an entry"),
        (
            r#"(import :streams [[:servers "a" :subject "b" :stream "S"]])"#,
            "1:19 a stream import needs `:consumer`",
        ),
        (
            r#"(import :streams [[:stream "a.b" :servers "a" :subject "b" :consumer "c"]])"#,
            "1:28 JetStream does not",
        ),
        (
            r#"(import :streams [[:subject ["b" "c"] :servers "a" :stream "S" :consumer "c"]])"#,
            "1:34 a stream import",
        ),
    ] {
        let problems = load(text).1;
        assert!(matches!(&problems[..], [only] if only.starts_with(expected)), "{text}\n{problems:#?}");
    }
}

#[test]
fn a_spool_takes_its_size_as_a_number_or_with_a_unit() {
    let export = |options: &str| format!(r#"(export :servers "a" {options})"#);
    for (size, max_bytes) in
        [("", 1 << 30), ("5000000000", 5_000_000_000), (r#""512MB""#, 512 << 20), (r#""2 GiB""#, 2 << 30)]
    {
        let option = if size.is_empty() { "" } else { ":spool-max" };
        let config = valid(&export(&format!(r#":spool "d" {option} {size}"#)));
        assert_eq!(config.links.export.unwrap().spool, Some(Spool { directory: "d".into(), max_bytes }));
    }
    for (options, expected) in [
        (":spool-max 5000", "`:spool-max` needs `:spool`"),
        (":spool true", "expected a string"),
        (r#":spool "d" :spool-max "1.5GB""#, "this is not a size"),
        (r#":spool "d" :spool-max 5000.5"#, "this is not a size"),
        (r#":spool "d" :spool-max true"#, "this is not a size"),
        (r#":spool "d" :spool-max (env "SET")"#, "this is not a size"),
        (r#":spool "d" :spool-max 512"#, "this size is too small"),
        (r#":spool "d" :spool-max -1"#, "this size is too small"),
    ] {
        let problems = load(&export(options)).1;
        assert!(matches!(&problems[..], [only] if only.contains(expected)), "{problems:?}");
    }
}

#[test]
fn a_standby_is_the_same_in_each_syntax() {
    let standby =
        |file, text| crate::patchbay::Patchbay::parse(file, text).unwrap().config.links.standby.unwrap();
    let edn = standby("rules.edn", r#"(standby :servers "a" :bucket "b" :lease-ms 500 :domain "hub")"#);
    assert_eq!((&*edn.bucket, &*edn.key, edn.lease), ("b", "lease", Duration::from_millis(500)));
    let json = r#"["standby", {"servers": "a", "bucket": "b", "lease-ms": 500, "domain": "hub"}]"#;
    assert_eq!(standby("rules.json", json), edn);
    assert_eq!(
        standby("rules.yml", "standby:\n  servers: a\n  bucket: b\n  lease-ms: 500\n  domain: hub\n"),
        edn
    );
}

#[test]
fn a_standby_says_what_is_wrong_with_it() {
    for (options, expected) in [
        (r#":servers "a""#, "a standby needs `:bucket`"),
        (r#":bucket "b""#, "a standby needs `:servers`"),
        (r#":servers "a" :bucket "a.b""#, "this cannot name a bucket or a key"),
        (r#":servers "a" :bucket "b" :key "*""#, "this cannot name a bucket or a key"),
        (r#":servers "a" :bucket "b" :lease-ms 3"#, "`:lease-ms` takes a whole number"),
        (r#":servers "a" :bucket "b" :lease-ms 3600001"#, "`:lease-ms` takes a whole number"),
        (r#":servers "a" :bucket "b" :lease 3000"#, "`:lease` is not an option of a standby"),
        (r#":servers "a" :bucket "b") (standby :servers "a" :bucket "c""#, "only one `standby`"),
    ] {
        let problems = load(&format!("(standby {options})")).1;
        assert!(matches!(&problems[..], [only] if only.contains(expected)), "{problems:?}");
    }
}
