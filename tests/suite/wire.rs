//! The protocol over real sockets, from a client library and by hand.

use async_nats::{HeaderMap, RequestErrorKind};

use crate::support::{Server, Signal, next_message};

/// A publish of a mebibyte on `subject`, and the frame that subscription 1 gets for it.
fn large_message(subject: &str) -> (String, String) {
    let body = format!("1048576\r\n{}\r\n", "0123456789abcdef".repeat(1 << 16));
    (format!("PUB {subject} {body}"), format!("MSG {subject} 1 {body}"))
}

#[tokio::test]
async fn a_library_makes_requests_with_headers() {
    let server = Server::start(&[]);
    let (responder, requester) = (server.client().await, server.client().await);
    let mut requests = responder.queue_subscribe("ask.*", "workers".into()).await.unwrap();
    let unheard = responder.request("nobody", "".into()).await.unwrap_err();
    assert_eq!(unheard.kind(), RequestErrorKind::NoResponders);

    let mut headers = HeaderMap::new();
    headers.insert("Unit", "kelvin");
    let (answer, ()) =
        tokio::join!(requester.request_with_headers("ask.oven", headers.clone(), "?".into()), async {
            let request = next_message(&mut requests).await;
            assert_eq!((request.subject.as_str(), request.headers.as_ref()), ("ask.oven", Some(&headers)));
            responder.publish(request.reply.unwrap(), "450".into()).await.unwrap();
        });
    assert_eq!(answer.unwrap().payload, "450");
}

#[test]
fn info_names_the_port_that_was_picked() {
    let server = Server::start(&[]);
    assert_eq!(format!("127.0.0.1:{}", server.raw("").info["port"]), server.address);
}

#[test]
fn a_flood_arrives_whole_and_in_order() {
    let server = Server::start(&[]);
    let mut subscriber = server.raw("SUB n.* 1\r\n");
    let frames = |verb, sid| {
        (0..100_000).map(|n| format!("{verb} n.{}{sid} 6\r\n{n:06}\r\n", n % 7)).collect::<String>()
    };
    server.raw(&frames("PUB", ""));
    assert!(subscriber.ask("") == frames("MSG", " 1"));
}

#[test]
fn a_fan_out_reaches_hundreds_of_connections() {
    let server = Server::start(&[]);
    let subscribers: Vec<_> = (0..300).map(|_| server.raw("SUB a 1\r\n")).collect();
    server.raw("PUB a 0\r\n\r\n");
    for mut subscriber in subscribers {
        assert_eq!(subscriber.line().unwrap(), "MSG a 1 0\r\n");
    }
}

#[test]
fn garbage_closes_only_its_own_connection() {
    let server = Server::start(&[]);
    let (mut bystander, mut vandal) = (server.raw("SUB a 1\r\n"), server.raw(""));
    vandal.send(b"PUB a 6\r\nbefore\r\n\xff\x00\x1b[2J\r\nPUB a 5\r\nafter\r\n");
    assert_eq!(vandal.until_closed(), "-ERR 'Unknown Protocol Operation'\r\n");
    assert_eq!(bystander.ask(""), "MSG a 1 6\r\nbefore\r\n");
}

#[test]
fn a_stalled_subscriber_is_closed_while_the_others_go_on() {
    let mut server = Server::start(&[]);
    let (mut stalled, mut healthy) = (server.raw("SUB a 1\r\n"), server.raw("SUB a 1\r\n"));
    let (publish, frame) = large_message("a");
    for _ in 0..90 {
        assert!(healthy.ask(&publish) == frame);
    }
    server.process.wait_for_log("Slow Consumer");
    assert!(stalled.until_closed().len() < 64 << 20);
    assert!(server.stop().stderr.contains("slow_consumers=1"));
}

#[test]
fn a_signal_flushes_what_is_queued() {
    for signal in [Signal::INT, Signal::TERM] {
        let server = Server::start(&[]);
        let mut subscriber = server.raw("SUB a 1\r\n");
        let (publish, frame) = large_message("a");
        server.raw(&publish.repeat(16));
        server.process.signal(signal);
        assert!(subscriber.until_closed() == frame.repeat(16));
        assert_eq!(server.process.finish().status, Some(0));
    }
}

#[test]
fn a_stalled_subscriber_cannot_prevent_the_exit() {
    let server = Server::start(&[]);
    let _stalled = server.raw("SUB a 1\r\n");
    server.raw(&large_message("a").0.repeat(32));
    let finished = server.stop();
    assert_eq!(finished.status, Some(0));
    assert!(finished.stderr.contains("1 connection(s) did not take all"), "{finished:?}");
}
