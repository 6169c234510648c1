//! Keeps other sites' pages away from the data listener.
//!
//! Withholding CORS headers only hides responses. A form can still POST, and a site that points its
//! own name at this address is no longer another origin at all. Browsers give the first away in
//! `Origin` and `Sec-Fetch-Site`, and the second in `Host`.

use std::net::IpAddr;

use axum::http::HeaderMap;
use axum::http::header::{HOST, ORIGIN};
use axum::http::uri::Authority;

/// Whether a browser says that the request comes from another origin.
pub fn is_cross_origin(headers: &HeaderMap) -> bool {
    let host = headers.get(HOST).map_or(&[][..], |host| host.as_bytes());
    let is_own = |origin: &[u8]| {
        let authority = origin.strip_prefix(b"http://").or(origin.strip_prefix(b"https://"));
        authority.is_some_and(|authority| authority.eq_ignore_ascii_case(host))
    };
    headers.get_all(ORIGIN).iter().any(|origin| !is_own(origin.as_bytes()))
        || headers.get_all("sec-fetch-site").iter().any(|site| site != "same-origin" && site != "none")
}

/// Whether the request is addressed in a way that no stranger's DNS can bring about.
pub fn has_known_host(headers: &HeaderMap, names: &[String]) -> bool {
    let is_known = |authority: Authority| {
        let host = authority.host().trim_matches(['[', ']']).trim_end_matches('.');
        let mut names = names.iter().map(String::as_str).chain(["localhost"]);
        host.parse::<IpAddr>().is_ok() || names.any(|name| name.eq_ignore_ascii_case(host))
    };
    headers.get_all(HOST).iter().all(|host| Authority::try_from(host.as_bytes()).is_ok_and(is_known))
}
