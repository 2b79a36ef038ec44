//! The two ways to install Airlock, each used outside the checkout. `make test-install` runs them.

use std::path::{Path, PathBuf};
use std::process::Command;

use airlock_testkit::repository;
use tempfile::TempDir;

use crate::guides::follow_first_fix;
use crate::support::*;

/// Gives the path that `make test-install` has put into a variable.
fn built(variable: &str) -> PathBuf {
    let path = std::env::var_os(variable);
    let path = path.unwrap_or_else(|| panic!("{variable} is not set; run `make test-install`"));
    repository().join(path)
}

/// Unpacks the tarball into a new folder.
fn unpacked() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let mut tar = Command::new("tar");
    tar.arg("-xzf").arg(built("TARBALL")).current_dir(&folder);
    assert!(tar.status().unwrap().success());
    folder
}

/// Does what the guide on installing asks for, with an `airlock dev` that starts its own Temporal.
#[track_caller]
fn check_the_installation(airlock: &Path) {
    let mut host = Host::new()
        .compiling_for_itself()
        .set("TEMPORAL_ADDRESS", "")
        .set("NEO4J_URI", "");
    std::fs::remove_dir(host.path("data/plugins")).unwrap();
    std::os::unix::fs::symlink("data", host.path(".airlock")).unwrap();
    host.start_program(airlock);
    let guide = Guide::read("guides/installing.md");
    guide.follow(&mut guide.shell_with(airlock, &host));
    assert_eq!(host.stop("TERM"), Some(0));
}

#[test]
#[ignore = "needs the tarball"]
fn the_tarball_proves_a_fix() {
    follow_first_fix(&unpacked().path().join("airlock/bin/airlock"));
}

#[test]
#[ignore = "needs the tarball"]
fn the_tarball_runs_the_guides_example() {
    check_the_installation(&unpacked().path().join("airlock/bin/airlock"));
}

#[test]
#[ignore = "needs the tarball"]
fn the_tarball_runs_its_example_plugin() {
    let folder = unpacked();
    let shipped = |path: &str| folder.path().join("airlock").join(path);
    let mut host = Host::new().compiling_for_itself();
    host.start_program(&shipped("bin/airlock"));
    let plugin = std::fs::read(shipped("examples/plugins/severity_digest.wasm")).unwrap();
    host.install("severity_digest", &plugin);

    let mut run = host.command(
        &shipped("bin/airlock"),
        &["run", "severity_digest", "--json"],
    );
    run.arg("--rows").arg(shipped("examples/advisories.jsonl"));
    let ran = run.output().unwrap();

    assert!(ran.status.success(), "{ran:?}");
    assert_mentions(String::from_utf8_lossy(&ran.stdout), &["CRITICAL"]);
}

#[test]
#[ignore = "needs `cargo install`"]
fn what_cargo_installs_proves_a_fix() {
    follow_first_fix(&built("INSTALLED"));
}

#[test]
#[ignore = "needs `cargo install`"]
fn what_cargo_installs_runs_the_guides_example() {
    check_the_installation(&built("INSTALLED"));
}
