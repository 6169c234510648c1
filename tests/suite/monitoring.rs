//! The monitoring listener, and `$STATS`.

use serde_json::{Value, json};

use crate::support::{ENGINES, Scratch, WebServer, jackfield, monitored};

fn column(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|entry| entry[field].clone()).collect()
}

#[test]
fn totals_and_lists_follow_the_traffic_and_show_no_payload() {
    let (server, monitor) = monitored(&mut jackfield(&[]));
    let _clients =
        ["SUB a 1\r\n", "SUB b q 1\r\nSUB * 2\r\n", "PUB a 6\r\nsecret\r\n"].map(|input| server.raw(input));
    assert_eq!(monitor.get("/healthz?js-server-only=true", &[]).text(), r#"{"status":"ok"}"#);

    let varz = monitor.json("/varz");
    let totals = ["connections", "subscriptions", "in_msgs", "in_bytes", "out_msgs", "out_bytes"];
    assert_eq!(json!(totals.map(|name| &varz[name])), json!([3, 3, 1, 6, 2, 12]));
    assert!(varz["mem"].as_u64().unwrap() > 0);
    assert!(varz["config_load_time"].as_str() >= varz["start"].as_str());
    assert_eq!(monitor.json("/subscriptionsz")["num_subscriptions"], 3);

    for (query, cids) in [
        ("", json!([1, 2, 3])),
        ("sort=subs", json!([2, 1, 3])),
        ("sort=msgs_from&limit=1", json!([3])),
        ("offset=1&limit=1", json!([2])),
        ("offset=9", json!([])),
        ("cid=3", json!([3])),
    ] {
        assert_eq!(column(&monitor.json(&format!("/connz?{query}"))["connections"], "cid"), cids, "{query}");
    }
    assert_eq!(monitor.json("/connz?subs=1")["connections"][1]["subscriptions_list"], json!(["b", "*"]));
    assert_eq!(column(&monitor.json("/subsz?subs=1&test=a")["subscriptions_list"], "msgs"), json!([1, 1]));

    for path in ["/varz", "/connz?subs=detail&auth=1", "/subsz?subs=true", "/metrics"] {
        assert!(!monitor.get(path, &[]).text().contains("secret"), "{path}");
    }
    for (path, status) in
        [("/connz?sort=x", 400), ("/connz?limit=x", 400), ("/subsz?test=*", 400), ("/sub/a", 404)]
    {
        assert_eq!(monitor.get(path, &[]).status, status, "{path}");
    }
}

#[test]
fn metrics_and_statistics_count_for_each_rule() {
    let rules = r#"(on "in.*" :name "say \"hi\" \\" (-> payload-float (squelch) (publish! "out")))"#;
    for engine in ENGINES {
        let args = ["rules.edn", "--engine", engine, "--stats-tick-ms", "20"];
        let WebServer { server, monitor, .. } = WebServer::start(&Scratch::with("rules.edn", rules), &args);
        let mut client =
            server.raw(&["1", "1", "2", "x"].map(|value| format!("PUB in.key 1\r\n{value}\r\n")).concat());
        let metrics = monitor.get("/metrics", &[]).text();
        let value = |name: &str| {
            let series = format!(r#"jackfield_rule_{name}{{rule="0",name="say \"hi\" \\"}} "#);
            metrics.lines().find_map(|line| line.strip_prefix(&series)?.parse::<f64>().ok()).expect(&metrics)
        };
        let names =
            ["messages_total", "emitted_total", "suppressed_total", "errors_total", "exceptions_total"];
        assert_eq!(names.map(value), [4.0, 2.0, 1.0, 1.0, 0.0]);
        assert!(value("state_slots") == 1.0 && value("state_bytes") > 0.0 && !metrics.contains("in.key"));

        client.send("SUB $STATS.rules.0.emitted 1\r\nUNSUB 1 1\r\n");
        assert_eq!(
            client.line().unwrap() + &client.line().unwrap(),
            "MSG $STATS.rules.0.emitted 1 1\r\n2\r\n"
        );
        client.ask(&"PUB in.key 1\r\n1\r\n".repeat(1000));
        let metrics = monitor.get("/metrics", &[]).text();
        let timed = metrics.lines().find(|line| line.starts_with("jackfield_rule_evaluation_seconds_count"));
        assert!(!timed.unwrap().ends_with(" 0"));
    }
}
