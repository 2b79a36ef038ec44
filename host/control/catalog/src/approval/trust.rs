//! Whose signatures the operator trusts, and what they have approved in writing.

use std::collections::BTreeMap;
use std::io::Cursor;

use airlock_types::Digest;
use minisign::{PublicKey, SignatureBox};

/// A signature is the file of this name and suffix, beside its plugin.
pub const SIGNATURE_SUFFIX: &str = ".minisig";

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Trust {
    /// Minisign's public keys, by the names that the operator gave them.
    pub keys: BTreeMap<String, String>,
    /// By plugin.
    pub approvals: BTreeMap<String, Vec<Digest>>,
}

impl Trust {
    /// Gives the key that made the signature.
    pub(crate) fn verify(&self, component: &[u8], signature: &[u8]) -> Result<String, String> {
        let signature =
            SignatureBox::from_string(&String::from_utf8_lossy(signature).replace("\r\n", "\n"));
        let signature = signature.map_err(|_| {
            format!("its {SIGNATURE_SUFFIX} file is not a signature; sign it again with `airlock plugin sign`")
        })?;
        let mut keys = self
            .keys
            .iter()
            .filter_map(|(name, text)| Some((name, text, PublicKey::from_base64(text).ok()?)));
        let Some((name, text, key)) = keys.find(|(.., key)| key.keynum() == signature.keynum())
        else {
            return Err(format!(
                "it is signed by a key that is not trusted; add that to `trusted_keys` in the policy file, or remove its {SIGNATURE_SUFFIX} file"
            ));
        };
        minisign::verify(&key, &signature, Cursor::new(component), true, false, false).map(|()| text.clone()).map_err(
            |_| format!("it is not the file that {name} signed; it may have been altered, or built again since"),
        )
    }

    /// Gives the operator's name for a public key, if it is trusted.
    pub(super) fn name_of(&self, public_key: &str) -> Option<String> {
        let (name, _) = self.keys.iter().find(|(_, key)| *key == public_key)?;
        Some(name.clone())
    }

    /// Whether the operator has approved this version in writing.
    pub(super) fn declares(&self, name: &str, digest: &Digest) -> bool {
        self.approvals
            .get(name)
            .is_some_and(|digests| digests.contains(digest))
    }
}
