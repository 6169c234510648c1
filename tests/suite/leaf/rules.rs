//! Rules as subscribers of the cluster.

use super::hub::{Hub, has_no_responders, listen, publish, settle};
use crate::bridge::remote::{eventually, next_rows, stop, subscribe};
use crate::support::{Program, Signal};

on_each_nats_server!(
    rules_run_on_the_clusters_traffic_and_answer_its_requests,
    a_local_rule_and_a_denied_import_keep_to_the_site,
    each_leaf_takes_its_own_partitions,
    what_the_hub_sends_is_mapped_and_never_exported,
);

async fn rules_run_on_the_clusters_traffic_and_answer_its_requests(nats: Program) {
    let hub = Hub::start(nats);
    let rules = r#"(lvc "limit") (on "ask" (reply! (last "limit")))
                   (on "t.*" (publish! (subject-append "x") (squelch payload)))"#;
    let mut leaf = hub.join(rules, "", &[]);
    let (there, here) = (hub.server.client().await, leaf.server.client().await);
    let mut output = listen(&there, "t.>", &here).await;
    publish(&there, &["limit|9", "t.a|1", "t.a|1", "t.a|2"]).await;
    assert_eq!(there.request("ask", "".into()).await.unwrap().payload, "9");
    publish(&here, &["t.b|3"]).await;
    let mut rows = next_rows(&mut output, 7).await;
    rows.sort();
    assert_eq!(rows, ["t.a.x|1", "t.a.x|2", "t.a|1", "t.a|1", "t.a|2", "t.b.x|3", "t.b|3"]);
    let link = &leaf.monitor.json("/leafz?subs=1")["leafs"][0];
    assert!(link["subscriptions_list"].as_array().unwrap().contains(&"t.>".into()), "{link}");
    assert_eq!(
        (&leaf.monitor.json("/varz")["leafnodes"], &leaf.monitor.json("/connz")["total"]),
        (&1.into(), &1.into())
    );

    hub.site.write("rules.edn", r#"(on "ask.again" (reply! "new"))"#);
    leaf.server.process.signal(Signal::HUP);
    leaf.server.process.wait_for_log("Reloaded");
    settle(&here, &there).await;
    assert!(has_no_responders(&there, "ask").await);
    assert_eq!(there.request("ask.again", "".into()).await.unwrap().payload, "new");
    assert_eq!(leaf.metric("links_total"), 1);
    assert!(!stop(leaf.server).contains("is down"));
}

async fn a_local_rule_and_a_denied_import_keep_to_the_site(nats: Program) {
    let hub = Hub::start(nats);
    let rules = r#"(lvc "a") (on ["a" "own"] :local true :consume true (publish! "out" (str-concat "local " payload)))
                   (on ["a" "in.*"] (publish! "out" (str-concat "shared " payload)))"#;
    let leaf = hub.join(rules, "deny_imports: [in.secret], deny_exports: out.secret", &[]);
    let (there, here) = (hub.server.client().await, leaf.server.client().await);
    let (mut originals, mut output) = (listen(&here, "a", &there).await, listen(&there, "out", &here).await);
    let mut exported = listen(&there, "out.*", &here).await;
    assert!(has_no_responders(&there, "own").await);
    publish(&there, &["in.secret|0", "in.open|1", "a|2"]).await;
    assert_eq!(next_rows(&mut output, 2).await, ["out|shared 1", "out|shared 2"]);
    publish(&here, &["a|3", "in.secret|4", "out.secret|5", "out.open|6"]).await;
    assert_eq!(next_rows(&mut output, 3).await, ["out|local 3", "out|shared 3", "out|shared 4"]);
    assert_eq!(next_rows(&mut exported, 1).await, ["out.open|6"]);
    assert_eq!(leaf.server.raw("").ask("SUB $LVC.a 1\r\n"), "MSG $LVC.a 1 1\r\n2\r\n");
    publish(&there, &["a|7"]).await;
    assert_eq!(next_rows(&mut originals, 2).await, ["a|2", "a|7"]);
    stop(leaf.server);
}

async fn each_leaf_takes_its_own_partitions(nats: Program) {
    let hub = Hub::configured(nats, "", r#"mappings {"t.*": "p.{{partition(3,1)}}.{{wildcard(1)}}"}"#);
    let rules = r#"(on "p.{partition}.*" (publish! "out" (subject-token 2)))"#;
    let leaves = ["0,2", "1"].map(|numbers| hub.join(rules, "", &["--partitions", numbers]));
    let there = hub.server.client().await;
    let mut output = there.subscribe("out").await.unwrap();
    for leaf in &leaves {
        let here = leaf.server.client().await;
        settle(&there, &here).await;
        settle(&here, &there).await;
    }
    let before = leaves.each_ref().map(|leaf| leaf.metric("in_messages_total"));
    for key in 10..40 {
        publish(&there, &[&format!("t.{key}|")]).await;
    }
    let mut rows = next_rows(&mut output, 30).await;
    rows.sort();
    assert_eq!(rows, (10..40).map(|key| format!("out|{key}")).collect::<Vec<_>>());
    let shares = [0, 1].map(|number| leaves[number].metric("in_messages_total") - before[number]);
    assert!(shares.iter().all(|share| (1..30).contains(share)), "{shares:?}");
}

async fn what_the_hub_sends_is_mapped_and_never_exported(nats: Program) {
    let hub = Hub::start(nats);
    let export = format!(r#"(export :servers "{}" :export "new.*")"#, hub.server.address);
    hub.site.write("rules.edn", &export);
    let leaf =
        hub.launch(Program::Jackfield, r#"url: "HUB""#, r#"mappings {"old.*": "new.$1"}"#, &["rules.edn"]);
    let (there, here) = (hub.server.client().await, leaf.server.client().await);
    let mut mapped = listen(&here, "new.a", &there).await;
    publish(&there, &["old.a|1"]).await;
    assert_eq!(next_rows(&mut mapped, 1).await, ["new.a|1"]);
    let mut exported = subscribe(&there, "new.*").await;
    publish(&here, &["new.b|2"]).await;
    eventually(async || leaf.monitor.get("/metrics", &[]).text().contains("export_published_total 1\n"))
        .await;
    assert_eq!(next_rows(&mut exported, 1).await, ["new.b|2"]);
}
