//! `proxy`: what `make lock_proxy_requirements` and `make build_proxy_template` run.

use std::path::Path;
use std::process::Command;

use airlock_e2b::E2b;
use airlock_e2b::lock::{Header, Lock, Runtime, SHIPPED_PATH};
use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::arguments::{Proxy, Relock};
use crate::environment::Environment;
use crate::files;
use crate::output::{Format, note};
use crate::settings::{LOCK_SETTING, Settings};

pub async fn run(environment: &Environment, command: Proxy, format: Format) -> Result<()> {
    let settings = Settings::read(environment)?;
    let e2b = settings.sandbox.remote.map(|remote| remote.e2b);
    match command {
        Proxy::Lock(arguments) => relock(environment, e2b.as_deref(), arguments, format).await,
        Proxy::Template { name } => {
            let e2b = e2b.context("a template is built on E2B; set SANDBOX_API_KEY")?;
            e2b.build_proxy_template(&name, note).await?;
            let built = json!({ "template": name });
            format.print(&built, |_| {
                format!("SANDBOX_AGENT_CREDENTIAL_PROXY_TEMPLATE={name}")
            })
        }
    }
}

/// Resolves the requirements again, and writes the lock.
async fn relock(
    environment: &Environment,
    e2b: Option<&E2b>,
    arguments: Relock,
    format: Format,
) -> Result<()> {
    let configured = environment.path(LOCK_SETTING);
    let makes_new_lock = arguments.requirements.is_some() && arguments.output.is_some();
    let earlier = match Lock::read(configured.as_deref()) {
        Ok(lock) => lock.header,
        Err(_) if makes_new_lock => Lock::read(None)?.header,
        // A lock that cannot be read is never silently replaced by the shipped one.
        Err(error) => return Err(error),
    };
    let runtime = choose_runtime(e2b, &arguments, earlier.runtime).await?;
    let requirements = arguments.requirements.unwrap_or(earlier.requirements);
    let pins: Vec<_> = requirements.split_whitespace().collect();
    let header = Header {
        requirements: pins.join(" "),
        runtime,
    };
    let lock = resolve(&arguments.resolver, header)?;
    let file = arguments
        .output
        .or(configured)
        .unwrap_or(SHIPPED_PATH.into());
    files::write(&file, lock.text)?;
    format.print(&json!({ "file": file }), |_| {
        format!("{}wrote {}", lock.header, file.display())
    })
}

/// Takes the Python and the platform from the arguments, else from a sandbox, else from `earlier`.
async fn choose_runtime(
    e2b: Option<&E2b>,
    arguments: &Relock,
    earlier: Runtime,
) -> Result<Runtime> {
    let is_given = arguments.python.is_some() && arguments.platform.is_some();
    let fallback = match e2b {
        Some(e2b) if arguments.probe && !is_given => e2b
            .probe_runtime()
            .await
            .context("cannot measure a sandbox's Python; PROBE=0 skips that")?,
        _ => earlier,
    };
    let platform = arguments.platform.clone().unwrap_or(fallback.platform);
    Ok(Runtime {
        python: arguments.python.clone().unwrap_or(fallback.python),
        machine: platform.split('-').next().unwrap_or_default().into(),
        platform,
    })
}

/// Has `uv` pin the header's requirements, and all that they need, by their hashes.
fn resolve(uv: &Path, header: Header) -> Result<Lock> {
    let wanted = tempfile::NamedTempFile::new()?;
    std::fs::write(&wanted, header.requirements.replace(' ', "\n"))?;
    let resolved = Command::new(uv)
        .args(["pip", "compile", "--quiet"])
        .args(["--no-header", "--no-annotate", "--generate-hashes"])
        .args(["--only-binary", ":all:"])
        .args(["--python-version", &header.runtime.python])
        .args(["--python-platform", &header.runtime.platform])
        .arg(wanted.path())
        .output()
        .with_context(|| {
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
    let pins = String::from_utf8(resolved.stdout)?;
    Lock::parse(&format!("{header}{pins}"))
}
