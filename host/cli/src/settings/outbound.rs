//! The proxies and certificates for connections that leave the host.

use airlock_gateway::Outbound;
use anyhow::{Context, Result};

use super::MAX_PEM_BYTES;
use crate::environment::Environment;
use crate::files;

/// Reads and checks them. A proxy's name in lower case wins over the one in capitals.
pub fn read(environment: &Environment) -> Result<Outbound> {
    let in_either_case = |name: &str| {
        let lower_case = environment.text(&name.to_ascii_lowercase());
        lower_case.or(environment.text(name))
    };
    let extra_certificates = match environment.path("AIRLOCK_EXTRA_CA_CERTS") {
        Some(file) => files::read_text(&file, MAX_PEM_BYTES).context("AIRLOCK_EXTRA_CA_CERTS")?,
        None => String::new(),
    };
    let outbound = Outbound {
        https_proxy: in_either_case("HTTPS_PROXY").map(Into::into),
        http_proxy: in_either_case("HTTP_PROXY").map(Into::into),
        no_proxy: in_either_case("NO_PROXY").unwrap_or_default().to_owned(),
        extra_certificates: extra_certificates.into(),
    };
    outbound.check()?;
    Ok(outbound)
}
