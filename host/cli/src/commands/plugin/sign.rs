//! Keys and signatures in minisign's format, so that its own tool reads and writes them too.

use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use airlock_catalog::SIGNATURE_SUFFIX;
use airlock_engine::MAX_COMPONENT_BYTES;
use anyhow::{Context, Result};
use minisign::{KeyPair, SecretKeyBox};
use serde_json::json;

use crate::environment::Environment;
use crate::files;
use crate::output::{note, report};

const PASSWORD_SETTING: &str = "AIRLOCK_KEY_PASSWORD";

pub fn generate(key: &Path, environment: &Environment, as_json: bool) -> Result<()> {
    let KeyPair { pk, sk } = match environment.verbatim(PASSWORD_SETTING) {
        Some(password) => KeyPair::generate_encrypted_keypair(Some(password.into()))?,
        None => KeyPair::generate_unencrypted_keypair()?,
    };
    let file = std::fs::File::options()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(key);
    let mut file =
        file.with_context(|| format!("cannot make {}; a key is never overwritten", key.display()))?;
    file.write_all(&sk.to_box(None)?.to_bytes())?;
    files::write(&key.with_added_extension("pub"), pk.to_box()?.to_bytes())?;
    note(&format!(
        "keep {} secret; operators put this public key under `trusted_keys` in their policy file:",
        key.display()
    ));
    report(as_json, &json!({ "public_key": pk.to_base64() }), |_| {
        pk.to_base64()
    })
}

pub fn sign(file: &Path, key: &Path, environment: &Environment, as_json: bool) -> Result<()> {
    let text = files::read_text(key, 1 << 20)?.replace("\r\n", "\n");
    let secret = SecretKeyBox::from_string(&text).and_then(|stored| {
        match environment.verbatim(PASSWORD_SETTING) {
            Some(password) => stored.into_secret_key(Some(password.into())),
            None => stored.into_unencrypted_secret_key(),
        }
    });
    let secret = secret.with_context(|| {
        format!(
            "cannot open the secret key {}; set {PASSWORD_SETTING} if, and only if, it has one",
            key.display()
        )
    })?;
    let signature = minisign::sign(
        None,
        &secret,
        files::read_bytes(file, MAX_COMPONENT_BYTES)?.as_slice(),
        None,
        None,
    )?;
    let path = format!("{}{SIGNATURE_SUFFIX}", file.display());
    files::write(path.as_ref(), signature.to_bytes())?;
    report(as_json, &json!({ "signature": path }), |_| path.clone())
}
