//! The data listener: `/pub`, `/sub` and `/latest`.

use std::io::Read;
use std::net::TcpStream;
use std::time::Instant;

use data_encoding::BASE64;

use crate::support::{ENGINES, PATIENCE, Scratch, Signal, WebServer};

const RULES: &str = r#"(lvc ["s.>"]) (on "s.n" (publish! "s.twice" (* 2 payload-float)))"#;

fn start(args: &[&str]) -> WebServer {
    WebServer::start(&Scratch::with("rules.edn", RULES), &[&["rules.edn"], args].concat())
}

fn event(subject: &str, payload: &str) -> String {
    format!("event: msg\ndata: {}", serde_json::json!({ "subject": subject, "payload": payload }))
}

fn basic(pair: &str) -> String {
    format!("Authorization: Basic {}", BASE64.encode(pair.as_bytes()))
}

#[test]
fn a_post_reaches_subscribers_rules_and_the_cache() {
    for engine in ENGINES {
        let WebServer { server, data, .. } = start(&["--engine", engine]);
        let (mut nats, mut stream) = (server.raw("SUB s.n 1\r\n"), data.get("/sub/s/%3E", &[]));
        assert!(stream.headers.contains("content-type: text/event-stream"));
        assert_eq!(data.post("/pub/s/n", &[], "21"), 202);
        assert_eq!(nats.ask(""), "MSG s.n 1 2\r\n21\r\n");
        assert_eq!([stream.event(), stream.event()], [event("s.n", "21"), event("s.twice", "42")]);
        assert_eq!(data.get("/latest/s/twice", &[]).text(), "42");
        assert_eq!(data.get("/sub/$LVC/s/twice", &[]).event(), event("$LVC.s.twice", "42"));
        assert_eq!(data.post("/pub/s/n", &[], "not a number"), 500);
    }
}

#[test]
fn a_payload_stays_text_and_one_with_nul_is_skipped_and_counted() {
    let WebServer { server, data, monitor } = start(&[]);
    let mut stream = data.get("/sub/s/*", &[]);
    let (forged, large) = ("<b>\n\nevent: msg\r\nMSG x 1 0\r\n", "é".repeat(400_000));
    let publish = |payload: &str| format!("PUB s.a reply {}\r\n{payload}\r\n", payload.len());
    server.raw(&[&large, "a\0b", forged].map(publish).concat());
    assert_eq!([stream.event(), stream.event()], [event("s.a", &large), event("s.a", forged)]);
    let latest = data.get("/latest/s/a", &[]);
    assert!(latest.headers.contains("content-type: text/plain") && latest.headers.contains("nosniff"));
    assert!(monitor.get("/metrics", &[]).text().contains("\njackfield_http_skipped_events_total 1\n"));
}

#[test]
fn each_bad_request_has_its_status() {
    let WebServer { server, data, .. } = start(&[]);
    let mut witness = server.raw("SUB > 1\r\n");
    for (path, body, status) in [
        ("/pub/", "1", 400),
        ("/pub/a//b", "1", 400),
        ("/pub/a/*", "1", 400),
        ("/pub/a%20b", "1", 400),
        ("/pub/a%0D%0APING", "1", 400),
        ("/pub/a", "a\0", 400),
        ("/pub/$LVC/a", "1", 409),
        ("/pub/%24STATS/a", "1", 409),
        ("/pub/a", &"x".repeat((1 << 20) + 1), 413),
        ("/latest/a", "1", 405),
    ] {
        assert_eq!(data.post(path, &[], body), status, "{path}");
    }
    for (path, status) in [("/latest/s/none", 404), ("/latest/s/*", 400), ("/sub/%3E/a", 400), ("/varz", 404)]
    {
        assert_eq!(data.get(path, &[]).status, status, "{path}");
    }
    assert_eq!(data.send("POST /pub/a", &["Content-Type: text/plain"], "").status, 400);
    assert_eq!(data.send("POST /pub/a", &["Content-Type: image/png", "Content-Length: 1"], "1").status, 415);
    assert_eq!(data.get("/latest/a", &[&format!("X: {}", "x".repeat(40_000))]).status, 431);
    assert_eq!(witness.ask(""), "");

    let uncached = start(&["--no-lvc"]);
    assert_eq!(["/latest/s/a", "/sub/$LVC/s/a"].map(|path| uncached.data.get(path, &[]).status), [409, 409]);
}

#[test]
fn a_page_from_another_origin_can_neither_publish_nor_read() {
    let WebServer { server, data, .. } = start(&["--http-allow-host", "feed.test"]);
    let mut witness = server.raw("PUB s.a 0\r\n\r\nSUB > 1\r\n");
    for headers in [
        &["Origin: http://other.test"][..],
        &["Origin: http://127.0.0.1:1"],
        &["Origin: null"],
        &["Sec-Fetch-Site: same-site"],
        &["Host: rebound.test", "Origin: http://rebound.test"],
        &["Host: localhost.rebound.test", "Authorization: Bearer anything"],
    ] {
        assert_eq!(data.post("/pub/s/a", headers, "1"), 403, "{headers:?}");
        for reply in ["/latest/s/a", "/sub/s/a"].map(|path| data.get(path, headers)) {
            assert!(reply.status == 403 && !reply.headers.contains("access-control"), "{headers:?}");
        }
    }
    assert_eq!(witness.ask(""), "");
    for host in ["Host: localhost:80", "Host: [::1]:80", "Host: Feed.test"] {
        assert_eq!(data.get("/latest/s/a", &[host]).status, 200, "{host}");
    }
}

#[test]
fn a_token_guards_every_path_and_vouches_for_any_host_name() {
    let WebServer { server: _server, data, .. } = start(&["--auth", "s3cret"]);
    for headers in [&[][..], &["Authorization: Bearer s3cre"], &["Authorization: Basic !"]] {
        assert_eq!(data.post("/pub/s/a", headers, "1"), 401);
        assert_eq!(["/latest/s/a", "/sub/s/a"].map(|path| data.get(path, headers).status), [401, 401]);
    }
    assert_eq!(data.post("/pub/s/a", &["Authorization: Bearer s3cret", "Host: feed.test"], "1"), 202);
}

#[test]
fn permissions_bind_http_and_a_reload_ends_a_stream() {
    let config = |password: &str| {
        let ann = format!("user: ann, password: \"{}\"", bcrypt::hash(password, 4).unwrap());
        let limits = "permissions: {publish: s.open, subscribe: {deny: s.secret}}";
        format!("authorization {{users: [{{{ann}, {limits}}}, {{user: root, password: toor}}]}}")
    };
    let files = Scratch::with("rules.edn", RULES).and("nats.conf", config("s3cret"));
    let WebServer { server, data, .. } = WebServer::start(&files, &["rules.edn", "-c", "nats.conf"]);
    let (ann, root) = (basic("ann:s3cret"), basic("root:toor"));
    assert_eq!(data.get("/latest/s/open", &[&basic("ann:wrong")]).status, 401);
    let mut stream = data.get("/sub/s/*", &[&ann]);
    let posts = [("/pub/s/secret", &ann), ("/pub/s/secret", &root), ("/pub/s/open", &ann)];
    assert_eq!(posts.map(|(path, login)| data.post(path, &[login], "1")), [403, 202, 202]);
    assert_eq!(stream.event(), event("s.open", "1"));
    assert_eq!(data.get("/sub/$LVC/%3E", &[&ann]).event(), event("$LVC.s.open", "1"));
    for path in ["/latest/s/secret", "/latest/s.secret", "/latest/$LVC/s/secret", "/sub/s/secret"] {
        assert_eq!(data.get(path, &[&ann]).status, 403, "{path}");
    }

    let _files = files.and("nats.conf", config("changed"));
    server.process.signal(Signal::HUP);
    assert_eq!(stream.text(), "event: error\ndata: {\"error\":\"Authorization Violation\"}\n\n");
}

#[test]
fn a_stream_whose_reader_leaves_is_unsubscribed() {
    let WebServer { server: _server, data, monitor } = start(&[]);
    let stream = data.get("/sub/a", &[]);
    assert_eq!(monitor.json("/connz")["connections"][0]["type"], "http");
    drop(stream);
    let started = Instant::now();
    while monitor.json("/varz")["subscriptions"] != 0 {
        assert!(started.elapsed() < PATIENCE);
    }
}

#[test]
fn a_stream_that_is_not_read_is_a_slow_consumer() {
    let files = Scratch::with("nats.conf", "max_pending: 2MB");
    let WebServer { mut server, data, monitor } = WebServer::start(&files, &["-c", "nats.conf"]);
    let (_unread, mut publisher) = (data.get("/sub/a", &[]), server.raw(""));
    let message = format!("PUB a 500000\r\n{}\r\n", "x".repeat(500_000));
    let started = Instant::now();
    while monitor.json("/varz")["slow_consumers"] == 0 {
        assert!(publisher.ask(&message).is_empty() && started.elapsed() < PATIENCE);
    }
    server.process.wait_for_log("Slow Consumer");
}

#[test]
fn a_connection_that_sends_no_request_is_closed() {
    let web = start(&[]);
    let mut silent = TcpStream::connect(&web.data.0).unwrap();
    silent.set_read_timeout(Some(PATIENCE)).unwrap();
    assert_eq!(web.data.post("/pub/a", &[], "1"), 202);
    assert_eq!(silent.read(&mut [0]).unwrap(), 0);
}
