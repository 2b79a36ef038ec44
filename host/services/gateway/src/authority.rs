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
    pub pem: String,
    pub acceptor: TlsAcceptor,
}

impl Authority {
    /// Signs one certificate for all of `hosts`, and then forgets its key.
    pub fn new(hosts: Vec<String>) -> Result<Self> {
        let mut root = CertificateParams::default();
        root.distinguished_name
            .push(DnType::CommonName, "Airlock gateway");
        root.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        root.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let root = CertifiedIssuer::self_signed(root, KeyPair::generate()?)?;

        let (mut leaf, key) = (CertificateParams::new(hosts)?, KeyPair::generate()?);
        leaf.use_authority_key_identifier_extension = true;
        leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let chain = vec![leaf.signed_by(&key, &root)?.der().clone()];
        let config = ServerConfig::builder_with_provider(
            CryptoProvider::get_default()
                .context("TLS is not set up")?
                .clone(),
        )
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, PrivateKeyDer::Pkcs8(key.serialize_der().into()))?;
        Ok(Self {
            pem: root.pem(),
            acceptor: Arc::new(config).into(),
        })
    }
}
