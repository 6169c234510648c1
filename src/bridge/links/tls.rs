//! A link's TLS: whom it trusts, and who it says it is.

use async_nats::ConnectOptions;

use crate::program::links::Tls;
use crate::settings::ClientTls;

/// Any of the keywords requires TLS.
pub fn configure(mut options: ConnectOptions, tls: &Tls) -> Result<ConnectOptions, String> {
    if tls.skip_verify || tls.ca.is_some() || tls.cert_and_key.is_some() {
        let (certificate, key) = tls.cert_and_key.clone().unzip();
        let client = ClientTls {
            authority: tls.ca.clone(),
            certificate,
            key,
            trusts_anyone: tls.skip_verify,
            ..ClientTls::default()
        };
        options = options.tls_client_config(client.load()?);
    }
    if tls.is_first {
        return Ok(options.tls_first());
    }
    Ok(options.require_tls(is_asked_for(tls)))
}

pub fn is_asked_for(tls: &Tls) -> bool {
    tls.required || tls.is_first || tls.skip_verify || tls.ca.is_some() || tls.cert_and_key.is_some()
}
