//! Embeds each plugin of `plugins/`, with its digest, and the SDK's source.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use sha2::{Digest, Sha256};

const BUILT: &str = "wasm32-wasip2/plugin";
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
    let (repository, out) = (
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../../.."),
        PathBuf::from(env::var("OUT_DIR")?),
    );
    fs::write(
        out.join("bundled.rs"),
        format!("&[{}]", plugins(&repository, &out)?),
    )?;
    Ok(fs::write(
        out.join("sdk.rs"),
        format!("&[{}]", sdk(&repository)?),
    )?)
}

fn watch(path: &Path) {
    println!("cargo::rerun-if-changed={}", path.display());
}

fn names_in(folder: &Path) -> Result<Vec<String>> {
    let names =
        fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
    let mut names = names.collect::<Result<Vec<_>>>()?;
    names.sort();
    Ok(names)
}

/// Takes those that `make plugins` has built. Where it has not run, as under `cargo install`, they are built here.
fn plugins(repository: &Path, out: &Path) -> Result<String> {
    watch(&repository.join("plugins"));
    let names = names_in(&repository.join("plugins"))?;
    let mut target = repository.join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()));
    if !names
        .iter()
        .all(|name| target.join(format!("{BUILT}/{name}.wasm")).is_file())
    {
        target = out.join("guests");
        build(repository, &target, &names)?;
    }
    let entry = |name: &String| {
        let path = target.join(format!("{BUILT}/{name}.wasm"));
        watch(&path);
        let digest = hex::encode(Sha256::digest(fs::read(&path)?));
        Ok(format!(
            "Bundled {{ name: {name:?}, digest: {digest:?}, component: include_bytes!({path:?}) }},"
        ))
    };
    names.iter().map(entry).collect()
}

fn build(repository: &Path, target: &Path, names: &[String]) -> Result<()> {
    let libraries = Command::new(env::var("RUSTC")?)
        .args(["--print", "target-libdir", "--target", "wasm32-wasip2"])
        .output()?;
    if !Path::new(String::from_utf8(libraries.stdout)?.trim()).is_dir() {
        return Err(
            "Airlock's plugins need another target; run `rustup target add wasm32-wasip2`, and try again".into()
        );
    }
    let mut script = Command::new("sh");
    script
        .arg("scripts/plugins")
        .args(names)
        .current_dir(repository)
        .env("CARGO_TARGET_DIR", target);
    // These are meant for the host's build.
    for name in [
        "CARGO_ENCODED_RUSTFLAGS",
        "RUSTFLAGS",
        "RUSTC_WORKSPACE_WRAPPER",
        "CARGO_BUILD_BUILD_DIR",
        "PWD",
    ] {
        script.env_remove(name);
    }
    if script.status()?.success() {
        Ok(())
    } else {
        Err("building the bundled plugins failed".into())
    }
}

/// Each file with its place in a plugin's project. The lock file gives that the versions that were tested here.
fn sdk(repository: &Path) -> Result<String> {
    let (manifest, lock) = (repository.join("Cargo.toml"), repository.join("Cargo.lock"));
    watch(&manifest);
    let manifest = fs::read_to_string(manifest)?;
    let shared = manifest
        .find("[workspace.package]")
        .zip(manifest.find("[profile."))
        .map(|(from, to)| &manifest[from..to]);
    let members = r#"members = ["sdk", "host/core/policy", "host/core/types"]"#;
    let workspace = format!(
        "[workspace]\nresolver = \"3\"\n{members}\n\n{}",
        shared.ok_or("Cargo.toml has another order")?
    );
    let mut entries = format!(
        r#"("vendor/airlock/Cargo.toml", {workspace:?}), ("Cargo.lock", include_str!({lock:?})),"#
    );
    let mut pending = Vec::from(SDK_SOURCE.map(String::from));
    while let Some(name) = pending.pop() {
        let path = repository.join(&name);
        watch(&path);
        match path.is_dir() {
            true => pending.extend(
                names_in(&path)?
                    .iter()
                    .map(|inner| format!("{name}/{inner}")),
            ),
            false => entries += &format!(r#"("vendor/airlock/{name}", include_str!({path:?})),"#),
        }
    }
    Ok(entries)
}
