//! Verifies client certificates, including two kinds that nats-server takes and rustls does not.
//!
//! They are what OpenSSL makes by default: a self-signed certificate that is itself among the
//! authorities, and an X.509 v1 certificate that one of them signed directly. All others are left to rustls.

use std::sync::Arc;

use rustls::client::danger::HandshakeSignatureValid;
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, SignatureVerificationAlgorithm, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{CertificateError, DigitallySignedStruct, DistinguishedName, Error, SignatureScheme};
use x509_cert::der::oid::db::rfc5280::ID_KP_CLIENT_AUTH;
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::pkix::{ExtendedKeyUsage, NameConstraints};
use x509_cert::{Certificate, Version};

#[derive(Debug)]
pub struct Verifier {
    usual: Arc<dyn ClientCertVerifier>,
    authorities: Vec<Certificate>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    pub fn new(
        usual: Arc<dyn ClientCertVerifier>,
        authorities: &[CertificateDer<'_>],
        algorithms: WebPkiSupportedAlgorithms,
    ) -> Self {
        let authorities = authorities.iter().filter_map(|der| Certificate::from_der(der).ok()).collect();
        Self { usual, authorities, algorithms }
    }

    /// An authority with constraints on names is passed over, since only rustls can apply them.
    fn has_issued(&self, certificate: &Certificate, now: UnixTime) -> bool {
        let (Ok(signed), Some(signature)) =
            (certificate.tbs_certificate().to_der(), certificate.signature().as_bytes())
        else {
            return false;
        };
        self.authorities.iter().any(|authority| {
            authority.tbs_certificate().subject() == certificate.tbs_certificate().issuer()
                && matches!(authority.tbs_certificate().get_extension::<NameConstraints>(), Ok(None))
                && is_current(authority, now)
                && has_signed(authority, &signed, signature, self.algorithms.all)
        })
    }
}

impl ClientCertVerifier for Verifier {
    fn verify_client_cert(
        &self,
        der: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        let is_listed = |own: &Certificate| self.authorities.contains(own) && is_for_clients(own);
        let listed = Certificate::from_der(der).ok().filter(is_listed);
        match listed.or_else(|| version_1(der).filter(|own| self.has_issued(own, now))) {
            Some(own) if is_current(&own, now) => Ok(ClientCertVerified::assertion()),
            Some(_) => Err(CertificateError::Expired.into()),
            None => self.usual.verify_client_cert(der, intermediates, now),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let Some(own) = version_1(der) else {
            return self.usual.verify_tls12_signature(message, der, signed);
        };
        let mut named = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let is_valid = named.any(|(_, algorithms)| has_signed(&own, message, signed.signature(), algorithms));
        is_valid.then(HandshakeSignatureValid::assertion).ok_or(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let Some(own) = version_1(der) else {
            return self.usual.verify_tls13_signature(message, der, signed);
        };
        let key = own
            .tbs_certificate()
            .subject_public_key_info()
            .to_der()
            .map_err(|_| CertificateError::BadEncoding)?;
        verify_tls13_signature_with_raw_key(message, &key.into(), signed, &self.algorithms)
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        self.usual.root_hint_subjects()
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.usual.supported_verify_schemes()
    }
}

/// Such a certificate has no extensions, and so none that could restrict its use.
fn version_1(der: &[u8]) -> Option<Certificate> {
    Certificate::from_der(der).ok().filter(|certificate| {
        let contents = certificate.tbs_certificate();
        contents.version() == Version::V1 && contents.extensions().is_none()
    })
}

fn is_current(certificate: &Certificate, now: UnixTime) -> bool {
    let validity = certificate.tbs_certificate().validity();
    let [from, until] =
        [validity.not_before, validity.not_after].map(|time| time.to_unix_duration().as_secs());
    (from..=until).contains(&now.as_secs())
}

fn is_for_clients(certificate: &Certificate) -> bool {
    let purposes = certificate.tbs_certificate().get_extension::<ExtendedKeyUsage>();
    purposes
        .is_ok_and(|purposes| purposes.is_none_or(|(_, purposes)| purposes.0.contains(&ID_KP_CLIENT_AUTH)))
}

fn has_signed(
    signer: &Certificate,
    message: &[u8],
    signature: &[u8],
    algorithms: &[&dyn SignatureVerificationAlgorithm],
) -> bool {
    let key = signer.tbs_certificate().subject_public_key_info();
    let (Ok(kind), Some(key)) = (key.algorithm.to_der(), key.subject_public_key.as_bytes()) else {
        return false;
    };
    // rustls names a kind of key without the two bytes that open its encoding.
    let mut suited =
        algorithms.iter().filter(|algorithm| kind.get(2..) == Some(&algorithm.public_key_alg_id()));
    suited.any(|algorithm| algorithm.verify_signature(key, message, signature).is_ok())
}
