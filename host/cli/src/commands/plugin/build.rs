//! Builds a plugin's project with Cargo, and puts the result into `airlock dev`.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use airlock_api::ClientConfig;
use airlock_catalog::{Entry, SIGNATURE_SUFFIX, State};
use airlock_engine::{MAX_COMPONENT_BYTES, digest_of};
use anyhow::{Context, Result, bail, ensure};
use notify::{RecursiveMode, Watcher};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use crate::arguments::Build;
use crate::client::Client;
use crate::files;
use crate::output::{Format, note};

const TARGET: &str = "wasm32-wasip2";
/// How long the files must be left alone before a build, as an editor saves in several writes.
const QUIET_PERIOD: Duration = Duration::from_millis(100);
const LOAD_TIMEOUT: Duration = Duration::from_secs(60);

/// One of the JSON messages that Cargo prints. Only those about an artifact name files.
#[derive(Deserialize)]
struct CargoMessage {
    #[serde(default)]
    filenames: Vec<PathBuf>,
}

/// Builds the project once, or with `--watch` after every change.
pub async fn run(client: &Client, arguments: &Build, format: Format) -> Result<()> {
    let folder = &arguments.folder;
    ensure!(
        folder.join("Cargo.toml").is_file(),
        "{} has no Cargo.toml; `airlock plugin new NAME` makes a project",
        folder.display()
    );
    check_toolchain(folder)?;
    if !arguments.watch {
        return build_once(client, arguments, format).await;
    }
    let saved = Arc::new(Notify::new());
    let _watcher = watch_sources(folder, saved.clone())?;
    loop {
        if let Err(error) = build_once(client, arguments, format).await {
            note(&format!("error: {error:#}"));
        }
        note("waiting for a change; Ctrl-C stops");
        saved.notified().await;
        while timeout(QUIET_PERIOD, saved.notified()).await.is_ok() {}
    }
}

/// Builds the project, installs it if that was asked for, and prints the component's path.
async fn build_once(client: &Client, arguments: &Build, format: Format) -> Result<()> {
    let began = Instant::now();
    let file = compile(&arguments.folder)?;
    let mut installed = None;
    if arguments.install || arguments.watch {
        let entry = install(client, &file).await?;
        note(&describe_installed(&entry, began.elapsed())?);
        installed = Some(entry);
    }
    let built = json!({ "file": file, "plugin": installed });
    format.print(&built, |_| file.display().to_string())
}

/// Words what the host made of a plugin. It fails for one that is invalid.
fn describe_installed(entry: &Entry, took: Duration) -> Result<String> {
    let name = &entry.name;
    let reason = entry.reason.as_deref().unwrap_or_default();
    match entry.state {
        State::Ready => Ok(format!(
            "{name} is ready, after {:.1} s",
            took.as_secs_f64()
        )),
        State::AwaitingApproval | State::Disabled => Ok(format!(
            "{name} is installed, but does not run yet: {reason}"
        )),
        State::Invalid => bail!("{name} is invalid: {reason}"),
    }
}

fn check_toolchain(folder: &Path) -> Result<()> {
    let printed = Command::new("rustc")
        .args(["--print", "target-libdir", "--target", TARGET])
        .current_dir(folder)
        .output()
        .context("building a plugin needs Rust; install it with rustup")?;
    let libraries = String::from_utf8_lossy(&printed.stdout);
    ensure!(
        Path::new(libraries.trim()).is_dir(),
        "Rust lacks the target for plugins; run `rustup target add {TARGET}`"
    );
    Ok(())
}

/// Runs Cargo, and gives the path of the component that it made.
fn compile(folder: &Path) -> Result<PathBuf> {
    let built = Command::new("cargo")
        // This defines the profile for a project that has none.
        .args(["--config", r#"profile.plugin.inherits="release""#])
        .args(["build", "--lib", "--profile", "plugin", "--target", TARGET])
        .arg("--message-format=json-render-diagnostics")
        .current_dir(folder)
        .stderr(Stdio::inherit())
        .output()?;
    ensure!(built.status.success(), "the build failed");
    last_component(&built.stdout).context(r#"it made no component; set `crate-type = ["cdylib"]`"#)
}

fn last_component(cargo_output: &[u8]) -> Option<PathBuf> {
    serde_json::Deserializer::from_slice(cargo_output)
        .into_iter::<CargoMessage>()
        .flatten()
        .flat_map(|message| message.filenames)
        .filter(|file| {
            file.extension()
                .is_some_and(|extension| extension == "wasm")
        })
        .last()
}

/// Copies a component into the host's plugin folder, and gives its entry once the host has one.
async fn install(client: &Client, file: &Path) -> Result<Entry> {
    let folder = dev_plugin_folder(client).await?;
    let component = files::read_bytes(file, MAX_COMPONENT_BYTES)?;
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    // An earlier build's signature would make this one invalid.
    std::fs::remove_file(folder.join(format!("{name}{SIGNATURE_SUFFIX}"))).ok();
    // The host ignores hidden files, and so never sees half of this one.
    let hidden = folder.join(format!(".{name}"));
    files::write(&hidden, &component)?;
    std::fs::rename(hidden, folder.join(&*name))?;

    let digest = digest_of(&component);
    let deadline = Instant::now() + LOAD_TIMEOUT;
    while Instant::now() < deadline {
        let entries: Vec<Entry> = client.get(&["plugins"]).await?;
        let loaded = entries
            .into_iter()
            .find(|entry| entry.digest.as_ref() == Some(&digest));
        if let Some(entry) = loaded {
            return Ok(entry);
        }
        sleep(Duration::from_millis(50)).await;
    }
    bail!("the host has not loaded {name}; its log says why")
}

async fn dev_plugin_folder(client: &Client) -> Result<PathBuf> {
    let config: ClientConfig = client.get(&["config"]).await?;
    match config.dev_plugin_folder.map(PathBuf::from) {
        Some(folder) if folder.is_dir() => Ok(folder),
        _ => bail!(
            "{} is not an `airlock dev` on this machine; copy the file into its plugin folder",
            client.origin()
        ),
    }
}

/// Notifies `saved` whenever a source file changes, until the watcher that it gives is dropped.
fn watch_sources(folder: &Path, saved: Arc<Notify>) -> Result<impl Watcher> {
    let project = folder.canonicalize()?;
    let on_event = {
        let project = project.clone();
        move |event: notify::Result<notify::Event>| {
            let Ok(event) = event else { return };
            let names_a_source = event.paths.iter().any(|path| is_source(path, &project));
            if names_a_source && !event.kind.is_access() {
                saved.notify_one();
            }
        }
    };
    let mut watcher = notify::recommended_watcher(on_event)?;
    watcher.watch(&project, RecursiveMode::NonRecursive)?;
    watcher.watch(&project.join("src"), RecursiveMode::Recursive)?;
    Ok(watcher)
}

fn is_source(path: &Path, project: &Path) -> bool {
    let Ok(path) = path.strip_prefix(project) else {
        return false;
    };
    path.ends_with("Cargo.toml") || path.ancestors().any(|folder| folder.ends_with("src"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_component_is_the_last_that_cargo_names() {
        let printed =
            br#"{"filenames":["a.wasm"]} {"filenames":["b.wasm","b.rlib"]} {"success":true}"#;
        assert_eq!(last_component(printed), Some("b.wasm".into()));
    }

    #[test]
    fn only_a_source_starts_a_build() {
        for (path, expected) in [
            ("/src/p/Cargo.toml", true),
            ("/src/p/src/deep/a.rs", true),
            ("/src/p/Cargo.lock", false),
            ("/src/p/target", false),
        ] {
            assert_eq!(
                is_source(path.as_ref(), "/src/p".as_ref()),
                expected,
                "{path}"
            );
        }
    }
}
