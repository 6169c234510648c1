use Kind::*;

use super::*;

fn grok(pattern: &str) -> Plan {
    planned(&format!("grok {}", serde_json::json!([pattern])), &open(&[]))
}

#[test]
fn the_first_pattern_that_matches_gives_the_fields() {
    let call = r#"grok ["^%{LEVEL:level} (%{INT:n.a}|#(?P<n.a>x))", "(?<rest>[(%{].+)"], {"patterns": {"LEVEL": "(?i)lo|hi"}}"#;
    let plan = planned(call, &open(&[("level", Type::Str), ("unused", Type::Int)]));
    assert_eq!(plan.to_string(), "grok -> {level: str, unused: i64, n: {a: str}, rest: str}");
    check(
        &plan,
        &[
            ("HI -4", r#"{"level":"HI","n":{"a":"-4"}}"#, &[]),
            ("lo #x", r#"{"level":"lo","n":{"a":"x"}}"#, &[]),
            ("lo #X %\né", r#"{"rest":"%\né"}"#, &[]),
            ("nothing", "null", &[Unparsable]),
        ],
    );
    check(&grok("%{INT:n} %{INT:n}"), &[("1 2", r#"{"n":"2"}"#, &[KeyContradiction])]);
}

#[test]
fn each_library_pattern_takes_all_of_its_format_and_no_more() {
    for (name, wholes, others) in [
        ("WORD", &["año_1"][..], &["a-b"][..]),
        ("QUOTEDSTRING", &[r#""a\"b""#, "'a'", "``"], &[r#""a'"#]),
        ("USERNAME", &["a.b-c_1"], &["a@b"]),
        ("UUID", &["0a1B2c3d-0000-4000-8000-0123456789ab"], &["0a1b2c3d-0000-4000-8000"]),
        ("LOGLEVEL", &["Warning", "ERR", "info", "EMERGENCY"], &["loud"]),
        ("POSINT", &["10"], &["0", "-1"]),
        ("NUMBER", &["-1.5", "+.5", "3"], &["1.", "1e3"]),
        ("BASE16NUM", &["0xFf"], &["ff"]),
        ("IPV4", &["192.0.2.255", "0.0.0.0"], &["192.0.2.256", "1.2.3"]),
        (
            "IP",
            &["::", "::1", "1::", "2001:db8::7:8", "1:2:3:4:5:6:7:8", "::ffff:192.0.2.1", "fe80::1%eth0"],
            &["1::2::3", "1:2"],
        ),
        ("IPORHOST", &["a-1.example.com", "192.0.2.1", "db"], &["-a"]),
        ("MAC", &["00:00:5e:00:53:01", "00-00-5E-00-53-01", "0000.5e00.5301"], &["00:00:5e"]),
        ("URIPROTO", &["svn+ssh"], &["1a"]),
        ("URIHOST", &["example.com:8080", "[::1]:80"], &["a:b"]),
        ("URIPATH", &["/", "/a/b%20c.html"], &["/a?b"]),
        ("URIPATHPARAM", &["/a?b=1&c[]=/"], &["a"]),
        ("MONTH", &["Sep", "September", "june"], &["Smarch"]),
        ("MONTHNUM", &["12", "03", "3"], &["13"]),
        ("MONTHDAY", &["31", "1"], &["32"]),
        ("TIME", &["23:59:60.5", "7:05"], &["24:00:00"]),
        ("TIMESTAMP_ISO8601", &["2020-12-31T23:59:59.123+05:30", "2020-01-01 00:00:00Z"], &["2020-01-01"]),
        ("HTTPDATE", &["31/Dec/2020:23:59:59 -0700"], &["31/12/2020:23:59:59 -0700"]),
        ("SYSLOGTIMESTAMP", &["Dec  1 23:59:59", "Dec 31 00:00:00"], &["Dec 1"]),
    ] {
        let (free, anchored) = (grok(&format!("%{{{name}:x}}")), grok(&format!("^%{{{name}}}$")));
        for whole in wholes {
            assert_eq!(
                run(&free, &format!("= {whole} =")).0,
                serde_json::json!({"x": whole}).to_string(),
                "{name}"
            );
        }
        for other in others {
            assert_eq!(run(&anchored, other).1, [Unparsable], "{name} on {other}");
        }
    }
}

#[test]
fn whole_lines_capture_under_their_schema_names() {
    for (name, line, record) in [
        (
            "SYSLOGLINE",
            "<30>Dec  1 23:59:59 mx postfix/smtp[4]: sent: ok",
            r#"{"log":{"syslog":{"priority":"30"}},"timestamp":"Dec  1 23:59:59","host":{"hostname":"mx"},"process":{"name":"postfix/smtp","pid":"4"},"message":"sent: ok"}"#,
        ),
        (
            "SYSLOG5424LINE",
            r#"<30>1 2020-12-01T23:59:59Z - app - E1 [a b="]"][c] hello"#,
            r#"{"log":{"syslog":{"priority":"30"}},"system":{"syslog":{"version":"1","structured_data":"[a b=\"]\"][c]"}},"timestamp":"2020-12-01T23:59:59Z","process":{"name":"app"},"event":{"code":"E1"},"message":"hello"}"#,
        ),
        (
            "COMBINEDAPACHELOG",
            r#"2001:db8::1 - kim [01/Dec/2020:23:59:59 +0000] "GET /a?b HTTP/1.1" 304 - "-" "bot \"2\"""#,
            r#"{"source":{"address":"2001:db8::1"},"user":{"name":"kim"},"timestamp":"01/Dec/2020:23:59:59 +0000","http":{"request":{"method":"GET"},"version":"1.1","response":{"status_code":"304"}},"url":{"original":"/a?b"},"user_agent":{"original":"bot \\\"2\\\""}}"#,
        ),
    ] {
        check(&grok(&format!("%{{{name}}}")), &[(line, record, &[])]);
    }
}

#[test]
fn a_pattern_that_would_backtrack_for_ever_still_answers() {
    let text = "a ".repeat(20_000);
    assert_eq!(run(&grok("^%{DATA:a} %{DATA:b} %{DATA:c} %{DATA:d}!"), &text).1, [Unparsable]);
    assert_eq!(run(&grok("^(?:(?<last>a) )+$"), &text).0, r#"{"last":"a"}"#);
}

#[test]
fn a_pattern_that_doubles_at_each_level_is_refused() {
    let doubling: serde_json::Map<_, _> = (0..30)
        .map(|n| (format!("P{n}"), format!("%{{P{0}}}%{{P{0}}}", n + 1).into()))
        .chain([("P30".into(), "".into())])
        .collect();
    let call = format!(r#"grok ["%{{P0}}"], {}"#, serde_json::json!({"patterns": doubling}));
    let refusal = planned_with(&call, &open(&[]), &Tables::default()).err().unwrap();
    assert_eq!(refusal, "the pattern expands to more than 256 KiB");
}
