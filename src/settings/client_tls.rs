//! TLS for a connection that this server makes: whom it trusts, and who it says it is.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::SingleCertAndKey;
use rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_cert::Certificate;
use x509_cert::der::Decode;

use super::client_certificates::is_current;
use super::tls::{certificates, crypto_provider, identity};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ClientTls {
    /// Without one, the system's authorities are trusted.
    pub authority: Option<PathBuf>,
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
    pub trusts_anyone: bool,
    /// Whether the handshake comes before the other server's INFO.
    pub is_first: bool,
    pub timeout: Option<Duration>,
}

impl ClientTls {
    /// Reads the files.
    pub fn load(&self) -> Result<ClientConfig, String> {
        let provider = Arc::new(crypto_provider());
        let builder = ClientConfig::builder_with_provider(Arc::clone(&provider))
            .with_safe_default_protocol_versions()
            .map_err(|error| format!("cannot set up TLS: {error}"))?;
        let authorities = self.authority.as_deref().map(certificates).transpose()?;
        let mut roots = RootCertStore::empty();
        let system =
            || if self.trusts_anyone { Vec::new() } else { rustls_native_certs::load_native_certs().certs };
        roots.add_parsable_certificates(authorities.clone().unwrap_or_else(system));
        let (listed, algorithms) =
            (authorities.unwrap_or_default(), provider.signature_verification_algorithms);
        let verifier = Verifier { roots: Some(roots).filter(|_| !self.trusts_anyone), listed, algorithms };
        let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        match (&self.certificate, &self.key) {
            (Some(certificate), Some(key)) => {
                let identity = SingleCertAndKey::from(identity(certificate, key, &provider)?);
                Ok(builder.with_client_cert_resolver(Arc::new(identity)))
            }
            (None, None) => Ok(builder.with_no_client_auth()),
            _ => Err("`cert_file` and `key_file` go together; give both, or neither".into()),
        }
    }
}

/// The usual checks, but as in Go a server may show the very certificate that is listed as its authority.
#[derive(Debug)]
struct Verifier {
    /// With none, any certificate is taken from a server that holds its key.
    roots: Option<RootCertStore>,
    listed: Vec<CertificateDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        der: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(roots) = &self.roots else { return Ok(ServerCertVerified::assertion()) };
        let (parsed, is_listed) =
            (ParsedCertificate::try_from(der)?, self.listed.iter().any(|each| each[..] == der[..]));
        if !is_listed || !Certificate::from_der(der).is_ok_and(|own| is_current(&own, now)) {
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                roots,
                intermediates,
                now,
                self.algorithms.all,
            )?;
        }
        verify_server_name(&parsed, name).map(|()| ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
