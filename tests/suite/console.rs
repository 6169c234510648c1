//! `demo`, and the console: its requests by hand, and its pages in a real browser.

use std::process::Stdio;
use std::thread::sleep;
use std::time::{Duration, Instant};

use data_encoding::BASE64;
use serde_json::{Value, json};

use crate::support::{ENGINES, PATIENCE, Process, RawClient, Scratch, Signal, Web, WebServer, client_script};

const RULES: &str = r#"
(lvc ["kept"])
(on "s.*" :name "steady" (-> payload-float (moving-sum :ms 600000) (deadband 5) (publish! (subject-append "sum"))))
"#;

fn get(web: &Web, path: &str, headers: &[&str]) -> Value {
    let reply = web.get(&format!("/console/api/{path}"), headers);
    assert_eq!(reply.status, 200, "{path}");
    serde_json::from_str(&reply.text()).unwrap()
}

#[track_caller]
fn eventually<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(outcome) = attempt() {
            return outcome;
        }
        assert!(started.elapsed() < PATIENCE, "it never happened");
        sleep(Duration::from_millis(50));
    }
}

/// Opens a tap, and gives a round that ended after it began to be favoured.
fn open_tap(web: &Web, filter: &str, headers: &[&str]) -> u64 {
    let round = || get(web, &format!("tap?filter={filter}"), headers)["round"].as_u64().unwrap();
    let first = round();
    eventually(|| Some(round()).filter(|&round| round > first + 1))
}

/// What a tap shows from the round `after` on, as rows, until it shows `last`.
fn tapped(web: &Web, filter: &str, headers: &[&str], mut after: u64, last: &str) -> (Vec<String>, bool) {
    let (mut rows, mut is_sampled) = (Vec::new(), false);
    eventually(|| {
        let tap = get(web, &format!("tap?filter={filter}&after={after}"), headers);
        let row = |each: &Value| {
            format!("{}|{}", each["subject"].as_str().unwrap(), each["payload"].as_str().unwrap())
        };
        let (gaps, messages): (Vec<_>, Vec<_>) =
            tap["rows"].as_array().unwrap().iter().partition(|each| each["gap"].is_object());
        rows.extend(messages.into_iter().map(row));
        (after, is_sampled) = (tap["round"].as_u64().unwrap(), is_sampled || !gaps.is_empty());
        rows.iter().any(|row| row == last).then_some(())
    });
    (rows, is_sampled)
}

fn play(web: &Web, headers: &[&str], language: &str, code: &str, input: &str) -> (u16, String) {
    let body = json!({"language": language, "code": code, "input": input}).to_string();
    let length = format!("Content-Length: {}", body.len());
    let reply = web.send("POST /console/api/playground", &[headers, &[&length]].concat(), &body);
    (reply.status, reply.text())
}

#[test]
fn a_rule_is_listed_with_its_filters_its_options_and_its_outputs_under_each_filter() {
    let rules = Scratch::with("rules.edn", r#"(on ["a.*" "b"] :each "rows" :consume true (count!))"#);
    let WebServer { server: _server, data, .. } = WebServer::start(&rules, &["rules.edn"]);
    let rule = &get(&data, "rules", &[])["rules"][0];
    assert_eq!(
        json!([rule["filters"], rule["each"], rule["consumes"], rule["outputs"]]),
        json!([["a.*", "b"], "rows", true, ["a.*.count", "b.count"]])
    );
}

#[test]
fn the_demo_feeds_itself_through_its_socket_and_stops_on_a_signal() {
    for engine in ENGINES {
        let nowhere = Scratch::with("empty", "");
        let mut demo = Process::spawn(&mut nowhere.command(&[
            "demo",
            "-p",
            "0",
            "--http-port",
            "0",
            "--engine",
            engine,
        ]));
        let address = demo.wait_for_log("Listening for client connections on ");
        let console = eventually(|| Some(demo.next_line().split_once("http://")?.1.trim().replace('/', "")));
        let rates = eventually(|| {
            Some(demo.next_line()).filter(|line| line.contains("msg/s") && !line.contains(" 0 "))
        });
        let rates: Vec<u32> = rates.split_whitespace().filter_map(|word| word.parse().ok()).collect();
        assert!(rates[0] > rates[1], "{rates:?}");

        let mut client = RawClient::connect(address.rsplit(' ').next().unwrap(), "SUB price.*.stable 1\r\n");
        eventually(|| client.line().filter(|line| line.starts_with("MSG price.")));
        assert_eq!(get(&Web(console), "rules", &[])["rules"][0]["outputs"], json!(["price.*.stable"]));
        demo.signal(Signal::INT);
        let finished = demo.finish();
        assert!(
            finished.status == Some(0) && !finished.stderr.to_lowercase().contains("warning"),
            "{finished:?}"
        );
    }
}

#[test]
fn light_traffic_is_seen_whole_with_its_rule_and_state() {
    for engine in ENGINES {
        let WebServer { server, data, .. } =
            WebServer::start(&Scratch::with("rules.edn", RULES), &["rules.edn", "--engine", engine]);
        let mut client = server.raw("PUB kept 3\r\nold\r\n");
        let round = open_tap(&data, "s.%3E", &[]);
        client.ask("PUB s.a 1\r\n1\r\nPUB s.a 1\r\n2\r\nPUB s.a 1\r\n9\r\nPUB s.b 4\r\noops\r\n");
        let (rows, is_sampled) = tapped(&data, "s.%3E", &[], round, "s.b|oops");
        assert_eq!(
            (rows.join(" ").as_str(), is_sampled),
            ("s.a|1 s.a.sum|1 s.a|2 s.a|9 s.a.sum|12 s.b|oops", false)
        );

        let families = &get(&data, "subjects?filter=%3E", &[])["families"];
        let payloads = [&families[0][0], &families[1][0], &families[1][1]].map(|row| &row["payload"]);
        assert_eq!(payloads, ["old", "9", "12"]);
        let counts = &get(&data, "pulse", &[])["rules"]["counts"][0];
        assert_eq!(["messages", "emitted", "suppressed", "errors"].map(|name| &counts[name]), [4, 2, 1, 1]);

        let state = get(&data, "rules/0/state?key=s.a", &[]);
        assert_eq!(state["slots"][0]["fields"][0]["value"], json!({"count": 3, "samples": [1.0, 2.0, 9.0]}));
        assert_eq!(
            (&state["mishaps"][0]["subject"], &state["mishaps"][0]["place"]),
            (&json!("s.b"), &json!("rules.edn:3:30"))
        );
        assert_eq!(get(&data, "rules/0/state?key=s.none", &[])["slots"], Value::Null);
        assert_eq!(data.get("/console/api/rules/1/state", &[]).status, 404);
    }
}

#[test]
fn a_subject_that_rules_publish_is_not_raw_even_when_its_source_is_not_listed() {
    let rules = r#"(on "in.>" (publish! (subject-append "x") 1)) (on "in.a" (publish! (subject-with "out" payload) 1))"#;
    let WebServer { server, data, .. } = WebServer::start(&Scratch::with("rules.edn", rules), &["rules.edn"]);
    let round = open_tap(&data, "%3E", &[]);
    server.raw("PUB in.a 1\r\nb\r\nPUB other 1\r\n1\r\n");
    tapped(&data, "%3E", &[], round, "other|1");
    for (subject, is_raw) in [("in.a", true), ("other", true), ("in.a.x", false), ("out.b", false)] {
        let first = &get(&data, &format!("subjects?filter={subject}"), &[])["families"][0][0];
        assert_eq!((&first["subject"], &first["isRaw"]), (&json!(subject), &json!(is_raw)));
    }
}

#[test]
fn smeltr_state_is_shown_and_so_is_the_start_of_a_large_map() {
    let rules = r#"(on "a" (smeltr "state o: {s: str, ns: array<i64>} = {s: 'x', ns: [1, null]}; state m: Map<i64, f64>;
                     for (let k of [0].resize(20000)) { m[m.length()] = 0.5; } null"))"#;
    let WebServer { server, data, .. } = WebServer::start(&Scratch::with("rules.edn", rules), &["rules.edn"]);
    server.raw("PUB a 2\r\n{}\r\n");
    let slots = &get(&data, "rules/0/state", &[])["slots"];
    assert_eq!(
        [&slots[0]["name"], &slots[1]["name"]],
        ["state o: {s: str, ns: array<i64>}", "state m: Map<i64, f64>"]
    );
    assert_eq!(slots[0]["fields"][0]["value"]["text"], r#"["x", [1, null]]"#);
    let row = |name, text| json!({"name": name, "value": {"text": text}});
    let rows = slots[1]["fields"].as_array().unwrap();
    assert_eq!((rows.len(), &rows[..2]), (101, &[row("length", "20000"), row("[0]", "0.5")][..]));
}

#[test]
fn a_flood_is_sampled_hides_no_quiet_subject_and_reaches_its_subscriber_whole() {
    let WebServer { server, data, .. } = WebServer::start(&Scratch::with("empty", ""), &[]);
    let (mut publisher, mut subscriber) = (server.raw(""), server.raw("SUB t.busy 1\r\n"));
    let round = open_tap(&data, "t.*", &[]);
    publisher.send("PUB t.busy 1\r\nx\r\n".repeat(20_000) + "PUB t.quiet 1\r\ny\r\n");
    assert!(tapped(&data, "t.*", &[], round, "t.quiet|y").1);
    assert_eq!(subscriber.ask("").matches("MSG t.busy").count(), 20_000);
}

#[test]
fn a_user_sees_only_what_they_may_subscribe_to() {
    let users = "{user: ann, password: a, permissions: {subscribe: {deny: [s.secret, s.*.sum]}}}, {user: root, password: r}";
    let files =
        Scratch::with("rules.edn", RULES).and("nats.conf", format!("authorization {{users: [{users}]}}"));
    let WebServer { server: _server, data, .. } = WebServer::start(&files, &["rules.edn", "-c", "nats.conf"]);
    let [ann, root] =
        ["ann:a", "root:r"].map(|pair| format!("Authorization: Basic {}", BASE64.encode(pair.as_bytes())));
    let status = |path: &str, headers: &[&str]| data.get(path, headers).status;
    for path in [
        "/",
        "/console/main.js",
        "/console/api/pulse",
        "/console/api/subjects?filter=a",
        "/console/api/tap?filter=a",
    ] {
        assert_eq!([status(path, &[]), status(path, &[&ann])], [401, 200], "{path}");
    }
    for path in ["rules", "rules/0", "rules/0/state", "rules/0/code", "recipes"]
        .map(|path| format!("/console/api/{path}"))
    {
        assert_eq!(
            [&[][..], &[&ann[..]], &[&root[..]]].map(|login| status(&path, login)),
            [401, 403, 200],
            "{path}"
        );
    }
    assert_eq!(
        [&[][..], &[&ann[..]], &[&root[..]]].map(|login| play(&data, login, "edn", "", "").0),
        [401, 403, 200]
    );
    assert_eq!(get(&data, "pulse", &[&ann])["rules"], Value::Null);
    let link = [&root, "Sec-Fetch-Site: cross-site"];
    assert_eq!(
        [status("/", &link), status("/console/api/pulse", &link), play(&data, &link, "edn", "", "").0],
        [200, 403, 403]
    );

    let round = open_tap(&data, "%3E", &[&ann]);
    assert_eq!(["/pub/s/secret", "/pub/s/open"].map(|path| data.post(path, &[&root], "1")), [202, 202]);
    assert_eq!(tapped(&data, "%3E", &[&ann], round, "s.open|1").0, ["s.open|1"]);
    let [limited, whole] = [&ann, &root].map(|login| get(&data, "subjects?filter=%3E", &[login]));
    assert_eq!([&limited["total"], &whole["total"]], [1, 4]);
    for path in ["tap?filter=s.secret", "subjects?filter=s.*.sum", "value?subject=s.secret"] {
        assert_eq!(
            [&ann, &root].map(|login| status(&format!("/console/api/{path}"), &[login])),
            [403, 200],
            "{path}"
        );
    }
    assert_eq!(get(&data, "subjects?filter=%3E&search=secret", &[&ann])["total"], 0);
    assert!(
        !limited.to_string().contains("s.open.sum") && whole["families"][0][1]["subject"] == "s.open.sum"
    );
}

#[test]
fn a_browser_can_give_the_token_as_either_half_of_a_login() {
    let WebServer { server: _server, data, .. } =
        WebServer::start(&Scratch::with("empty", ""), &["--auth", "s3cret"]);
    let status = |pair: &str| {
        data.get("/", &[&format!("Authorization: Basic {}", BASE64.encode(pair.as_bytes()))]).status
    };
    assert_eq!(["s3cret:", ":s3cret", ":wrong", ":"].map(status), [200, 200, 401, 401]);
}

#[test]
fn the_playground_has_no_files_no_variables_and_a_budget() {
    let files = Scratch::with("secret.smeltr", "hunter2 hunter2").and("secret.csv", "a,b\n1,2\n");
    let mut command = files.command(&["--http-port", "-1", "-p", "-1", "--allow-native"]);
    let mut server = Process::spawn(command.env("SECRET", "nats://hunter2"));
    let web = Web(server.wait_for_log("Listening for HTTP data").rsplit(' ').next().unwrap().to_owned());
    for (code, refusal) in [
        (r#"(on "a" (smeltr! "b" (file "secret.smeltr")))"#, "cannot read files"),
        (r#"(table "t" "secret.csv")"#, "cannot read files"),
        (r#"(extern f :library "f.so" :args [] :returns :f64)"#, "native code loads only"),
        (r#"(on "a" (native! "f.so" "f"))"#, "native code loads only"),
        (r#"(export :servers [(env "SECRET")])"#, "is not set"),
    ] {
        let (status, answer) = play(&web, &[], "edn", code, "");
        assert!(status == 200 && answer.contains(refusal) && !answer.contains("hunter2"), "{answer}");
    }
    assert_eq!(play(&web, &[], "edn", &" ".repeat(1 << 20), "").0, 413);

    let endless =
        || play(&web, &[], "smeltr", "let n = 0; while (true) { n = n + 1; }", &"{}\n".repeat(50_000));
    let mut outcomes =
        std::thread::scope(|scope| [(); 3].map(|()| scope.spawn(endless)).map(|run| run.join().unwrap()));
    outcomes.sort();
    assert_eq!(outcomes.each_ref().map(|(status, _)| *status), [422, 422, 429], "{outcomes:?}");
    assert!(outcomes[0].1.contains("3 s of processor time"), "{outcomes:?}");
    assert!(play(&web, &[], "smeltr", "n = 6 * 7;", "{}").1.contains(r#"{\"n\":42}"#));
}

#[test]
fn an_exception_in_the_playground_is_at_the_statement_that_raised_it() {
    let WebServer { server: _server, data, .. } = WebServer::start(&Scratch::with("empty", ""), &[]);
    #[rustfmt::skip]
    let cases: [(&str, &str, &str, &[&str]); 8] = [
        ("smeltr", "x: i64;\ny = 1;\nz = 10 / x;\ndrop();", r#"{"x":0}"#, &["3:1 DivideByZero"]),
        ("smeltr", "x: i64;\nxs: {a: i64};\ny = 1 / 0;", r#"{"xs":{"a":"b"},"x":"c"}"#, &["2:1 UnparsableField", "1:1 UnparsableField", "3:1 DivideByZero"]),
        ("smeltr", "y = 1;\nx: i64;", "{", &["1:1 Unparsable"]),
        ("smeltr", "x: i64;\nfunction f(n) {\n  return 1 / n;\n}\ny = f(x) + [1][x + 5];", r#"{"x":0}"#, &["3:3 DivideByZero", "5:1 IndexOutOfRange"]),
        ("smeltr", "x: i64;\ntry {\n  y = 1 / x;\n} catch (e) { throw e; }", r#"{"x":0}"#, &["3:3 DivideByZero"]),
        ("smeltr", "s: str;\nif (s != null) {\n  n: i64 = s as i64;\n}", r#"{"s":"x"}"#, &["3:3 CoercionRefused"]),
        ("edn", "(on \"a\"\n  (do\n    (smeltr! \"b\" \"x: i64; y = 1 % x;\")\n    (publish! \"c\" (smeltr \"x: i64; 10 / x\"))))", r#"a|{"x":0}"#, &["3:27 DivideByZero", "4:36 DivideByZero"]),
        ("edn", "\n(on \"a\" (smeltr! \"b\" \"__to = 'no good';\"))", "a|{}", &["2:1 Refused"]),
    ];
    for (language, code, input, expected) in cases {
        let trial: Value = serde_json::from_str(&play(&data, &[], language, code, input).1).unwrap();
        let events = trial["transcript"]["events"].as_array().unwrap_or_else(|| panic!("{code}: {trial}"));
        let describe = |event: &Value| {
            let kind = event["text"].as_str().unwrap().split(':').next().unwrap();
            format!("{}:{} {kind}", event["place"]["line"], event["place"]["column"])
        };
        let raised: Vec<_> =
            events.iter().filter(|event| event["kind"] == "exception").map(describe).collect();
        assert_eq!(raised, expected, "{code}");
    }
}

#[test]
fn each_recipe_gives_in_the_playground_the_output_that_the_cookbook_shows() {
    let WebServer { server: _server, data, .. } = WebServer::start(&Scratch::with("empty", ""), &[]);
    let cookbook = std::fs::read_to_string("docs/cookbook.md").unwrap();
    let outputs: Vec<_> =
        cookbook.split("```output\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
    let recipes = get(&data, "recipes", &[]);
    assert_eq!(recipes.as_array().unwrap().len(), outputs.len());
    for (recipe, output) in recipes.as_array().unwrap().iter().zip(outputs) {
        let body = recipe.to_string();
        let reply =
            data.send("POST /console/api/playground", &[&format!("Content-Length: {}", body.len())], &body);
        let trial: Value = serde_json::from_str(&reply.text()).unwrap();
        let events = trial["transcript"]["events"].as_array().unwrap_or_else(|| panic!("{recipe}: {trial}"));
        let row = |event: &Value| {
            format!("{}|{}\n", event["subject"].as_str().unwrap(), event["text"].as_str().unwrap())
        };
        let rows: String = events.iter().filter(|event| event["kind"] == "out").map(row).collect();
        assert_eq!(rows.replace("playground.yml", "rules.yml"), output, "{}", recipe["title"]);
    }
}

/// Runs a script of `tests/clients`, which starts the servers that it needs. `browser.cjs` lists its settings.
#[track_caller]
fn in_a_browser(script: &str) {
    let mut node = client_script("node", script);
    // Each of its steps has a time limit of its own.
    let ended = node.env("JACKFIELD", env!("CARGO_BIN_EXE_jackfield")).stdin(Stdio::null()).output().unwrap();
    let [stdout, stderr] = [&ended.stdout, &ended.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(ended.status.success(), "`tests/run` installs what this needs\n{stdout}{stderr}");
}

#[test]
#[ignore = "needs Chromium and playwright-core"]
fn the_demos_pages_work_in_a_browser() {
    in_a_browser("console.cjs");
}

#[test]
#[ignore = "needs Chromium, playwright-core and nats-server"]
fn a_browser_follows_restarts_reloads_logins_and_links() {
    in_a_browser("console-server.cjs");
}

#[test]
#[ignore = "needs Chromium and playwright-core"]
fn a_browser_shows_the_truth_about_heavy_and_odd_traffic() {
    in_a_browser("console-traffic.cjs");
}

#[test]
#[ignore = "needs Chromium and playwright-core"]
fn the_playground_works_in_a_browser() {
    in_a_browser("console-playground.cjs");
}
