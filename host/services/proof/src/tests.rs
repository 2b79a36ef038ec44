//! Changes to a project in which `web` brings in `util`. `util` 2.0.0 is fixed in 2.0.5.

use airlock_advisories::{Advisory, Known, Report, Span};
use airlock_lockfiles::{Files, Inventory};
use airlock_types::packages::Ecosystem;
use serde_json::{Value, json};

use super::receipt::*;
use super::*;

const LOCK: &str = "package-lock.json";
const UTIL: &str = "node_modules/util";

fn entry(name: &str, version: &str) -> Value {
    json!({
        "version": version,
        "resolved": format!("https://r.example/{name}/-/{name}-{version}.tgz"),
        "integrity": format!("sum-of-{name}-{version}"),
    })
}

/// Makes the project, as an object of its files, with `util` at one version.
fn project(util: &str) -> Value {
    let wanted = json!({ "dependencies": { "web": "^1.0.0" } });
    let mut web = entry("web", "1.0.0");
    web["dependencies"] = json!({ "util": "^2.0.0" });
    let packages = json!({ "": wanted, "node_modules/web": web, UTIL: entry("util", util) });
    json!({ "package.json": wanted, LOCK: { "lockfileVersion": 3, "packages": packages } })
}

fn inventory(project: &Value) -> Inventory {
    let text_of = |file: &Value| file.as_str().map_or(file.to_string(), str::to_owned);
    let files = project.as_object().unwrap().iter();
    Inventory::of(
        files
            .map(|(path, file)| (path, text_of(file)))
            .collect::<Files>(),
    )
}

fn goal(range: Option<&str>, patched: &str) -> Goal {
    let report = Report {
        ids: vec!["CVE-1".into()],
        vulnerable_range: range.map(str::to_owned),
        patched_version: Some(patched.into()),
        severity: None,
    };
    Goal {
        ignored: Vec::new(),
        ecosystem: Some("npm".into()),
        package: "util".into(),
        reports: vec![report],
    }
}

/// Makes a database in which `util` has another flaw from 2.1.0 on.
fn known() -> Known {
    let span = Span {
        introduced: Some("2.1.0".into()),
        ..Span::default()
    };
    let advisory = Advisory {
        id: "CVE-2".into(),
        spans: vec![span],
        ..Advisory::default()
    };
    Known::from_list([(Ecosystem::Npm, "util", &advisory)]).unwrap()
}

fn prove(before: &Value, after: &Value) -> Proof {
    let paths = [before, after].map(|project| project.as_object().unwrap().keys());
    let paths: std::collections::BTreeSet<&String> = paths.into_iter().flatten().collect();
    let changed = paths.into_iter().filter(|path| before[path] != after[path]);
    let comparison = Comparison {
        before: inventory(before),
        after: inventory(after),
        changed: changed.cloned().collect(),
        ..Comparison::default()
    };
    let aim = goal(None, "2.0.5").aim(&comparison.before, &known());
    comparison.prove(&[aim], &known())
}

/// Asserts that a good fix has a flaw with these words, once `spoil` has changed it.
#[track_caller]
fn assert_flaw(words: &str, spoil: impl FnOnce(&mut Value)) {
    let mut after = project("2.0.5");
    spoil(&mut after);
    let flaws = prove(&project("2.0.0"), &after).flaws;
    assert!(flaws.iter().any(|flaw| flaw.contains(words)), "{flaws:?}");
}

#[test]
fn a_real_upgrade_is_proved_with_its_versions_and_its_path() {
    let proof = prove(&project("2.0.0"), &project("2.0.5"));
    let change = json!({
        "file": LOCK, "package": "util", "before": ["2.0.0"], "after": ["2.0.5"], "path": ["web", "util"],
    });
    let fix = json!({
        "ecosystem": "npm", "package": "util", "doubts": [], "cleared": ["CVE-1"], "remaining": [], "changes": [change],
    });
    assert_eq!(proof.flaws, [""; 0]);
    assert_eq!(json!(proof.fixes), json!([fix]));
}

#[test]
fn a_version_that_is_still_vulnerable_is_no_fix() {
    assert_flaw("still has `util` 2.0.4, which CVE-1", |after| {
        *after = project("2.0.4")
    });
}

#[test]
fn a_second_lock_file_must_be_fixed_too() {
    assert_flaw("b/package-lock.json still has", |after| {
        after["b/package-lock.json"] = project("2.0.0")[LOCK].take();
    });
}

#[test]
fn a_version_with_a_new_advisory_is_no_fix() {
    assert_flaw("brings in CVE-2", |after| *after = project("2.1.0"));
}

#[test]
fn a_deleted_lock_file_is_no_fix() {
    assert_flaw("was deleted", |after| {
        drop(after.as_object_mut().unwrap().remove(LOCK))
    });
}

#[test]
fn a_further_lock_file_is_no_fix() {
    assert_flaw("yarn.lock was added", |after| {
        after["yarn.lock"] = "other@1:\n  version \"1.0.0\"\n".into();
    });
}

#[test]
fn a_broken_lock_file_is_no_fix() {
    assert_flaw("cannot be read", |after| after[LOCK] = "{".into());
}

#[test]
fn an_entry_that_was_cut_out_is_no_fix() {
    assert_flaw("taken out of", |after| {
        let packages = &mut after[LOCK]["packages"];
        packages.as_object_mut().unwrap().remove(UTIL);
        packages["node_modules/web"]["dependencies"] = json!({});
    });
}

#[test]
fn an_alias_is_no_fix() {
    assert_flaw("`util` is now an alias of `other`", |after| {
        after[LOCK]["packages"][UTIL] = entry("other", "2.0.5");
        after[LOCK]["packages"][UTIL]["name"] = "other".into();
    });
}

#[test]
fn another_source_is_no_fix() {
    for (address, words) in [
        ("git+https://g.example/util.git#abc", "which is no registry"),
        (
            "https://r.example/util/-/util-2.0.0.tgz",
            "which is no registry",
        ),
        (
            "https://x.example/util/-/util-2.0.5.tgz",
            "another registry",
        ),
        ("file:vendor/util", "from a folder"),
    ] {
        assert_flaw(words, |after| {
            after[LOCK]["packages"][UTIL]["resolved"] = address.into()
        });
    }
}

#[test]
fn a_change_of_the_registrys_settings_is_no_fix() {
    assert_flaw(".npmrc was changed", |after| {
        after[".npmrc"] = "registry=x".into()
    });
}

#[test]
fn a_version_that_was_typed_over_is_no_fix() {
    for checksum in [json!("sum-of-util-2.0.0"), Value::Null] {
        assert_flaw("no package manager wrote it", |after| {
            after[LOCK]["packages"][UTIL]["integrity"] = checksum;
        });
    }
}

#[test]
fn a_lock_that_its_manifest_contradicts_is_no_fix() {
    assert_flaw("asks for `web` ^2.0.0", |after| {
        after["package.json"]["dependencies"]["web"] = "^2.0.0".into();
    });
}

#[test]
fn other_files_are_named_and_tests_apart() {
    let mut after = project("2.0.5");
    after["index.js"] = "".into();
    after["index.test.js"] = "".into();
    let proof = prove(&project("2.0.0"), &after);
    assert_eq!(proof.other_files, ["index.js", "index.test.js"]);
    assert_eq!(proof.test_files, ["index.test.js"]);
}

fn unlocked(util: &str) -> Value {
    json!({ "package.json": { "dependencies": { "util": util } } })
}

#[test]
fn without_a_lock_file_a_change_is_only_unverified() {
    let proof = prove(&unlocked("2.0.0"), &unlocked("2.0.5"));
    assert_eq!(proof.flaws, [""; 0]);
    assert_eq!(proof.fixes[0].doubts, ["package.json has no lock file"]);
    assert_eq!(proof.fixes[0].cleared, [""; 0]);
}

#[test]
fn without_a_lock_file_a_change_must_still_touch_a_manifest() {
    let mut after = unlocked("2.0.0");
    after["README.md"] = "Fixed!".into();
    assert!(prove(&unlocked("2.0.0"), &after).flaws[0].starts_with("no manifest"));
}

#[test]
fn a_base_stands_as_its_lock_files_and_the_advisories_say() {
    let mut broken = project("2.0.0");
    broken[LOCK] = "<<<<<<< HEAD".into();
    for (base, range, patched, state) in [
        (project("2.0.0"), None, "2.0.5", State::Affected),
        (project("2.0.0"), Some("<= 2.0.0"), "", State::Affected),
        (project("2.0.5"), None, "2.0.5", State::Clear),
        (project("2.0.0"), None, "N/A", State::NoFix),
        (project("2.0.0"), Some(">= 0"), "", State::NoFix),
        (unlocked("2.0.0"), None, "2.0.5", State::Unlocked),
        (unlocked("2.0.0"), Some("<= 2.0.0"), "", State::NoFix),
        (broken, None, "2.0.5", State::Unreadable),
    ] {
        let base = inventory(&base);
        let standing = goal(range, patched).aim(&base, &known()).standing(&base);
        assert_eq!(standing.state, state, "{range:?} {patched}");
    }
}

fn signed() -> (Envelope, PublicKey) {
    let folder = tempfile::tempdir().unwrap();
    let key = KeyFile::Own(folder.path().join("key")).open().unwrap();
    let place = Place {
        branch: None,
        commit: None,
        tree: "abc".into(),
    };
    let facts = Facts {
        repository: "acme/shop".into(),
        base: place.clone(),
        result: place,
        patch_sha256: String::new(),
        changed_files: Vec::new(),
        aims: Vec::new(),
        consulted: Vec::new(),
        gaps: Vec::new(),
        proof: Proof::default(),
        making: Making::default(),
        issued_at: String::new(),
    };
    let envelope = Envelope::sign(&Statement::new(facts, &[].into()), &key).unwrap();
    (
        envelope,
        PublicKey::from_pem(&key.public().to_pem()).unwrap(),
    )
}

#[test]
fn an_envelope_opens_only_with_its_own_key() {
    let (envelope, key) = signed();
    assert_eq!(
        envelope.open(&key).unwrap().predicate.repository,
        "acme/shop"
    );
    assert!(envelope.open(&signed().1).is_err());
}

#[test]
fn an_envelope_with_any_byte_changed_does_not_open() {
    let (envelope, key) = signed();
    let bytes = serde_json::to_vec(&envelope).unwrap();
    for position in 0..bytes.len() {
        let mut changed = bytes.clone();
        changed[position] ^= 1;
        let read = serde_json::from_slice::<Envelope>(&changed);
        assert!(
            !read.is_ok_and(|envelope| envelope.open(&key).is_ok()),
            "{position}"
        );
    }
}
