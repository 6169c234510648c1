//! The HTTP request that opens a WebSocket, and the check of its origin.

use std::io;

use jackfield_limits::{MAX_UPGRADE_BYTES, MAX_UPGRADE_HEADERS};
use sha1::{Digest, Sha1};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use super::{BATCH_BYTES, Stream, WebSocket};
use crate::settings::{self, Origin};

/// RFC 6455 has the server hash this together with the client's key.
const KEY_SUFFIX: &str = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
const KEY_BYTES: usize = 16;

/// Some browsers are slow with larger frames.
const BROWSER_FRAME_BYTES: usize = 4096;

/// An HTTP status, and the reason for it.
type Refusal = (&'static str, &'static str);

const BAD_REQUEST: &str = "400 Bad Request";
const TOO_LARGE: Refusal = ("431 Request Header Fields Too Large", "the request's headers are too large");

struct Agreement {
    accept: String,
    needs_masks: bool,
    is_browser: bool,
}

pub async fn accept<S: Stream>(
    stream: S,
    settings: &settings::WebSocket,
) -> io::Result<WebSocket<BufReader<S>>> {
    let mut stream = BufReader::with_capacity(1024, stream);
    let mut head = Vec::new();
    let mut limited = (&mut stream).take(MAX_UPGRADE_BYTES as u64);
    // Only a blank line, or the end of the input, is as short as a line end.
    while limited.read_until(b'\n', &mut head).await? > 2 && head.starts_with(b"GET ") {}
    if head.is_empty() {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let agreement = agree(&head, settings);
    let response = match &agreement {
        Ok(Agreement { accept, needs_masks, .. }) => format!(
            "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\
             Sec-WebSocket-Accept: {accept}\r\n{}\r\n",
            if *needs_masks { "" } else { "Nats-No-Masking: true\r\n" }
        ),
        Err((status, reason)) => format!(
            "HTTP/1.1 {status}\r\nSec-WebSocket-Version: 13\r\nConnection: close\r\n\
             Content-Type: text/plain\r\nContent-Length: {}\r\n\r\n{reason}\n",
            reason.len() + 1
        ),
    };
    stream.write_all(response.as_bytes()).await?;
    stream.flush().await?;
    match agreement {
        Ok(Agreement { needs_masks, is_browser, .. }) => Ok(WebSocket::new(
            stream,
            needs_masks,
            if is_browser { BROWSER_FRAME_BYTES } else { BATCH_BYTES },
        )),
        Err((_, reason)) => {
            crate::server::wire::linger(stream).await;
            Err(io::Error::other(reason))
        }
    }
}

fn agree(head: &[u8], settings: &settings::WebSocket) -> Result<Agreement, Refusal> {
    let mut headers = [httparse::EMPTY_HEADER; MAX_UPGRADE_HEADERS];
    let mut request = httparse::Request::new(&mut headers);
    match request.parse(head) {
        Ok(_) if request.method != Some("GET") => {
            return Err(("405 Method Not Allowed", "the method must be GET"));
        }
        Ok(httparse::Status::Complete(_)) => {}
        Ok(httparse::Status::Partial) if head.len() == MAX_UPGRADE_BYTES => return Err(TOO_LARGE),
        Err(httparse::Error::TooManyHeaders) => return Err(TOO_LARGE),
        _ => return Err((BAD_REQUEST, "this port serves NATS over WebSocket, and the request is not HTTP")),
    }
    let values = |name: &'static str| {
        let named = request.headers.iter().filter(move |header| header.name.eq_ignore_ascii_case(name));
        named.map(|header| String::from_utf8_lossy(header.value))
    };
    let has = |name, token: &str| {
        values(name).any(|value| value.split(',').any(|each| each.trim().eq_ignore_ascii_case(token)))
    };
    if request.path.is_some_and(|path| path.ends_with("/mqtt") || path.ends_with("/leafnode")) {
        return Err(("404 Not Found", "jackfield serves neither MQTT nor leaf nodes over WebSocket"));
    }
    let is_upgrade =
        has("Upgrade", "websocket") && has("Connection", "upgrade") && has("Sec-WebSocket-Version", "13");
    let (true, Some(key), Some(host)) =
        (is_upgrade, values("Sec-WebSocket-Key").next(), values("Host").next())
    else {
        return Err((
            BAD_REQUEST,
            "this port serves NATS over WebSocket, and the request is not for a WebSocket",
        ));
    };
    if !data_encoding::BASE64.decode(key.as_bytes()).is_ok_and(|bytes| bytes.len() == KEY_BYTES) {
        return Err((BAD_REQUEST, "Sec-WebSocket-Key must be 16 bytes in base64"));
    }
    // Only browsers send an origin, and only they can be misled by another site.
    if !values("Origin").all(|origin| is_allowed(&origin, &host, settings)) {
        return Err(("403 Forbidden", "the origin is not allowed"));
    }
    Ok(Agreement {
        accept: data_encoding::BASE64.encode(&Sha1::digest(format!("{key}{KEY_SUFFIX}"))),
        needs_masks: !has("Nats-No-Masking", "true"),
        is_browser: values("User-Agent").any(|agent| agent.starts_with("Mozilla/")),
    })
}

fn is_allowed(origin: &str, host: &str, settings: &settings::WebSocket) -> bool {
    let origin = Origin::parse(origin);
    let scheme = if settings.tls.is_some() { "https" } else { "http" };
    let is_same = origin.as_ref().is_some_and(|origin| origin.is_same_as(scheme, host));
    let is_listed = origin.is_some_and(|origin| settings.allowed_origins.contains(&origin));
    (is_same || !settings.same_origin) && (is_listed || settings.allowed_origins.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn same_origin_admits_only_pages_from_the_host_that_was_asked() {
        let settings = settings::WebSocket { same_origin: true, ..Default::default() };
        for (origin, host, expected) in [
            ("http://here", "HERE:80", true),
            ("http://[::1]:81", "[::1]:81", true),
            ("http://[::1]", "[::1]:81", false),
            ("https://here", "here", false),
            ("http://user@here", "here", false),
            ("http://here", "user@here", false),
            ("http://there/here", "here", false),
            ("null", "here", false),
            ("null", "", false),
        ] {
            assert_eq!(is_allowed(origin, host, &settings), expected, "{origin} at {host}");
        }
    }

    #[test]
    fn a_list_admits_only_its_origins_and_no_list_admits_all() {
        let listed =
            ["https://A.example:443/", "capacitor://localhost"].map(|text| Origin::parse(text).unwrap());
        let settings = settings::WebSocket { allowed_origins: listed.into(), ..Default::default() };
        for (origin, expected) in [
            ("https://a.example", true),
            ("capacitor://localhost", true),
            ("http://here", false),
            ("https://user@a.example", false),
            ("null", false),
        ] {
            assert_eq!(is_allowed(origin, "here", &settings), expected, "{origin}");
            assert!(is_allowed(origin, "here", &settings::WebSocket::default()), "{origin}");
        }
    }
}
