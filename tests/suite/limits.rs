//! Past each limit comes a refusal that names it, from a process whose memory is capped.

use std::process::{Command, Stdio};

use jackfield_limits as limits;

use crate::support::{ENGINES, Finished, Process, RawClient, Scratch, Server, Web};

/// Half of it goes on reserving the stack and the arena.
const MEMORY_KIB: usize = 768 << 10;

fn capped(files: &Scratch, args: &[&str]) -> Command {
    let mut command = Command::new("sh");
    let script = format!(r#"ulimit -d {MEMORY_KIB} && exec "$0" "$@""#);
    command.args(["-c", &script, env!("CARGO_BIN_EXE_jackfield")]).args(args).current_dir(files.path(""));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

#[test]
fn a_file_past_a_limit_does_not_load() {
    let deep = |open: &str| open.repeat(100_000);
    let doubling: String =
        (1..60).map(|level| format!("function f{level}(x) {{ f{0}(x) + f{0}(x) }}\n", level - 1)).collect();
    let laughs: String =
        (1..40).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1)).collect();
    let window = limits::WINDOW_SAMPLES + 1;
    for (name, text, refusal) in [
        ("rules.edn", " ".repeat(limits::MAX_SOURCE_BYTES + 1), "larger than the limit of 8 MiB"),
        ("rules.edn", deep("("), "nested too deeply"),
        ("rules.json", deep("["), "nested too deeply"),
        ("rules.yml", deep("- "), "nested too deeply"),
        ("rules.yml", format!("a0: &a0 x\n{laughs}"), "no YAML anchors"),
        ("program.smeltr", format!("x = {}", deep("(")), "nested too deeply"),
        ("program.smeltr", format!("x = 1{};", deep(" + 1")), "this chain is too long"),
        ("program.smeltr", format!("n: i64; function f0(x) {{ x }}\n{doubling}n = f59(n);"), "instructions"),
        ("rules.edn", format!(r#"(on "a" (median {window} 1))"#), "10000000"),
        ("rules.edn", r#"(on "a" (matches? #"((a{999}){999}){999}" payload))"#.into(), "too large"),
        ("program.smeltr", "x = test('', /((a{999}){999}){999}/);".into(), "too large"),
        ("program.smeltr", "x = grok('', ['((a{999}){999}){999}']);".into(), "limit of 32 MiB"),
    ] {
        let finished = Process::run(&mut capped(&Scratch::with(name, &text), &["check", name]), "");
        assert!(
            finished.status == Some(1) && finished.stderr.contains(refusal),
            "{:.80}: {:.900}",
            text,
            finished.stderr
        );
    }
}

#[test]
fn a_file_with_no_end_is_refused() {
    for args in [&["check", "/dev/zero"][..], &["-t", "-c", "/dev/zero"], &["test", "/dev/zero"]] {
        let finished = Process::run(&mut capped(&Scratch::with("none", ""), args), "");
        assert!(
            finished.status > Some(0) && finished.stderr.contains("the limit of"),
            "{args:?}: {finished:?}"
        );
    }
}

#[test]
fn a_message_past_a_limit_fails_alone() {
    let smeltr = |code: &str| format!(r#"(on "a" (smeltr! "out" "{code}"))"#);
    let fanning = r#"(publish! "a" 1)"#.repeat(8);
    for (rule, rows, refusal) in [
        (
            smeltr("let s = 'x'; for (let n of resize([0], 60)) { s = s + s; } size = length(s);"),
            "a|{}",
            "scratch memory",
        ),
        (smeltr("each = resize([0], 16000000); unroll(each);"), "a|{}", "scratch memory"),
        (smeltr("each = resize([0], 2000000); unroll(each, true); drop();"), "a|{}", "unroll"),
        (
            format!(r#"(on "a" :reentrant true (when (= payload "1") {fanning}))"#),
            "a|1",
            "re-entered the rules 100000 times",
        ),
        (r#"(on "a" (sample! :ms 1 "out" 1))"#.into(), "a|1\n@200000000000000", "skipped"),
        (
            r#"(on "a" (count! (matches? #"([a-z]?){500}x" payload)))"#.into(),
            &format!("a|{}", "y".repeat(900_000)),
            "may search only",
        ),
        (
            r#"(on "a" (smeltr! "out" :input "text" "x = grok(_raw, ['([ab]?){500}c']);"))"#.into(),
            &format!("a|{}", "b".repeat(900_000)),
            "may search only",
        ),
    ] {
        let files = Scratch::with("rules.edn", format!(r#"{rule} (on "b" (publish! "alive" payload))"#));
        for engine in ENGINES {
            let mut command =
                capped(&files, &["soundcheck", "rules.edn", "--clock", "input", "--engine", engine]);
            let finished = Process::run(&mut command, &format!("{rows}\nb|yes\n"));
            let is_refused = finished.stderr.contains(refusal) && finished.stdout.ends_with("alive|yes\n");
            assert!(is_refused, "{rule} on {engine}: {:.900}", finished.stderr);
        }
    }
}

#[test]
fn a_line_past_its_limit_is_refused_by_number() {
    let files = Scratch::with("rules.edn", r#"(on "a" (count!))"#).and("program.smeltr", "n = 1;");
    let input = format!("\n{}\n", "x".repeat(limits::MAX_RECORD_LINE_BYTES + 1));
    for (args, expected) in
        [(&["soundcheck", "rules.edn"][..], 1), (&["smeltr", "program.smeltr", "--threads", "2"], 0)]
    {
        let Finished { status, stderr, .. } = Process::run(&mut capped(&files, args), &input);
        assert!(
            status == Some(expected) && stderr.contains("is over") && stderr.contains("line 2"),
            "{stderr:.900}"
        );
    }
}

#[test]
fn a_client_past_a_limit_is_refused_and_the_others_are_served() {
    let rules = r#"(lvc "cached.*") (on "keyed.*" (moving-sum 100 1))"#;
    let files = Scratch::with("rules.edn", rules).and("server.conf", "max_connections: 3");
    let flags = ["rules.edn", "-c", "server.conf", "-p", "-1", "--http-port", "-1", "--max-state", "1MiB"];
    let mut process = Process::spawn(&mut capped(&files, &flags));
    let mut address = |text| process.wait_for_log(text).rsplit(' ').next().unwrap().to_owned();
    let (web, address) =
        (Web(address("Listening for HTTP data")), address("Listening for client connections"));
    let mut server = Server { process, address };
    let mut bystander = server.raw("SUB alive 1\r\n");

    for (input, refusal) in [
        ("PUB a 999999999\r\n".to_owned(), "Maximum Payload Violation"),
        (format!("PUB {}", "a".repeat(2 * limits::CONTROL_LINE_BYTES)), "maximum control line exceeded"),
    ] {
        let mut client = server.raw("");
        client.send(input);
        assert_eq!(client.until_closed(), format!("-ERR '{refusal}'\r\n"));
    }
    let huge = ["Content-Type: text/plain", "Content-Length: 999999999999"];
    assert_eq!(web.send("POST /pub/a", &huge, "").status, 413);

    let mut client = server.raw("");
    client.ask(&(0..2000).map(|key| format!("PUB keyed.{key} 1\r\n1\r\n")).collect::<String>());
    server.process.wait_for_log("rule state is at its limit");
    let payload = "x".repeat(limits::MAX_PAYLOAD_BYTES);
    for key in 0..=limits::CACHE_BYTES / payload.len() {
        client.send(format!("PUB cached.{key} {}\r\n{payload}\r\n", payload.len()));
    }
    server.process.wait_for_log("had no room for \"cached.256\"");
    let filter = ["a"; 2000].join(".");
    let answers = client.ask(&(0..2200).map(|sid| format!("SUB {filter} {sid}\r\n")).collect::<String>());
    assert!(answers.starts_with("-ERR 'maximum subscriptions exceeded'") && answers.lines().count() < 100);

    let _third = server.raw("PUB alive 0\r\n\r\n");
    assert_eq!(RawClient::greeted(&server.address).until_closed(), "-ERR 'maximum connections exceeded'\r\n");
    assert_eq!(bystander.ask(""), "MSG alive 1 0\r\n\r\n");
}

/// Each would keep the server busy for minutes, if it had it to itself.
#[test]
fn a_client_that_sets_off_slow_rules_keeps_no_other_from_its_pong() {
    const MESSAGES: usize = 2000;
    let slow = r#"(do (smeltr! "out" "let n = 0; while (true) { n = n + 1; } x = n;") (publish! "done" 1))"#;
    for body in [slow.to_owned(), format!("(on-silence :ms 1 {slow})")] {
        for engine in ENGINES {
            let files = Scratch::with("rules.edn", format!(r#"(on "slow.*" {body})"#));
            let server =
                Server::from_command(&mut capped(&files, &["rules.edn", "-p", "-1", "--engine", engine]));
            let (mut bystander, mut culprit) = (server.raw("SUB done 1\r\n"), server.raw(""));
            culprit
                .send((0..MESSAGES).map(|key| format!("PUB slow.{key} 2\r\n{{}}\r\n")).collect::<String>());
            assert_eq!(bystander.line().unwrap(), "MSG done 1 1\r\n");
            let done: usize = (0..3).map(|_| bystander.ask("").matches("MSG").count()).sum();
            assert!(done < 100, "{done} runs came before three PONGs");
        }
    }
}

#[test]
fn a_long_line_is_no_trouble_to_a_built_in_pattern() {
    let files = Scratch::with("program.smeltr", r#"$ = grok(_raw, ["from %{IP:ip}"]);"#);
    let line = format!("login from 192.0.2.7 {}", "x".repeat(1 << 20));
    assert_eq!(
        files.run(&["smeltr", "program.smeltr", "--input", "text"], &line).stdout,
        "{\"ip\":\"192.0.2.7\"}\n"
    );
}

#[test]
fn soundcheck_warns_of_a_full_cache_that_no_rule_reads() {
    let files = Scratch::with("rules.edn", r#"(lvc "a.>")"#);
    let rows: String = (0..=limits::CACHE_SUBJECTS).map(|key| format!("a.{key}|1\n")).collect();
    std::fs::write(files.path("rows"), rows).unwrap();
    for engine in ENGINES {
        let finished =
            Process::run(&mut capped(&files, &["soundcheck", "rules.edn", "rows", "--engine", engine]), "");
        assert!(finished.stderr.contains("had no room for \"a.262144\""), "{}", finished.stderr);
    }
}
