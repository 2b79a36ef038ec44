//! The readers of lock files and advisories, held against OSV-Scanner.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use airlock_testkit::tool;
use airlock_types::packages::Ecosystem;
use serde_json::Value;

use super::reference;
use crate::support::*;

/// Each folder of the reference data, with the usual name of its files.
const FORMATS: [(&str, &str); 15] = [
    ("cargolock", "Cargo.lock"),
    ("composerlock", "composer.lock"),
    ("gemfilelock", "Gemfile.lock"),
    ("gomod", "go.mod"),
    ("gradlelockfile", "gradle.lockfile"),
    ("packagelockjson", "package-lock.json"),
    ("packageslockjson", "packages.lock.json"),
    ("pdmlock", "pdm.lock"),
    ("pipfilelock", "Pipfile.lock"),
    ("pnpmlock", "pnpm-lock.yaml"),
    ("poetrylock", "poetry.lock"),
    ("pylock", "pylock.toml"),
    ("requirements", "requirements.txt"),
    ("uvlock", "uv.lock"),
    ("yarnlock", "yarn.lock"),
];

/// The files on which the two differ by design, by the start of their paths, with the reason.
const DIFFERENCES: &[(&str, &str)] = &[
    ("cargolock/two-packages-with-local.lock/", LOCAL),
    ("gemfilelock/has-local-gem.lock/", LOCAL),
    ("packagelockjson/files.v2.json/", LOCAL),
    ("pnpmlock/files.yaml/", LOCAL),
    ("yarnlock/exclude-root.v2.lock/", LOCAL),
    ("yarnlock/files.v", LOCAL),
    ("gradlelockfile/with-bad-pkg/", BROKEN),
    ("pnpmlock/invalid-path", BROKEN),
    ("requirements/per_req_options.txt/", BROKEN),
    ("requirements/example.txt/", RANGE),
    (
        "requirements/with_versions.txt/requirements.txt newspaper3k ",
        RANGE,
    ),
    (
        "requirements/with_versions.txt/requirements.txt pkg ",
        RANGE,
    ),
    (
        "requirements/with_versions.txt/requirements.txt pkg-dot-name ",
        "they miss a name with dots",
    ),
    (
        "requirements/comments.txt/",
        "they miss a range that follows one of commits",
    ),
    (
        "gomod/indirect-1.16.mod/",
        "they list under `go.sum` what we list under `go.mod`",
    ),
    (
        "pnpmlock/peer-dependencies-",
        "they miss some packages of version 6 that have peers",
    ),
    ("pylock/", "they do not read the format"),
];
const LOCAL: &str = "they take a folder of the project for a release";
const BROKEN: &str = "they pass over a broken line, where we name the file as unreadable";
const RANGE: &str = "they take the bound of a range for a locked version";

fn files_below(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in std::fs::read_dir(folder).unwrap() {
        match entry.unwrap().path() {
            path if path.is_dir() => files.extend(files_below(&path)),
            path => files.push(path),
        }
    }
    files
}

/// Copies each file into a folder of its own name below `corpus`, under its format's usual name.
fn lay_out(corpus: &Path) {
    let data = reference("lockfiles");
    for (format, usual_name) in FORMATS {
        for file in files_below(&data.join(format)) {
            let content = std::fs::read(&file).unwrap();
            // OSV-Scanner crashes on such a file.
            if content.trim_ascii() == b"null" {
                continue;
            }
            let is_sums = file.extension().is_some_and(|ending| ending == "sum");
            let (owner, name) = if is_sums {
                (file.with_extension("mod"), "go.sum")
            } else {
                (file.clone(), usual_name)
            };
            let folder = corpus.join(owner.strip_prefix(&data).unwrap());
            std::fs::create_dir_all(&folder).unwrap();
            std::fs::write(folder.join(name), content).unwrap();
        }
    }
}

fn line(file: &str, ecosystem: &Value, name: &Value, version: &Value) -> String {
    let ecosystem = Ecosystem::named(ecosystem.as_str().unwrap());
    let name = ecosystem.canonical_name(name.as_str().unwrap());
    format!("{file} {name} {}", version.as_str().unwrap())
}

/// What one tool makes of the corpus, as lines that begin with a file's path.
#[derive(Default)]
struct Reading {
    packages: BTreeSet<String>,
    findings: BTreeSet<String>,
}

fn by_osv_scanner(host: &Host) -> Reading {
    std::fs::create_dir(host.path("cache")).unwrap();
    std::os::unix::fs::symlink(reference("advisories"), host.path("cache/osv-scanner")).unwrap();
    let arguments =
        "scan source --offline --all-packages --no-resolve --no-ignore --format json -r corpus";
    let mut scanner = host.command(&tool("osv-scanner"), &Vec::from_iter(arguments.split(' ')));
    let scanned = scanner
        .env("OSV_SCANNER_LOCAL_DB_CACHE_DIRECTORY", host.path("cache"))
        .output()
        .unwrap();
    let report: Value =
        serde_json::from_slice(&scanned.stdout).unwrap_or_else(|_| panic!("{scanned:?}"));

    let mut reading = Reading::default();
    for source in report["results"].as_array().unwrap() {
        let file = source["source"]["path"]
            .as_str()
            .unwrap()
            .split("/corpus/")
            .last()
            .unwrap();
        for entry in source["packages"].as_array().unwrap() {
            let package = &entry["package"];
            // Go's own library is no dependency, and what has no version cannot be matched.
            if package["name"] == "stdlib" || package["version"] == "" {
                continue;
            }
            let line = line(
                file,
                &package["ecosystem"],
                &package["name"],
                &package["version"],
            );
            for advisory in entry["vulnerabilities"].as_array().into_iter().flatten() {
                reading
                    .findings
                    .insert(format!("{line} {}", advisory["id"].as_str().unwrap()));
            }
            reading.packages.insert(line);
        }
    }
    reading
}

/// Names each finding by whichever of its IDs the `other` tool has.
fn by_airlock(host: &Host, other: &Reading) -> Reading {
    let scan = |more: &[&str]| {
        host.patiently(&[&["scan", "corpus", "--data", "data", "--json"], more].concat())
            .json()
    };
    let mut reading = Reading::default();
    for package in scan(&["--packages"])["packages"].as_array().unwrap() {
        let file = package["file"].as_str().unwrap();
        reading.packages.insert(line(
            file,
            &package["ecosystem"],
            &package["name"],
            &package["version"],
        ));
    }
    for finding in scan(&[])["findings"].as_array().unwrap() {
        let file = finding["file"].as_str().unwrap();
        let line = line(
            file,
            &finding["ecosystem"],
            &finding["package"],
            &finding["version"],
        );
        let named = |id: &Value| format!("{line} {}", id.as_str().unwrap());
        let names = finding["aliases"]
            .as_array()
            .unwrap()
            .iter()
            .chain([&finding["advisory"]]);
        let shared: Vec<String> = names
            .map(named)
            .filter(|one| other.findings.contains(one))
            .collect();
        reading
            .findings
            .extend(shared.is_empty().then(|| named(&finding["advisory"])));
        reading.findings.extend(shared);
    }
    reading
}

#[test]
#[ignore = "needs the reference data"]
fn packages_and_findings_are_those_of_osv_scanner() {
    let host = Host::new()
        .set("AIRLOCK_ADVISORIES", reference("advisories").display())
        .set("PATH", std::env::var("PATH").unwrap());
    lay_out(&host.path("corpus"));
    let theirs = by_osv_scanner(&host);
    let ours = by_airlock(&host, &theirs);
    eprintln!(
        "{} packages and {} findings",
        ours.packages.len(),
        ours.findings.len()
    );
    assert!(ours.packages.len() > 500 && ours.findings.len() > 20);

    let side_of = |line: &String| {
        if ours.packages.contains(line) || ours.findings.contains(line) {
            "ours"
        } else {
            "theirs"
        }
    };
    let mut differences: Vec<&String> = ours
        .packages
        .symmetric_difference(&theirs.packages)
        .collect();
    differences.extend(ours.findings.symmetric_difference(&theirs.findings));
    for (start, reason) in DIFFERENCES {
        let count = differences
            .extract_if(.., |line| line.starts_with(start))
            .count();
        assert!(count > 0, "{start} no longer differs, though {reason}");
    }
    let described: Vec<String> = differences
        .into_iter()
        .map(|line| format!("only {}: {line}", side_of(line)))
        .collect();
    assert!(described.is_empty(), "{}", described.join("\n"));
}
