//! The host's key for receipts: ECDSA on P-256, which is what `cosign` takes.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use pem::{EncodeConfig, LineEnding, Pem};
use ring::rand::SystemRandom;
use ring::signature::{
    ECDSA_P256_SHA256_ASN1, ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair, KeyPair,
    UnparsedPublicKey,
};
use sha2::{Digest, Sha256};

/// What comes before the point in the DER of every P-256 public key.
const PUBLIC_KEY_PREFIX: &[u8] = b"\x30\x59\x30\x13\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\
    \x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07\x03\x42\x00";

/// Where the host's key is.
#[derive(Debug, Clone)]
pub enum KeyFile {
    /// The operator has made it.
    Given(PathBuf),
    /// The host makes it when it is first needed, for none but its user to read.
    Own(PathBuf),
}

impl KeyFile {
    pub fn path(&self) -> &Path {
        let (Self::Given(path) | Self::Own(path)) = self;
        path
    }

    pub fn open(&self) -> Result<SigningKey> {
        let path = self.path();
        if self.is_to_be_made() {
            write_new_key(path).with_context(|| format!("cannot write {}", path.display()))?;
        }
        SigningKey::read(path)
    }

    /// Fails if it cannot be used. It makes no key.
    pub fn check(&self) -> Result<()> {
        if !self.is_to_be_made() {
            self.open()?;
        }
        Ok(())
    }

    fn is_to_be_made(&self) -> bool {
        matches!(self, Self::Own(path) if !path.exists())
    }
}

pub struct SigningKey(EcdsaKeyPair);

pub struct PublicKey {
    point: Vec<u8>,
}

impl SigningKey {
    /// Reads the key in a file.
    fn read(path: &Path) -> Result<Self> {
        let text =
            std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        let random = SystemRandom::new();
        let parse = |pem: Pem| {
            EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_ASN1_SIGNING, pem.contents(), &random).ok()
        };
        let pair = pem::parse(text).ok().and_then(parse).with_context(|| {
            format!(
                "{} is not an unencrypted P-256 key in PKCS #8; \
                 `openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256` makes one",
                path.display()
            )
        })?;
        Ok(Self(pair))
    }

    pub fn public(&self) -> PublicKey {
        PublicKey {
            point: self.0.public_key().as_ref().to_vec(),
        }
    }

    pub(super) fn sign(&self, message: &[u8]) -> Result<Vec<u8>> {
        let signature = self.0.sign(&SystemRandom::new(), message);
        Ok(signature
            .map_err(|_| anyhow!("signing failed"))?
            .as_ref()
            .to_vec())
    }
}

fn write_new_key(path: &Path) -> Result<()> {
    let key = EcdsaKeyPair::generate_pkcs8(&ECDSA_P256_SHA256_ASN1_SIGNING, &SystemRandom::new())
        .map_err(|_| anyhow!("the system has no randomness"))?;
    let folder = path.parent().context("it has no folder")?;
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(as_pem("PRIVATE KEY", key.as_ref()).as_bytes())?;
    match file.persist_noclobber(path) {
        // Another process was quicker, and its key serves both.
        Err(_) if path.exists() => Ok(()),
        persisted => Ok(persisted.map(drop)?),
    }
}

impl PublicKey {
    pub fn from_pem(text: &str) -> Result<Self> {
        let pem = pem::parse(text).ok();
        let point = pem
            .as_ref()
            .and_then(|pem| pem.contents().strip_prefix(PUBLIC_KEY_PREFIX));
        let point = point.context(
            "it is not a P-256 public key in PEM; `airlock receipt key` prints the host's",
        )?;
        Ok(Self {
            point: point.to_vec(),
        })
    }

    pub fn to_pem(&self) -> String {
        as_pem("PUBLIC KEY", &self.der())
    }

    /// Gives the SHA-256 of its DER, by which an envelope names it.
    pub fn id(&self) -> String {
        hex::encode(Sha256::digest(self.der()))
    }

    pub(super) fn has_signed(&self, message: &[u8], signature: &[u8]) -> bool {
        let key = UnparsedPublicKey::new(&ECDSA_P256_SHA256_ASN1, &self.point);
        key.verify(message, signature).is_ok()
    }

    fn der(&self) -> Vec<u8> {
        [PUBLIC_KEY_PREFIX, &self.point].concat()
    }
}

fn as_pem(label: &str, der: &[u8]) -> String {
    let config = EncodeConfig::new().set_line_ending(LineEnding::LF);
    pem::encode_config(&Pem::new(label, der), config)
}
