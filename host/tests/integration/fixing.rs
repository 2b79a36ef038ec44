//! `airlock fix` on a folder, with the real package managers and no model.

use std::path::PathBuf;
use std::sync::LazyLock;

use serde_json::Value;

use crate::support::projects::*;
use crate::support::*;

/// The smallest change. `util` 1.0.5 is yanked, and `web` 1.1.0 is the first that frees `deep`.
const FIXED: &str = "deep 1.0.1, pinned 1.0.2, util 1.0.6, web 1.1.0";

struct Project {
    market: Market,
    host: Host,
    folder: PathBuf,
}

impl Project {
    /// Locks a project, and then has the registry publish `releases`.
    fn new(market: Market, recipe: &Recipe, releases: &str) -> Self {
        let host = Host::new().in_market(&market);
        let folder = host.path("shop");
        market.make(&folder, recipe);
        market.registry.publish(releases);
        Self {
            market,
            host,
            folder,
        }
    }

    fn of(recipe: &Recipe) -> Self {
        Self::new(Market::new(), recipe, NEW_RELEASES)
    }

    #[track_caller]
    fn shell(&self, script: &str) -> String {
        self.market.shell(&self.folder, script)
    }

    fn fix(&self, more: &[&str]) -> Output {
        self.host
            .airlock(&[&["fix", "shop", "--data", "data"], more].concat())
    }

    /// Lists the locked packages with their versions.
    fn locked(&self) -> String {
        let listing = self
            .host
            .airlock(&["scan", "shop", "--packages", "--json"])
            .json();
        let describe = |package: &Value| {
            let name = package["name"]
                .as_str()
                .unwrap()
                .rsplit('/')
                .next()
                .unwrap();
            format!("{name} {}", package["version"].as_str().unwrap())
        };
        let packages = listing["packages"].as_array().unwrap().iter();
        packages.map(describe).collect::<Vec<_>>().join(", ")
    }
}

/// Asserts that a project is fixed by the smallest change, keeps its manifest's style, and
/// installs.
#[track_caller]
fn assert_fixes(market: Market, recipe: &Recipe, manifest: &str) {
    let project = Project::new(market, recipe, NEW_RELEASES);
    let before = project.shell(&format!("cat {manifest}"));
    let fixed = project.fix(&[]);
    assert_eq!(fixed.code, Some(0), "{fixed:?}");
    assert_eq!(project.locked(), FIXED);
    let pin = before.lines().find(|line| line.contains("pinned")).unwrap();
    let expected = before.replace(pin, &pin.replace("1.0.0", "1.0.2"));
    assert_eq!(project.shell(&format!("cat {manifest}")), expected);
    project.shell(recipe.install);
}

#[test]
fn npm_makes_the_smallest_change() {
    assert_fixes(Market::new(), &NPM, "package.json");
}

#[test]
fn npm_keeps_an_old_lock_format() {
    assert_fixes(Market::new(), &NPM_1, "package.json");
}

#[test]
fn pnpm_makes_the_smallest_change() {
    assert_fixes(Market::new(), &PNPM, "package.json");
}

#[test]
fn yarn_1_makes_the_smallest_change() {
    assert_fixes(Market::new(), &YARN, "package.json");
}

#[test]
fn berry_makes_the_smallest_change() {
    assert_fixes(Market::new().with_berry(), &BERRY, "package.json");
}

#[test]
fn uv_makes_the_smallest_change() {
    assert_fixes(Market::new(), &UV, "pyproject.toml");
}

#[test]
fn poetry_makes_the_smallest_change() {
    assert_fixes(Market::new(), &POETRY, "pyproject.toml");
}

#[test]
fn pip_tools_makes_the_smallest_change() {
    assert_fixes(Market::new(), &PIP_TOOLS, "requirements.in");
}

#[test]
fn cargo_makes_the_smallest_change() {
    assert_fixes(Market::new(), &CARGO, "Cargo.toml");
}

#[test]
fn go_makes_the_smallest_change() {
    let project = Project::of(&GO);
    let fixed = project.fix(&[]);
    assert_eq!(fixed.code, Some(0), "{fixed:?}");
    assert_eq!(project.locked(), FIXED.replace("web 1.1.0", "web 1.0.0"));
    project.shell(GO.install);
}

#[test]
fn a_parent_that_never_lets_go_is_overridden_if_that_is_allowed() {
    for recipe in [&NPM, &PNPM, &YARN] {
        let project = Project::new(
            Market::new(),
            recipe,
            "pinned 1.0.2; util 1.0.5; deep 1.0.1",
        );
        let fixed = project.fix(&["--param", "allow_overrides=true"]);
        assert_eq!(fixed.code, Some(0), "{fixed:?}");
        assert_eq!(
            project.locked(),
            "deep 1.0.1, pinned 1.0.2, util 1.0.5, web 1.0.0"
        );
        project.shell(recipe.install);
    }
}

#[test]
fn what_is_too_young_or_held_back_is_named_and_the_rest_is_fixed() {
    let project = Project::new(
        Market::new(),
        &NPM,
        "pinned 1.0.2; util 1.0.5 young; deep 1.0.1",
    );
    let fixed = project.fix(&[]);
    assert_eq!(fixed.code, Some(2), "{fixed:?}");
    let said = [
        "`util` 1.0.5 is too young to trust until",
        "`web` holds `deep` below 1.0.1",
    ];
    assert_mentions(&fixed.stdout, &said);
    assert_eq!(
        project.locked(),
        "deep 1.0.0, pinned 1.0.2, util 1.0.0, web 1.0.0"
    );
}

#[test]
fn a_young_release_does_not_come_in_with_a_fix() {
    let releases = format!("{NEW_RELEASES}; extra 1.0.0; extra 1.1.0 young")
        .replace("pinned 1.0.2", "pinned 1.0.2 extra:^1.0.0");
    let project = Project::new(Market::new(), &NPM, &releases);
    project.fix(&[]);
    assert_mentions(project.locked(), &["extra 1.0.0", "pinned 1.0.2"]);
}

#[test]
fn a_workspace_with_crlf_and_byte_order_marks_is_fixed_and_keeps_them() {
    let workspace = Recipe {
        lock: r#"mkdir app; mv package.json app; echo '{"workspaces": ["app"]}' >package.json
            npm install --package-lock-only --ignore-scripts --no-audit
            sed -i 's/$/\r/; 1s/^/\xef\xbb\xbf/' app/package.json package-lock.json"#,
        ..NPM
    };
    let project = Project::of(&workspace);
    let fixed = project.fix(&[]);
    assert_eq!(project.locked(), FIXED, "{fixed:?}");
    for file in ["app/package.json", "package-lock.json"] {
        let text = project.shell(&format!("cat {file}"));
        assert!(
            text.starts_with('\u{feff}') && !text.replace("\r\n", "").contains('\n'),
            "{text:?}"
        );
    }
}

#[test]
fn a_folder_that_is_no_repository_is_fixed_too() {
    let project = Project::of(&UV);
    project.shell("rm -rf .git");
    let fixed = project.fix(&[]);
    assert_eq!(project.locked(), FIXED, "{fixed:?}");
}

#[test]
fn a_dry_run_shows_the_patch_and_changes_nothing() {
    let project = Project::of(&UV);
    assert_mentions(
        project.fix(&["--dry-run"]).stdout,
        &["+    \"pinned == 1.0.2\",", "3 fixed by the resolver"],
    );
    assert_eq!(project.shell("git status --porcelain"), "");
}

#[test]
fn a_dry_run_as_a_parameter_is_refused_and_changes_nothing() {
    let project = Project::of(&UV);
    let refusal = project.fix(&["--param", "dry_run=true"]).refusal();
    assert_mentions(refusal, &["write --dry-run"]);
    assert_eq!(project.shell("git status --porcelain"), "");
}

#[test]
fn a_manifest_with_changes_is_refused_and_any_other_file_may_have_them() {
    let project = Project::of(&UV);
    project.shell("echo >>pyproject.toml; echo draft >notes.txt");
    assert_mentions(
        project.fix(&[]).refusal(),
        &["pyproject.toml has changes that are not committed"],
    );
    project.shell("git checkout pyproject.toml");
    assert_eq!(project.fix(&[]).code, Some(0));
}

#[test]
fn the_projects_own_settings_file_is_not_obeyed() {
    let project = Project::of(&UV);
    project.shell("echo AIRLOCK_ADVISORIES_REFRESH=never >.env");
    let mut command = project
        .host
        .command(AIRLOCK.as_ref(), &["scan", "--data", "../data"]);
    let scanned = command
        .current_dir(&project.folder)
        .env("AIRLOCK_ADVISORIES", "../advisories")
        .output()
        .unwrap();
    assert_mentions(String::from_utf8(scanned.stderr).unwrap(), &["findings: 3"]);
}

#[test]
fn a_broken_lock_and_a_missing_tool_are_named_and_the_rest_is_fixed() {
    let market = Market::new();
    let mut project = Project::new(market, &NPM, "later 1.0.0");
    project.market.make(&project.folder.join("py"), &UV);
    project.market.registry.publish(NEW_RELEASES);
    project
        .shell("rm -rf py/.git; echo '<<<<<<< HEAD' >Cargo.lock; git add -A; git commit -qm More");
    let tools = project.host.path("tools");
    project.market.shell(&project.folder, r#"mkdir ../tools; ln -s "$(command -v bwrap)" "$(command -v node)" "$(command -v npm)" ../tools"#);
    project.host = project
        .host
        .set("PATH", format!("{}:/usr/bin:/bin", tools.display()));

    let fixed = project.fix(&[]);
    assert_eq!(fixed.code, Some(2), "{fixed:?}");
    assert_mentions(
        &fixed.stderr,
        &["Cargo.lock cannot be read: line 1 begins a merge conflict"],
    );
    assert_mentions(
        &fixed.stdout,
        &[
            "the sandbox has no `uv`",
            "3 fixed by the resolver, 3 failed",
        ],
    );
}

#[test]
fn a_registry_that_is_down_is_named() {
    let project = Project::of(&UV);
    project.market.registry.shelf().is_down = true;
    let fixed = project.fix(&[]);
    assert_eq!(fixed.code, Some(2), "{fixed:?}");
    assert_mentions(
        &fixed.stdout,
        &[
            "the registry cannot be asked: cannot reach localhost:",
            "503",
        ],
    );
}

/// A project that has been fixed, with the path of its receipt.
static FIXED_PROJECT: LazyLock<(Project, String)> = LazyLock::new(|| {
    let project = Project::of(&UV);
    let report = project.fix(&["--json"]).json();
    let receipt = report["receipts"][0].as_str().unwrap().to_owned();
    (project, receipt)
});

#[test]
fn a_folders_receipt_verifies_until_a_byte_of_the_tree_changes() {
    let (project, receipt) = &*FIXED_PROJECT;
    project.shell("cp -a . ../copy");
    let verify = || {
        project.host.airlock(&[
            "receipt",
            "verify",
            receipt,
            "--repo",
            "copy",
            "--key",
            "data/receipt.pub",
        ])
    };
    assert_mentions(
        verify().stdout,
        &["util 1.0.0 to 1.0.6 in uv.lock", "verified"],
    );
    project.shell("cd ../copy; git commit -qam Fix");
    assert_eq!(verify().code, Some(0));
    project.shell("echo >>../copy/uv.lock");
    assert_mentions(
        verify().refusal(),
        &["the working tree differs from the tree that was proved, in uv.lock"],
    );
}

#[test]
fn cosign_accepts_a_receipt_for_its_lock_file_and_no_other() {
    let (project, receipt) = &*FIXED_PROJECT;
    let cosign = format!(
        "cosign verify-blob-attestation --key ../data/receipt.pub --signature {receipt} \
         --type urn:airlock:fix:v1 --insecure-ignore-tlog --new-bundle-format=false"
    );
    project.shell(&format!("{cosign} uv.lock"));
    project.shell(&format!(
        "git show HEAD:uv.lock >../old.lock; if {cosign} ../old.lock; then exit 1; fi"
    ));
}
