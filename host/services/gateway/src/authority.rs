//! A certificate authority that only this worker's sandboxes trust. With it the gateway can answer
//! in a private registry's name, and so add the login.

use std::sync::Arc;

use anyhow::{Context, Result};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use rustls::ServerConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::PrivateKeyDer;
use tokio_rustls::TlsAcceptor;

pub struct Authority {
    /// The authority's own certificate, for sandboxes to trust.
    pub pem: String,
    /// Accepts TLS in the name of any of the hosts.
    pub acceptor: TlsAcceptor,
}

impl Authority {
    /// Signs one certificate for all of `hosts`, and then forgets its key.
    pub fn new(hosts: Vec<String>) -> Result<Self> {
        let issuer = self_signed_issuer()?;

        let mut parameters = CertificateParams::new(hosts)?;
        parameters.use_authority_key_identifier_extension = true;
        parameters.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let key = KeyPair::generate()?;
        let certificate = parameters.signed_by(&key, &issuer)?;

        let chain = vec![certificate.der().clone()];
        let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
        let provider = CryptoProvider::get_default().context("TLS is not set up")?;
        let config = ServerConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, key)?;
        Ok(Self {
            pem: issuer.pem(),
            acceptor: Arc::new(config).into(),
        })
    }
}

fn self_signed_issuer() -> Result<CertifiedIssuer<'static, KeyPair>> {
    let mut parameters = CertificateParams::default();
    parameters
        .distinguished_name
        .push(DnType::CommonName, "Airlock gateway");
    parameters.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    parameters.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let key = KeyPair::generate()?;
    Ok(CertifiedIssuer::self_signed(parameters, key)?)
}
