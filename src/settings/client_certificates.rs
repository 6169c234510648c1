//! Verifies client certificates, including two kinds that nats-server takes and rustls does not.
//!
//! They are what OpenSSL makes by default: a self-signed certificate that is itself among the
//! authorities, and an X.509 v1 certificate that one of them signed directly. All others are left to rustls.
//! It lets any listed certificate vouch for others, so it is shown only those that may.

use std::sync::Arc;

use rustls::client::danger::HandshakeSignatureValid;
use rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, SignatureVerificationAlgorithm, TrustAnchor, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{
    CertificateError, DigitallySignedStruct, DistinguishedName, Error, RootCertStore, SignatureScheme,
};
use x509_cert::der::oid::db::rfc5280::{ANY_EXTENDED_KEY_USAGE, ID_KP_CLIENT_AUTH};
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::pkix::{BasicConstraints, ExtendedKeyUsage, KeyUsage, NameConstraints};
use x509_cert::{Certificate, Version};

#[derive(Debug)]
pub struct Verifier {
    /// The certificates of `ca_file`, each also as rustls holds it.
    listed: Vec<(Certificate, TrustAnchor<'static>)>,
    /// The same certificates as they were encoded, since two encodings can decode alike.
    listed_der: Vec<Vec<u8>>,
    subjects: Vec<DistinguishedName>,
    provider: Arc<CryptoProvider>,
}

impl Verifier {
    pub fn new(
        listed: &[CertificateDer<'_>],
        provider: Arc<CryptoProvider>,
    ) -> Result<Self, Box<dyn std::error::Error>> {
        let (mut certificates, mut store) = (Vec::new(), RootCertStore::empty());
        for der in listed {
            store.add(der.clone())?;
            certificates.push(Certificate::from_der(der)?);
        }
        let (subjects, listed_der) = (store.subjects(), listed.iter().map(|der| der.to_vec()).collect());
        Ok(Self {
            listed: certificates.into_iter().zip(store.roots).collect(),
            listed_der,
            subjects,
            provider,
        })
    }

    fn algorithms(&self) -> &WebPkiSupportedAlgorithms {
        &self.provider.signature_verification_algorithms
    }

    /// Those that may vouch for a client now.
    fn authorities(&self, now: UnixTime) -> impl Iterator<Item = &(Certificate, TrustAnchor<'static>)> {
        self.listed
            .iter()
            .filter(move |(each, _)| may_issue(each) && is_for_clients(each) && is_current(each, now))
    }

    /// An authority with constraints on names is passed over, since only rustls can apply them.
    fn has_issued(&self, certificate: &Certificate, now: UnixTime) -> bool {
        let (Ok(signed), Some(signature)) =
            (certificate.tbs_certificate().to_der(), certificate.signature().as_bytes())
        else {
            return false;
        };
        self.authorities(now).any(|(authority, _)| {
            authority.tbs_certificate().subject() == certificate.tbs_certificate().issuer()
                && matches!(authority.tbs_certificate().get_extension::<NameConstraints>(), Ok(None))
                && has_signed(authority, &signed, signature, self.algorithms().all)
        })
    }

    /// Building it fails only for want of an authority.
    fn usual(&self, now: UnixTime) -> Result<Arc<dyn ClientCertVerifier>, CertificateError> {
        let roots: RootCertStore = self.authorities(now).map(|(_, anchor)| anchor.clone()).collect();
        let builder = WebPkiClientVerifier::builder_with_provider(roots.into(), Arc::clone(&self.provider));
        builder.build().map_err(|_| CertificateError::UnknownIssuer)
    }
}

impl ClientCertVerifier for Verifier {
    fn verify_client_cert(
        &self,
        der: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        let is_listed =
            |own: &Certificate| self.listed_der.iter().any(|each| each[..] == der[..]) && is_for_clients(own);
        let listed = Certificate::from_der(der).ok().filter(is_listed);
        match listed.or_else(|| version_1(der).filter(|own| self.has_issued(own, now))) {
            Some(own) if is_current(&own, now) => Ok(ClientCertVerified::assertion()),
            Some(_) => Err(CertificateError::Expired.into()),
            None => self.usual(now)?.verify_client_cert(der, intermediates, now),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let Some(own) = version_1(der) else {
            return crypto::verify_tls12_signature(message, der, signed, self.algorithms());
        };
        let mut named = self.algorithms().mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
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
            return crypto::verify_tls13_signature(message, der, signed, self.algorithms());
        };
        let key = own
            .tbs_certificate()
            .subject_public_key_info()
            .to_der()
            .map_err(|_| CertificateError::BadEncoding)?;
        crypto::verify_tls13_signature_with_raw_key(message, &key.into(), signed, self.algorithms())
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &self.subjects
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms().supported_schemes()
    }
}

/// Such a certificate has no extensions, and so none that could restrict its use.
///
/// Its signature is checked against its contents encoded again, and does not cover the algorithm named beside it.
/// So both must be as they were signed, or an altered certificate would pass.
fn version_1(der: &[u8]) -> Option<Certificate> {
    Certificate::from_der(der).ok().filter(|certificate| {
        let contents = certificate.tbs_certificate();
        contents.version() == Version::V1
            && contents.extensions().is_none()
            && contents.signature() == certificate.signature_algorithm()
            && certificate.to_der().is_ok_and(|again| again == der)
    })
}

pub(super) fn is_current(certificate: &Certificate, now: UnixTime) -> bool {
    let validity = certificate.tbs_certificate().validity();
    let [from, until] =
        [validity.not_before, validity.not_after].map(|time| time.to_unix_duration().as_secs());
    (from..=until).contains(&now.as_secs())
}

/// Version 1 has no way to say that it is an authority, so there being listed is enough.
fn may_issue(certificate: &Certificate) -> bool {
    let contents = certificate.tbs_certificate();
    let (constraints, usage) =
        (contents.get_extension::<BasicConstraints>(), contents.get_extension::<KeyUsage>());
    constraints.is_ok_and(|given| given.map_or(contents.version() == Version::V1, |(_, given)| given.ca))
        && usage.is_ok_and(|given| given.is_none_or(|(_, given)| given.key_cert_sign()))
}

fn is_for_clients(certificate: &Certificate) -> bool {
    let suits = |purpose| [ID_KP_CLIENT_AUTH, ANY_EXTENDED_KEY_USAGE].contains(&purpose);
    let purposes = certificate.tbs_certificate().get_extension::<ExtendedKeyUsage>();
    purposes.is_ok_and(|purposes| purposes.is_none_or(|(_, purposes)| purposes.0.into_iter().any(suits)))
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

#[cfg(test)]
mod tests {
    use rcgen::ExtendedKeyUsagePurpose::{Any, ServerAuth};
    use rcgen::{CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, KeyUsagePurpose};

    use super::*;
    use crate::settings::TlsRequest;

    #[test]
    fn a_listed_certificate_vouches_for_others_only_as_a_current_authority_for_clients() {
        type Change = fn(&mut CertificateParams);
        // Whether the listed certificate is accepted, and whether one that it signed is.
        let cases: [(Change, [bool; 2]); 7] = [
            (|_| (), [true, true]),
            (|listed| listed.extended_key_usages = vec![Any], [true, true]),
            (|listed| listed.is_ca = IsCa::NoCa, [true, false]),
            (|listed| listed.is_ca = IsCa::ExplicitNoCa, [true, false]),
            (|listed| listed.key_usages = vec![KeyUsagePurpose::DigitalSignature], [true, false]),
            (|listed| listed.extended_key_usages = vec![ServerAuth], [false, false]),
            (|listed| listed.not_after = rcgen::date_time_ymd(2001, 1, 1), [false, false]),
        ];
        for (number, (change, expected)) in cases.into_iter().enumerate() {
            let mut params = CertificateParams::default();
            params.distinguished_name.push(DnType::CommonName, "listed");
            params.is_ca = IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
            change(&mut params);
            let listed = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
            let client = CertificateParams::new(["client.example".to_owned()]).unwrap();
            let signed = client.signed_by(&KeyPair::generate().unwrap(), &listed).unwrap();
            let provider = TlsRequest::default().provider.into();
            let verifier = Verifier::new(std::slice::from_ref(listed.der()), provider).unwrap();
            let accepts = |der| verifier.verify_client_cert(der, &[], UnixTime::now()).is_ok();
            assert_eq!([listed.der(), signed.der()].map(accepts), expected, "case {number}");
        }
    }
}
