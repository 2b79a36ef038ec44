//! Pull requests whose fixes the host has proved, and the agents that it has caught out.

use std::sync::LazyLock;

use airlock_testkit::forges::{Pull, World};
use serde_json::{Value, json};

use crate::released::Release;
use crate::support::projects::*;
use crate::support::workplace::UTIL_BRANCH;
use crate::support::*;

/// Has npm lock one version of `util`, with no trace in the manifest.
const LOCK_UTIL: &str = r#"lock() {
    cp package.json /tmp/kept.json; npm pkg set "overrides.util=$1"
    npm install --package-lock-only --no-audit; cp /tmp/kept.json package.json
}"#;

/// A scene whose `acme/shop` is an npm project, with a second one in `admin`.
struct Shop {
    scene: Scene,
    market: Market,
}

impl Shop {
    /// Prepares one whose agent runs a script, in which `lock VERSION` locks `util`.
    fn with_agent(script: &str) -> Self {
        let market = Market::new();
        let mut scene = Scene::upgrading()
            .with_agent_script(&format!("cat >/tmp/prompt\n{LOCK_UTIL}\n{script}"));
        scene.host = scene.host.in_market(&market);
        let project = scene.host.path("shop");
        market.make(&project, &NPM);
        market.registry.publish(NEW_RELEASES);
        let copy = format!(
            "mkdir -p admin; for to in . admin; do cp {0}/package*.json {0}/.npmrc $to; done",
            project.display()
        );
        scene.github.world().commit("acme/shop", "main", &copy);
        Self { scene, market }
    }

    fn without_model() -> Self {
        let mut shop = Self::with_agent("exit 1");
        shop.scene = shop.scene.set("SANDBOX_AGENT_API_KEY", "");
        shop
    }

    fn started(self) -> Self {
        Self {
            scene: self.scene.started(),
            ..self
        }
    }

    /// Remediates `util`, and gives the run.
    fn remediate(&self, parameters: Value) -> Value {
        let rows = json!([advisory("util", "1.0.5")]);
        self.scene
            .finish(&self.scene.begin(REMEDIATION, parameters, rows))
    }

    /// Saves a run's receipts and the host's key, and clones the repository beside them.
    fn fetch_evidence(&self, run: &Value) {
        let host = &self.scene.host;
        let shown = host.airlock(&["receipt", "show", &workflow_id_of(run)]);
        assert_eq!(shown.code, Some(0), "{shown:?}");
        host.write("receipt.json", shown.stdout);
        host.write(
            "key.pem",
            host.airlock(&["receipt", "key", "--data", "data"]).stdout,
        );
        let origin = self.scene.github.world().path("acme/shop");
        self.market.shell(
            &host.path(""),
            &format!("git clone -q {} clone", origin.display()),
        );
    }

    fn verify(&self, receipt: &str, clone: &str) -> Output {
        self.scene.host.airlock(&[
            "receipt", "verify", receipt, "--repo", clone, "--key", "key.pem", "--json",
        ])
    }
}

fn result_of(run: &Value) -> &Value {
    &run["output"]["per_dependency"][0]
}

/// Asserts that an agent gets two tries, is told `flaw` before the second, and no pull request.
#[track_caller]
fn assert_caught(script: &str, flaw: &str) {
    let shop = Shop::with_agent(&format!(
        "{script}\ngit add -A; git commit -qm 'Fix it'; grep -A2 'were refused' /tmp/prompt; true"
    ))
    .started();
    let run = shop.remediate(json!({ "strategy": "agent" }));
    assert_mentions(&result_of(&run)["error"], &["after 2 tries", flaw]);
    assert_mentions(
        &result_of(&run)["output_tail"],
        &["Why your commits were refused", flaw],
    );
    assert_eq!(shop.scene.github.world().branches("acme/shop"), ["main"]);
}

#[test]
fn an_agent_that_edits_only_the_readme_gets_no_pull_request() {
    assert_caught(
        "echo Fixed >README.md",
        "package-lock.json still has `util` 1.0.0",
    );
}

#[test]
fn an_agent_that_edits_only_the_manifests_gets_no_pull_request() {
    let script = "for to in . admin; do (cd $to; npm pkg set overrides.util=1.0.6); done";
    assert_caught(script, "package-lock.json still has `util` 1.0.0");
}

#[test]
fn an_agent_that_fixes_one_lock_file_of_two_gets_no_pull_request() {
    assert_caught(
        "lock 1.0.6",
        "admin/package-lock.json still has `util` 1.0.0",
    );
}

#[test]
fn an_agent_that_picks_a_version_that_is_still_vulnerable_gets_no_pull_request() {
    assert_caught(
        "lock 1.0.4; (cd admin; lock 1.0.4)",
        "still has `util` 1.0.4",
    );
}

#[test]
fn an_agent_that_mends_its_work_when_told_gets_a_pull_request_that_names_its_other_changes() {
    let script = "lock 1.0.6; grep -q 'were refused' /tmp/prompt && (cd admin; lock 1.0.6)
        echo skip >shop.test.js; git add -A; git commit -qm Bump";
    let shop = Shop::with_agent(script).started();
    let run = shop.remediate(json!({ "strategy": "agent" }));
    assert_eq!(result_of(&run)["proof"]["verdict"], "proved", "{run}");
    assert_eq!(
        result_of(&run)["proof"]["test_files"],
        json!(["shop.test.js"])
    );
    assert_mentions(
        &shop.scene.pulls()[0].body,
        &["`shop.test.js` (a test)", "An AI agent wrote"],
    );
}

#[test]
fn an_agent_finishes_what_the_resolver_began() {
    let shop =
        Shop::with_agent("sed -i s/1.0.0/1.0.6/ py/Pipfile.lock; git commit -qam Bump").started();
    // The resolver writes the first of these, and not the second.
    let files = format!(
        r#"mkdir py; printf -- '-i {}/pypi/simple\nutil==1.0.0\n' >requirements.txt
        echo '{{"default": {{"util": {{"version": "==1.0.0"}}}}}}' >py/Pipfile.lock"#,
        shop.market.registry.url
    );
    shop.scene
        .github
        .world()
        .commit("acme/shop", "main", &files);
    let result = shop
        .scene
        .remediate(json!([with(
            advisory("util", "1.0.5"),
            "ecosystem",
            "pip".into()
        )]))
        .remove(0);
    assert_eq!(result["fixed_by"], "agent", "{result}");
    let branch = result["branch_name"].as_str().unwrap();
    assert_mentions(
        shop.scene.file("acme/shop", branch, "requirements.txt"),
        &["util==1.0.6"],
    );
}

/// A fix by the resolver on a host that has no model, and the same run again once that is merged.
struct Resolved {
    shop: Shop,
    run: Value,
    pull: Pull,
    again: Value,
    plugin_digest: Value,
}

static RESOLVED: LazyLock<Resolved> = LazyLock::new(|| {
    let mut shop = Shop::without_model().started();
    shop.scene.github.world().is_private = true;
    let run = shop.remediate(json!({}));
    let pull = shop.scene.pulls().pop().unwrap_or_else(|| panic!("{run}"));
    shop.fetch_evidence(&run);
    shop.scene
        .github
        .world()
        .git("acme/shop", &["branch", "-f", "main", UTIL_BRANCH])
        .unwrap();
    let again = shop.remediate(json!({}));
    let plugin_digest = shop.scene.host.json(&["plugin", "list"])[0]["digest"].take();
    // A static is never dropped.
    shop.scene.host.stop("TERM");
    Resolved {
        shop,
        run,
        pull,
        again,
        plugin_digest,
    }
});

#[test]
fn the_resolver_fixes_every_lock_file_with_no_model() {
    let result = result_of(&RESOLVED.run);
    let fields = ["fixed_by", "ci_status", "severity", "advisories"].map(|name| &result[name]);
    assert_eq!(
        json!(fields),
        json!(["resolver", "passed", "unknown", ["CVE-2026-1"]])
    );
    assert_eq!(result["proof"]["changes"].as_array().unwrap().len(), 2);
}

#[test]
fn the_pull_request_states_what_is_locked() {
    let pull = &RESOLVED.pull;
    assert_eq!(pull.title, "Bump util from 1.0.0 to 1.0.6");
    let facts = [
        "| `util` | `1.0.0` | `1.0.6` | `admin/package-lock.json` | `web > util` |",
        "`util` is no longer affected by `CVE-2026-1`, `TEST-util`",
        "(https://github.com/acme/util/releases)",
        "with no AI model",
    ];
    assert_mentions(&pull.body, &facts);
}

#[test]
fn a_base_that_has_the_fix_gets_no_work() {
    assert_eq!(result_of(&RESOLVED.again)["skipped_as"], "already_fixed");
}

#[test]
fn a_receipt_verifies_from_a_clone_and_says_how_the_fix_was_made() {
    let Resolved { shop, .. } = &*RESOLVED;
    let making = &shop.verify("receipt.json", "clone").json()["receipts"][0]["making"];
    assert_eq!(making["made_by"], json!(["resolver"]));
    assert_eq!(
        making["phases"],
        json!(["guard", "resolve", "prove", "push"])
    );
    assert_eq!(
        making["hosts"],
        json!([shop.market.registry.url.trim_start_matches("http://")])
    );
    assert_eq!(making["spend_usd"], 0.0);
    assert_eq!(making["plugin_digest"], RESOLVED.plugin_digest);
}

#[test]
fn a_receipt_fails_once_a_byte_of_it_is_changed() {
    let Resolved { shop, .. } = &*RESOLVED;
    let mut bytes = std::fs::read(shop.scene.host.path("receipt.json")).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] = if bytes[middle] == b'A' { b'B' } else { b'A' };
    shop.scene.host.write("changed.json", bytes);
    assert_mentions(
        shop.verify("changed.json", "clone").refusal(),
        &["its signature does not fit"],
    );
}

#[test]
fn a_receipt_fails_once_a_byte_of_its_branch_is_changed() {
    let Resolved { shop, .. } = &*RESOLVED;
    let script = format!(
        "cp -a clone edited; cd edited; git checkout -q {UTIL_BRANCH}; echo >>.npmrc; git commit -qam Edit; git checkout -q main"
    );
    shop.market.shell(&shop.scene.host.path(""), &script);
    assert_mentions(
        shop.verify("receipt.json", "edited").refusal(),
        &["differs from the tree that was proved, in .npmrc"],
    );
}

#[test]
fn a_fix_of_failed_checks_is_proved_with_the_upgrade_below_it() {
    let script =
        "echo adapted >index.js; grep -q 'were refused' /tmp/prompt && lock 1.0.6 || lock 1.0.4
        git add -A; git commit -qm Adapt; echo 'The API changed.' >/tmp/note.md";
    let shop = Shop::with_agent(script).started();
    shop.scene.github.world().ci = Box::new(|commits| {
        vec![World::check(
            "test",
            if commits == 1 { "failure" } else { "success" },
        )]
    });
    let run = shop.remediate(json!({}));
    assert_eq!(result_of(&run)["ci_status"], "fixed", "{run}");
    let pull = &shop.scene.pulls()[0];
    assert_mentions(
        &pull.body,
        &[
            "| `1.0.0` | `1.0.6` |",
            "- `index.js`",
            "> The API changed.",
        ],
    );
    assert_eq!(pull.comments, [""; 0]);

    shop.fetch_evidence(&run);
    let verified = shop.verify("receipt.json", "clone").json();
    assert_eq!(
        verified["receipts"][1]["making"]["made_by"],
        json!(["resolver", "agent"])
    );
    assert_eq!(
        verified["receipts"][1]["base"],
        verified["receipts"][0]["base"]
    );
}

#[test]
fn fix_opens_one_pull_request_for_a_repository_with_no_server() {
    let shop = Shop::without_model();
    let fixed = shop.scene.host.airlock(&[
        "fix",
        "acme/shop",
        "--data",
        "data",
        "--param",
        "group_by=repository",
    ]);
    assert_eq!(fixed.code, Some(0), "{fixed:?}");
    assert_mentions(&fixed.stdout, &["fixed by npm, proved, http", "receipt: "]);
    let [pull] = &shop.scene.pulls()[..] else {
        panic!("{fixed:?}")
    };
    assert_eq!(pull.title, "Bump 3 packages");
    assert!(
        !pull.body.contains("TEST-"),
        "a public repository is told no advisory"
    );
}

#[test]
#[ignore = "writes the fixtures of a new version"]
fn record_release() {
    let release = Release::upcoming();
    let shop = Shop::without_model().started();
    let run = shop.remediate(json!({}));
    shop.fetch_evidence(&run);

    let host = &shop.scene.host;
    std::fs::copy(
        host.path("receipt.json"),
        release.new_fixture("receipt.json"),
    )
    .unwrap();
    std::fs::copy(host.path("key.pem"), release.new_fixture("receipt.pub")).unwrap();
    let bundle = release.new_fixture("shop.bundle");
    let origin = shop.scene.github.world().path("acme/shop");
    shop.market.shell(
        &origin,
        &format!("git bundle create -q '{bundle}' HEAD --branches"),
    );
}
