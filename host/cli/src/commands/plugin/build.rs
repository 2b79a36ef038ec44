//! Builds a plugin's project with Cargo, and puts the result into `airlock dev`.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use airlock_catalog::{Entry, SIGNATURE_SUFFIX, State};
use airlock_engine::{MAX_COMPONENT_BYTES, digest_of};
use anyhow::{Context, Result, bail, ensure};
use notify::{RecursiveMode, Watcher};
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use crate::client::Client;
use crate::files;
use crate::output::{note, report};

const TARGET: &str = "wasm32-wasip2";
/// An editor saves in several steps.
const SETTLE: Duration = Duration::from_millis(100);
const LOAD_PATIENCE: Duration = Duration::from_secs(60);

pub async fn run(
    client: &Client,
    folder: &Path,
    installs: bool,
    watches: bool,
    as_json: bool,
) -> Result<()> {
    ensure!(
        folder.join("Cargo.toml").is_file(),
        "{} has no Cargo.toml; `airlock plugin new NAME` makes a project",
        folder.display()
    );
    check_toolchain(folder)?;
    let once = async || {
        let began = Instant::now();
        let file = build(folder)?;
        let entry = if installs {
            Some(install(client, &file).await?)
        } else {
            None
        };
        if let Some(Entry {
            name,
            state,
            reason,
            ..
        }) = &entry
        {
            let reason = reason.as_deref().unwrap_or_default();
            match state {
                State::Ready => note(&format!(
                    "{name} is ready, after {:.1} s",
                    began.elapsed().as_secs_f64()
                )),
                State::Invalid => bail!("{name} is invalid: {reason}"),
                State::AwaitingApproval | State::Disabled => note(&format!(
                    "{name} is installed, but does not run yet: {reason}"
                )),
            }
        }
        report(as_json, &json!({ "file": file, "plugin": entry }), |_| {
            file.display().to_string()
        })
    };
    if !watches {
        return once().await;
    }
    let (saved, _watcher) = watch(folder)?;
    loop {
        once()
            .await
            .unwrap_or_else(|error| note(&format!("error: {error:#}")));
        note("waiting for a change; Ctrl-C stops");
        saved.notified().await;
        while timeout(SETTLE, saved.notified()).await.is_ok() {}
    }
}

fn check_toolchain(folder: &Path) -> Result<()> {
    let asked = Command::new("rustc")
        .args(["--print", "target-libdir", "--target", TARGET])
        .current_dir(folder)
        .output();
    let libraries = asked
        .context("building a plugin needs Rust; install it with rustup")?
        .stdout;
    ensure!(
        Path::new(String::from_utf8_lossy(&libraries).trim()).is_dir(),
        "Rust lacks the target for plugins; run `rustup target add {TARGET}`"
    );
    Ok(())
}

fn build(folder: &Path) -> Result<PathBuf> {
    let mut cargo = Command::new("cargo");
    // The first argument defines the profile for a project that has none.
    cargo.args([
        "--config",
        r#"profile.plugin.inherits="release""#,
        "build",
        "--lib",
        "--profile",
        "plugin",
        "--target",
        TARGET,
    ]);
    let built = cargo
        .arg("--message-format=json-render-diagnostics")
        .current_dir(folder)
        .stderr(Stdio::inherit())
        .output()?;
    ensure!(built.status.success(), "the build failed");
    let messages = serde_json::Deserializer::from_slice(&built.stdout)
        .into_iter::<Value>()
        .flatten();
    let made = messages
        .filter_map(|mut message| {
            serde_json::from_value::<Vec<PathBuf>>(message["filenames"].take()).ok()
        })
        .flatten();
    made.filter(|file| file.extension().is_some_and(|kind| kind == "wasm"))
        .last()
        .context(r#"it made no component; set `crate-type = ["cdylib"]`"#)
}

/// Gives the file's entry once the host has judged it.
async fn install(client: &Client, file: &Path) -> Result<Entry> {
    let config: Value = client.get(&["config"], &[]).await?;
    let plugins = config["dev_plugin_folder"]
        .as_str()
        .map(Path::new)
        .filter(|folder| folder.is_dir());
    let plugins = plugins.with_context(|| {
        format!(
            "{} is not an `airlock dev` on this machine; copy the file into its plugin folder",
            client.origin()
        )
    })?;
    let (component, name) = (
        files::read_bytes(file, MAX_COMPONENT_BYTES)?,
        file.file_name().unwrap_or_default().to_string_lossy(),
    );
    // An earlier build's signature would make this one invalid.
    std::fs::remove_file(plugins.join(format!("{name}{SIGNATURE_SUFFIX}"))).ok();
    let hidden = plugins.join(format!(".{name}"));
    files::write(&hidden, &component)?;
    std::fs::rename(hidden, plugins.join(&*name))?;
    let (digest, deadline) = (Some(digest_of(&component)), Instant::now() + LOAD_PATIENCE);
    while Instant::now() < deadline {
        let entries: Vec<Entry> = client.get(&["plugins"], &[]).await?;
        if let Some(entry) = entries.into_iter().find(|entry| entry.digest == digest) {
            return Ok(entry);
        }
        sleep(Duration::from_millis(50)).await;
    }
    bail!("the host has not loaded {name}; its log says why")
}

fn watch(folder: &Path) -> Result<(Arc<Notify>, impl Watcher)> {
    let saved = Arc::new(Notify::new());
    let signal = saved.clone();
    let is_source = |path: &PathBuf| {
        path.ends_with("Cargo.toml") || path.ancestors().any(|inside| inside.ends_with("src"))
    };
    let root = folder.canonicalize()?;
    let base = root.clone();
    let mut watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
        let below = |path: &PathBuf| {
            path.strip_prefix(&base)
                .map(Path::to_owned)
                .unwrap_or_default()
        };
        if event.is_ok_and(|event| {
            !event.kind.is_access() && event.paths.iter().any(|path| is_source(&below(path)))
        }) {
            signal.notify_one();
        }
    })?;
    watcher.watch(&root, RecursiveMode::NonRecursive)?;
    watcher.watch(&root.join("src"), RecursiveMode::Recursive)?;
    Ok((saved, watcher))
}
