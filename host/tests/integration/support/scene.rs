//! A host with a GitHub that has `acme/shop`, and a model that drives the real coding CLIs.

use std::process::Command;
use std::time::Duration;

use airlock_testkit::e2b::{Cloud, E2B_KEY, E2bStandIn};
use airlock_testkit::github::{GITHUB_TOKEN, GitHubStandIn, MINTED_PREFIX, Outage, Pull};
use airlock_testkit::{REGISTRY_TOKEN, repository};
use base64::prelude::{BASE64_STANDARD, Engine};
use prost::Message;
use serde_json::{Value, json};

use super::{Host, MODEL_KEY, ModelStandIn, built_plugin, eventually};

pub const REMEDIATION: &str = "cve_dependency_remediation";
pub const BRANCH: &str = "seizu/dependency-update/npm-acme-router-3.1.12";
pub const UPGRADE: &str = "sed -i s/3.1.0/3.1.12/ package.json && git commit -qam bump && \
    printf 'Bump acme-router\\nAsk @admin' >/tmp/note.md";

pub struct Scene {
    pub host: Host,
    pub github: GitHubStandIn,
    pub model: ModelStandIn,
    pub e2b: Option<E2bStandIn>,
}

pub fn advisory(package: &str, version: &str) -> Value {
    json!({
        "repo": "acme/shop",
        "ecosystem": "npm",
        "package": package,
        "patched_version": version,
        "cve_id": "CVE-2026-1",
    })
}

impl Scene {
    /// Not started yet. The agent runs the script that `plan` makes of its prompt.
    pub fn new(plan: impl Fn(&str) -> String + Send + Sync + 'static) -> Self {
        Self::with_model(ModelStandIn::coding(plan))
    }

    pub fn upgrading() -> Self {
        Self::new(|_| UPGRADE.into())
    }

    pub fn with_model(model: ModelStandIn) -> Self {
        let github = GitHubStandIn::start();
        let host = Host::new();
        github.world().add_repository(
            "acme/shop",
            r#"echo '{"dependencies": {"acme-router": "3.1.0"}}' >package.json"#,
        );
        let agents = repository().join(".tools/agents/node_modules/.bin");
        let sandboxes = host.path("sandboxes");
        assert!(
            agents.exists(),
            "the coding CLIs are missing; run `make test-tools`"
        );
        let node = Command::new("node")
            .args(["-p", "path.join(process.execPath, '../..')"])
            .output()
            .unwrap()
            .stdout;
        let host = host
            .set(
                "PATH",
                format!(
                    "{}:{}:{}",
                    agents.display(),
                    repository().join(".tools/bin").display(),
                    std::env::var("PATH").unwrap()
                ),
            )
            .set("AIRLOCK_SANDBOX_DIR", sandboxes.display())
            .set("AIRLOCK_SANDBOX_MOUNTS", String::from_utf8(node).unwrap())
            .set("AIRLOCK_SANDBOX_ALLOWED_HOSTS", "none")
            .set("AIRLOCK_GITHUB_URL", github.api_url())
            .set("REMEDIATION_GITHUB_TOKEN", GITHUB_TOKEN)
            .set("REMEDIATION_CI_POLL_SECONDS", 1)
            .set("SANDBOX_AGENT_BASE_URL", model.url())
            .set("SANDBOX_AGENT_API_KEY", MODEL_KEY)
            .set("AIRLOCK_MODEL_PRICES", "*=1/1");
        Self {
            host,
            github,
            model,
            e2b: None,
        }
    }

    pub fn set(self, name: &str, value: impl ToString) -> Self {
        Self {
            host: self.host.set(name, value),
            ..self
        }
    }

    pub fn using(self, cli: &str) -> Self {
        let url = format!("{}/v1", self.model.url());
        // LiteLLM streams only those of OpenAI's models that it knows.
        let model = if cli == "opencode" {
            "deepseek/scripted"
        } else if cli == "codex" {
            "gpt-4.1"
        } else {
            "scripted"
        };
        self.set("SANDBOX_AGENT_PROVIDER", cli)
            .set("SANDBOX_AGENT_MODEL", model)
            .set("SANDBOX_AGENT_BASE_URL", url)
    }

    /// A script in place of the coding CLI, for tests of many groups. It has the prompt on its
    /// standard input.
    pub fn with_agent_script(self, script: &str) -> Self {
        let program = self.host.path("bin/claude");
        std::fs::create_dir(self.host.path("bin")).unwrap();
        std::fs::write(&program, format!("#!/bin/sh\n{script}")).unwrap();
        std::fs::set_permissions(program, std::os::unix::fs::PermissionsExt::from_mode(0o755))
            .unwrap();
        let path = format!(
            "{}:{}",
            self.host.path("bin").display(),
            self.host.settings["PATH"]
        );
        self.set("PATH", path)
    }

    pub fn on_e2b(self) -> Self {
        let e2b = E2bStandIn::start();
        e2b.cloud().toolchains = vec![
            tools("agents"),
            self.host.settings["AIRLOCK_SANDBOX_MOUNTS"].trim().into(),
        ];
        let scene = self
            .set("SANDBOX_API_KEY", E2B_KEY)
            .set("E2B_API_URL", e2b.url())
            .set("E2B_SANDBOX_URL", e2b.url());
        Self {
            e2b: Some(e2b),
            ..scene.set(
                "AIRLOCK_SANDBOX_KEY_PLUGINS",
                format!("sandboxed,{REMEDIATION}"),
            )
        }
    }

    /// The proxy takes no base URL, so the sandboxes' image tells LiteLLM where the model is.
    pub fn through_proxy(self) -> Self {
        let bases = [("ANTHROPIC", ""), ("OPENAI", "/v1"), ("DEEPSEEK", "/v1")];
        self.cloud().variables = bases
            .map(|(provider, path)| {
                (
                    format!("{provider}_API_BASE"),
                    format!("{}{path}", self.model.url()),
                )
            })
            .into();
        self.set("SANDBOX_AGENT_CREDENTIAL_PROXY_ENABLED", true)
            .set("SANDBOX_AGENT_BASE_URL", "")
            .set("AIRLOCK_SANDBOX_KEY_PLUGINS", "")
    }

    /// The one that the shipped lock is for, with this machine's way to its packages.
    pub fn with_python(self) -> Self {
        self.cloud().toolchains.insert(0, tools("python3.13"));
        self.cloud().variables.extend(
            std::env::vars().filter(|(name, _)| name == "PIP_CERT" || name == "PIP_INDEX_URL"),
        );
        self
    }

    pub fn cloud(&self) -> impl std::ops::DerefMut<Target = Cloud> {
        self.e2b.as_ref().unwrap().cloud()
    }

    pub fn started(self) -> Self {
        Self {
            host: self.host.bundling(&[REMEDIATION]),
            ..self
        }
    }

    /// Started, with the plugin `sandboxed` approved instead.
    pub fn scripted(self) -> Self {
        let host = self.host.sharing_compiled_code().started();
        host.install("sandboxed", &built_plugin("sandboxed"));
        Self { host, ..self }
    }

    pub fn begin(&self, plugin: &str, parameters: Value, rows: Value) -> String {
        let started = self.host.api().ok(
            "POST /runs",
            &json!({ "type": plugin, "parameters": parameters, "rows": rows }),
        );
        started["workflow_id"].as_str().unwrap().to_owned()
    }

    /// Gives the run, once it is clear that it has leaked nothing.
    #[track_caller]
    pub fn finish(&self, id: &str) -> Value {
        let run = self.host.wait(id);
        self.await_no_sandbox();
        let ids = self.host.json(&["runs", "show", id, "--audit"]);
        let ids = std::collections::BTreeSet::from_iter(
            ids.as_array()
                .unwrap()
                .iter()
                .map(|record| record["workflow_id"].as_str().unwrap()),
        );
        let histories = ids
            .into_iter()
            .chain([id])
            .flat_map(|id| self.host.history(id).encode_to_vec());
        let seen = [
            histories.collect(),
            self.host.stored(),
            self.host.log().into_bytes(),
            run.to_string().into_bytes(),
        ]
        .concat();
        assert_no_secret(&String::from_utf8_lossy(&seen));
        run
    }

    /// The result of each group.
    #[track_caller]
    pub fn remediate(&self, rows: Value) -> Vec<Value> {
        let run = self.finish(&self.begin(REMEDIATION, json!({}), rows));
        run["output"]["per_dependency"]
            .as_array()
            .unwrap_or_else(|| panic!("{run}"))
            .clone()
    }

    #[track_caller]
    pub fn remediate_router(&self) -> Value {
        self.remediate(json!([advisory("acme-router", "3.1.12")]))
            .remove(0)
    }

    /// Remediates while GitHub refuses to open pull requests for a time, and checks that the agent
    /// ran once.
    pub fn remediate_through_outage(&self, length: Duration) {
        self.github.world().outage = Some(Outage::of("POST /api/v3/repos/acme/shop/pulls", length));
        let id = self.begin(
            REMEDIATION,
            json!({}),
            json!([advisory("acme-router", "3.1.12")]),
        );
        std::thread::sleep(length);
        let run = self.finish(&id);
        assert_eq!(
            run["output"]["per_dependency"][0]["status"], "completed",
            "{run}"
        );
        assert_eq!(self.pulls().len(), 1);
        assert_eq!(self.model.asked().len(), 2, "one session has two turns");
    }

    /// The result of each step of `sandboxed`.
    #[track_caller]
    pub fn steps(&self, steps: Value) -> Vec<Value> {
        let run = self.finish(&self.begin(
            "sandboxed",
            json!({ "steps": steps }),
            json!([{ "repo": "acme/shop" }]),
        ));
        run["output"]
            .as_array()
            .unwrap_or_else(|| panic!("{run}"))
            .clone()
    }

    pub fn pulls(&self) -> Vec<Pull> {
        self.github.world().pulls.clone()
    }

    pub fn file(&self, repository: &str, branch: &str, path: &str) -> String {
        self.github
            .world()
            .git(repository, &["show", &format!("{branch}:{path}")])
            .unwrap_or_default()
    }

    pub fn open_sandboxes(&self) -> usize {
        let inside = |folder| {
            std::fs::read_dir(folder)
                .into_iter()
                .flatten()
                .flatten()
                .map(|entry| entry.path())
        };
        let local = inside(self.host.path("sandboxes"))
            .flat_map(inside)
            .filter(|path| path.is_dir())
            .count();
        local + self.e2b.as_ref().map_or(0, |e2b| e2b.cloud().running())
    }

    /// Neither its files nor a process.
    pub fn await_no_sandbox(&self) {
        eventually("no sandbox is left", || {
            let processes = Command::new("ps")
                .args(["-eww", "-o", "args"])
                .output()
                .unwrap()
                .stdout;
            (self.open_sandboxes() == 0
                && !String::from_utf8_lossy(&processes)
                    .contains(&format!("--bind {}", self.host.path("sandboxes").display())))
            .then_some(())
        });
    }
}

fn tools(name: &str) -> std::path::PathBuf {
    repository()
        .join(".tools")
        .join(name)
        .canonicalize()
        .unwrap_or_else(|_| panic!("{name} is missing; `scripts/tools` installs it"))
}

#[track_caller]
pub fn assert_no_secret(text: &str) {
    let login = BASE64_STANDARD.encode(format!("x-access-token:{GITHUB_TOKEN}"));
    assert_eq!(
        [
            GITHUB_TOKEN,
            MODEL_KEY,
            REGISTRY_TOKEN,
            MINTED_PREFIX,
            E2B_KEY,
            &login
        ]
        .into_iter()
        .find(|secret| text.contains(secret)),
        None
    );
}

/// Steps for `sandboxed`, in its first sandbox.
pub fn command(script: &str) -> Value {
    json!(["command", { "sandbox": 0, "script": script, "arguments": [], "timeout_seconds": 60 }])
}

pub fn checkout(repository: &str) -> Value {
    json!(["checkout", { "sandbox": 0, "repository": repository, "revision": "DefaultBranch" }])
}

pub fn agent(prompt: &str) -> Value {
    json!([
        "agent",
        {
            "sandbox": 0,
            "prompt": prompt,
            "evidence": [],
            "timeout_seconds": 80,
            "total_budget_usd": null,
        },
    ])
}
