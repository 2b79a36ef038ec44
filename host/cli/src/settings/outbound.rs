use std::path::Path;

use airlock_gateway::Outbound;
use anyhow::{Context, Result};

use super::MAX_PEM_BYTES;
use crate::environment::Environment;
use crate::files;

pub fn read(environment: &Environment) -> Result<Outbound> {
    let either_case = |name: &str| {
        environment
            .text(&name.to_ascii_lowercase())
            .or(environment.text(name))
    };
    let read =
        |file| files::read_text(Path::new(file), MAX_PEM_BYTES).context("AIRLOCK_EXTRA_CA_CERTS");
    let outbound = Outbound {
        https_proxy: either_case("HTTPS_PROXY").map(Into::into),
        http_proxy: either_case("HTTP_PROXY").map(Into::into),
        no_proxy: either_case("NO_PROXY").unwrap_or_default().to_owned(),
        extra_certificates: environment
            .text("AIRLOCK_EXTRA_CA_CERTS")
            .map(read)
            .transpose()?
            .unwrap_or_default()
            .into(),
    };
    outbound.check().map(|()| outbound)
}
