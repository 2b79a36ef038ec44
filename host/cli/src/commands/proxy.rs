//! What `make lock_proxy_requirements` and `make build_proxy_template` run.

use std::path::{Path, PathBuf};

use airlock_e2b::lock::{Header, Lock, Runtime, SHIPPED_PATH};
use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::arguments::{Proxy, Relock};
use crate::environment::Environment;
use crate::output;
use crate::settings::{LOCK_SETTING, Settings};

pub async fn run(environment: &Environment, command: Proxy, as_json: bool) -> Result<()> {
    let e2b = Settings::read(environment)?
        .sandbox
        .remote
        .map(|remote| remote.e2b);
    let Relock {
        requirements,
        python,
        platform,
        output,
        probe,
        resolver,
    } = match command {
        Proxy::Lock(asked) => asked,
        Proxy::Template { name } => {
            e2b.context("a template is built on E2B; set SANDBOX_API_KEY")?
                .build_proxy_template(&name, output::note)
                .await?;
            return output::report(as_json, &json!({ "template": name }), |_| {
                format!("SANDBOX_AGENT_CREDENTIAL_PROXY_TEMPLATE={name}")
            });
        }
    };
    let configured = environment.text(LOCK_SETTING).map(Path::new);
    // A lock that cannot be read is never silently replaced by the shipped one.
    let is_new = requirements.is_some() && output.is_some();
    let earlier = Lock::read(configured)
        .or_else(|error| if is_new { Lock::read(None) } else { Err(error) })?
        .header;
    let measured = match e2b.filter(|_| probe && (python.is_none() || platform.is_none())) {
        Some(e2b) => e2b
            .probe_runtime()
            .await
            .context("cannot measure a sandbox's Python; PROBE=0 skips that")?,
        None => earlier.runtime,
    };
    let platform = platform.unwrap_or(measured.platform);
    let runtime = Runtime {
        python: python.unwrap_or(measured.python),
        machine: platform.split('-').next().unwrap_or_default().into(),
        platform,
    };
    let requirements = Vec::from_iter(
        requirements
            .unwrap_or(earlier.requirements)
            .split_whitespace(),
    )
    .join(" ");
    let lock = resolve(
        &resolver,
        Header {
            requirements,
            runtime,
        },
    )?;
    let file = output
        .or(configured.map(PathBuf::from))
        .unwrap_or(SHIPPED_PATH.into());
    crate::files::write(&file, lock.text)?;
    output::report(as_json, &json!({ "file": file }), |_| {
        format!("{}wrote {}", lock.header, file.display())
    })
}

fn resolve(uv: &Path, header: Header) -> Result<Lock> {
    let wanted = tempfile::NamedTempFile::new()?;
    std::fs::write(&wanted, header.requirements.replace(' ', "\n"))?;
    let mut command = std::process::Command::new(uv);
    command.args([
        "pip",
        "compile",
        "--quiet",
        "--no-header",
        "--no-annotate",
        "--generate-hashes",
        "--only-binary",
        ":all:",
    ]);
    command
        .args([
            "--python-version",
            &header.runtime.python,
            "--python-platform",
            &header.runtime.platform,
        ])
        .arg(wanted.path());
    let resolved = command.output().with_context(|| {
        format!(
            "cannot run {}; `make lock_proxy_requirements` installs it",
            uv.display()
        )
    })?;
    ensure!(
        resolved.status.success(),
        "the requirements do not resolve: {}",
        String::from_utf8_lossy(&resolved.stderr)
    );
    Lock::parse(&format!("{header}{}", String::from_utf8(resolved.stdout)?))
}
