//! Embeds each plugin of `plugins/`, with its digest, and the SDK's source.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use sha2::{Digest, Sha256};

/// Where the plugins are, below a target folder.
const BUILT: &str = "wasm32-wasip2/plugin";
/// The files and folders that a plugin's project gets a copy of.
const SDK_SOURCE: [&str; 9] = [
    "LICENSE",
    "sdk/Cargo.toml",
    "sdk/public-settings.json",
    "sdk/src",
    "sdk/wit",
    "host/core/policy/Cargo.toml",
    "host/core/policy/src",
    "host/core/types/Cargo.toml",
    "host/core/types/src",
];

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../..");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let plugins = plugin_entries(&repository, &out)?;
    fs::write(out.join("bundled.rs"), format!("&[{plugins}]"))?;
    let sdk = sdk_entries(&repository)?;
    fs::write(out.join("sdk.rs"), format!("&[{sdk}]"))?;
    Ok(())
}

/// Has Cargo run this script again when `path` changes.
fn watch(path: &Path) {
    println!("cargo::rerun-if-changed={}", path.display());
}

fn names_in(folder: &Path) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(folder)? {
        names.push(entry?.file_name().to_string_lossy().into_owned());
    }
    names.sort();
    Ok(names)
}

/// Writes a `Bundled` for each plugin, as Rust source.
///
/// It takes the components that `make plugins` has built. Where that has not run, as under
/// `cargo install`, they are built here.
fn plugin_entries(repository: &Path, out: &Path) -> Result<String> {
    let sources = repository.join("plugins");
    watch(&sources);
    let names = names_in(&sources)?;
    let mut target = repository.join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()));
    let are_built = names
        .iter()
        .all(|name| component_path(&target, name).is_file());
    if !are_built {
        target = out.join("guests");
        build_plugins(repository, &target, &names)?;
    }
    let mut entries = String::new();
    for name in &names {
        let path = component_path(&target, name);
        watch(&path);
        let digest = hex::encode(Sha256::digest(fs::read(&path)?));
        let component = format!("include_bytes!({path:?})");
        entries +=
            &format!("Bundled {{ name: {name:?}, digest: {digest:?}, component: {component} }},");
    }
    Ok(entries)
}

fn component_path(target: &Path, plugin: &str) -> PathBuf {
    target.join(format!("{BUILT}/{plugin}.wasm"))
}

fn build_plugins(repository: &Path, target: &Path, names: &[String]) -> Result<()> {
    check_toolchain()?;
    let status = Command::new("sh")
        .arg("scripts/plugins")
        .args(names)
        .current_dir(repository)
        .env("CARGO_TARGET_DIR", target)
        // These are meant for the host's build.
        .env_remove("CARGO_ENCODED_RUSTFLAGS")
        .env_remove("RUSTFLAGS")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .env_remove("CARGO_BUILD_BUILD_DIR")
        .env_remove("PWD")
        .status()?;
    if !status.success() {
        return Err("building the bundled plugins failed".into());
    }
    Ok(())
}

fn check_toolchain() -> Result<()> {
    let printed = Command::new(env::var("RUSTC")?)
        .args(["--print", "target-libdir", "--target", "wasm32-wasip2"])
        .output()?;
    let libraries = String::from_utf8(printed.stdout)?;
    if !Path::new(libraries.trim()).is_dir() {
        let remedy = "Airlock's plugins need another target; \
            run `rustup target add wasm32-wasip2`, and try again";
        return Err(remedy.into());
    }
    Ok(())
}

/// Writes each of the SDK's files with its place in a plugin's project, as Rust source.
fn sdk_entries(repository: &Path) -> Result<String> {
    let workspace = vendored_workspace(repository)?;
    let mut entries = format!(r#"("vendor/airlock/Cargo.toml", {workspace:?}),"#);
    // The lock file gives the project the versions that were tested here.
    let lock = repository.join("Cargo.lock");
    entries += &format!(r#"("Cargo.lock", include_str!({lock:?})),"#);

    let mut pending = Vec::from(SDK_SOURCE.map(String::from));
    while let Some(name) = pending.pop() {
        let path = repository.join(&name);
        watch(&path);
        if path.is_dir() {
            for inner in names_in(&path)? {
                pending.push(format!("{name}/{inner}"));
            }
        } else {
            entries += &format!(r#"("vendor/airlock/{name}", include_str!({path:?})),"#);
        }
    }
    Ok(entries)
}

/// Makes the manifest of a workspace that has only the SDK's crates, with all that they inherit.
fn vendored_workspace(repository: &Path) -> Result<String> {
    const REORDERED: &str = "Cargo.toml has another order";
    let path = repository.join("Cargo.toml");
    watch(&path);
    let manifest = fs::read_to_string(path)?;
    let from = manifest.find("[workspace.package]").ok_or(REORDERED)?;
    let to = manifest.find("[profile.").ok_or(REORDERED)?;
    let inherited = &manifest[from..to];
    let members = r#"members = ["sdk", "host/core/policy", "host/core/types"]"#;
    Ok(format!(
        "[workspace]\nresolver = \"3\"\n{members}\n\n{inherited}"
    ))
}
