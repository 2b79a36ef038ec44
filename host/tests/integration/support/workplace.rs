//! A host with one listed forge, whose repositories are npm projects, and a CI for those.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use airlock_testkit::forges::{Pull, TestForge};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::projects::{Market, NEW_RELEASES, NPM};
use super::{REMEDIATION, Scene, eventually};

/// The branch on which `util`, which `web` brings in, is raised to 1.0.5 or above.
pub const UTIL_BRANCH: &str = "seizu/dependency-update/npm-util-1.0.5";
/// The agent adapts the project to a failure, and keeps what it was told.
const AGENT: &str =
    "grep -a 'last line\\|npm ERR' >adapted || true; git add -A; git commit -qm Adapt";

pub struct Workplace {
    pub scene: Scene,
    pub forge: Arc<dyn TestForge>,
    pub market: Market,
    /// The path of the repository that every test has.
    pub shop: String,
    /// The commits that CI has judged.
    judged: Mutex<BTreeSet<String>>,
}

impl Workplace {
    /// Prepares one. A commit passes CI unless it has the file `strict` and lacks `adapted`.
    pub fn on(forge: Arc<dyn TestForge>) -> Self {
        Self::with_agent(forge, AGENT)
    }

    pub fn with_agent(forge: Arc<dyn TestForge>, script: &str) -> Self {
        let market = Market::new();
        let mut scene = Scene::upgrading()
            .with_agent_script(script)
            .set("AIRLOCK_FORGE_CORP_KIND", forge.kind())
            .set("AIRLOCK_FORGE_CORP_URL", forge.url())
            .set("AIRLOCK_FORGE_CORP_TOKEN", forge.token());
        scene.host = scene.host.in_market(&market);
        market.make(&scene.host.path("project"), &NPM);
        market.registry.publish(NEW_RELEASES);
        let workplace = Self {
            scene,
            shop: format!("{}/shop", forge.owner()),
            forge,
            market,
            judged: Mutex::default(),
        };
        workplace.add("shop", "");
        workplace
    }

    pub fn set(self, name: &str, value: impl ToString) -> Self {
        Self {
            scene: self.scene.set(name, value),
            ..self
        }
    }

    pub fn started(self) -> Self {
        Self {
            scene: self.scene.started(),
            ..self
        }
    }

    /// Adds a copy of the project with what `script` changes, and gives its path.
    pub fn add(&self, name: &str, script: &str) -> String {
        let path = format!("{}/{name}", self.forge.owner());
        let project = self.scene.host.path("project");
        let copy = format!(
            "cp {0}/package*.json {0}/.npmrc .\n{script}",
            project.display()
        );
        self.forge.add_empty(&path);
        self.forge.commit(&path, "main", &copy);
        path
    }

    /// Gives the script by which a person locks one version of `util`.
    pub fn locking(version: &str) -> String {
        format!(
            "cp package.json kept; npm pkg set overrides.util={version}
            npm install --package-lock-only --no-audit --cache .cache; rm -r .cache; mv kept package.json"
        )
    }

    /// Makes the row of an advisory that a version of `util` fixes.
    pub fn row(&self, path: &str, version: &str) -> Value {
        json!({
            "repo": self.forge.name_of(path),
            "ecosystem": "npm",
            "package": "util",
            "patched_version": version,
            "cve_id": format!("CVE-{version}"),
        })
    }

    /// Gives each new head of the shop's pull requests a verdict.
    pub fn run_ci(&self) {
        for commit in self.forge.heads(&self.shop) {
            if !self.judged.lock().insert(commit.clone()) {
                continue;
            }
            let homes = [self.shop.clone(), "bot/shop".into()];
            let has = |file| {
                let object = format!("{commit}:{file}");
                homes
                    .iter()
                    .any(|home| self.forge.git(home, &["cat-file", "-e", &object]).is_some())
            };
            self.forge
                .judge(&self.shop, &commit, !has("strict") || has("adapted"));
        }
    }

    /// Plays CI until a run has ended, and gives the run.
    #[track_caller]
    pub fn finish(&self, id: &str) -> Value {
        eventually("the run has ended", || {
            self.run_ci();
            std::thread::sleep(Duration::from_millis(100));
            let run = self.scene.host.api().get(&format!("/runs/{id}"));
            (run["status"] != "running").then_some(())
        });
        let run = self.scene.finish(id);
        let token = self.forge.token();
        assert!(!run.to_string().contains(&token) && !self.scene.host.log().contains(&token));
        run
    }

    /// Remediates rows, and gives the run.
    #[track_caller]
    pub fn remediate(&self, parameters: Value, rows: Value) -> Value {
        self.finish(&self.scene.begin(REMEDIATION, parameters, rows))
    }

    /// Raises the shop's `util` to a version, and gives the result.
    #[track_caller]
    pub fn raise(&self, version: &str, parameters: Value) -> Value {
        let run = self.remediate(parameters, json!([self.row(&self.shop, version)]));
        results_of(&run).remove(0)
    }

    pub fn pulls(&self) -> Vec<Pull> {
        self.forge.pulls(&self.shop)
    }

    /// Gives the state of each of the shop's pull requests, oldest first.
    pub fn states(&self) -> Vec<&'static str> {
        self.pulls().iter().map(|pull| pull.state).collect()
    }

    /// Gives what git prints in the shop, which is empty if it fails.
    pub fn git(&self, arguments: &[&str]) -> String {
        self.forge.git(&self.shop, arguments).unwrap_or_default()
    }

    /// Counts the agents' sessions of a run.
    pub fn sessions_of(&self, run: &Value) -> usize {
        let records = self.scene.host.audit_records(&super::workflow_id_of(run));
        records
            .iter()
            .filter(|record| record["action"] == "sandbox.agent")
            .count()
    }
}

/// Gives the result of each group of a run.
#[track_caller]
pub fn results_of(run: &Value) -> Vec<Value> {
    let results = run["output"]["per_dependency"].as_array();
    results.unwrap_or_else(|| panic!("{run}")).clone()
}

/// Checks some fields of a result.
#[track_caller]
pub fn assert_has(result: &Value, expected: Value) {
    for (name, value) in expected.as_object().unwrap() {
        assert_eq!(result[name], *value, "`{name}` of {result}");
    }
}
