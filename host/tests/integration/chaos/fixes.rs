//! Faults on the way from a webhook to a pull request on Gitea: through a scan, the ledger, npm, a
//! proof and a hold. Each fault hits at each moment of that way, in a repository of its own.

use std::sync::Arc;
use std::time::Duration;

use airlock_testkit::forges::{Gitea, TestForge};
use serde_json::{Value, json};

use super::restartable::Restartable;
use super::{Dice, seed};
use crate::findings::all_findings;
use crate::support::workplace::Workplace;
use crate::support::*;

const OUTAGE: Duration = Duration::from_secs(8);

#[derive(Debug, Clone, Copy)]
enum Fault {
    KillingTheWorker,
    KillingTheServer,
    RestartingTemporal,
    RestartingPostgres,
    LosingGitea,
    LosingTheRegistry,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Moment {
    /// The delivery is stored, and its run may not have begun.
    Delivered,
    /// The host has begun to have npm resolve the fix.
    Resolving,
    /// A person has just approved the push.
    Answered,
}

struct Cluster {
    /// Its host is the server.
    place: Workplace,
    worker: Host,
    gitea: Arc<Gitea>,
    temporal: Restartable,
    postgres: Restartable,
    workflow: String,
    /// How many deliveries the server has taken.
    deliveries: usize,
}

impl Cluster {
    fn start() -> Self {
        let temporal = Restartable::new(Server::own_temporal);
        let postgres = Restartable::new(Server::own_postgres);
        let gitea = Arc::new(Gitea::start());
        let mut place = Workplace::on(gitea.clone());
        let mut host = place.scene.host;
        host.set_policy(json!({ "holds": [{ "action": "publish" }] }));
        host.write(
            "key.pem",
            host.airlock(&["receipt", "key", "--data", "data"]).stdout,
        );
        let shared_files = [
            ("AIRLOCK_ADVISORIES", "advisories"),
            ("AIRLOCK_POLICY_FILE", "data/policy.yaml"),
            ("AIRLOCK_RECEIPT_KEY_FILE", "data/receipt.key"),
        ];
        for (setting, file) in shared_files {
            let path = host.path(file);
            host = host.set(setting, path.display());
        }
        let database = format!("postgres://postgres@127.0.0.1:{}/postgres", postgres.port);
        place.scene.host = host
            .set("TEMPORAL_ADDRESS", format!("127.0.0.1:{}", temporal.port))
            .set("AIRLOCK_DATABASE_URL", database)
            .set("AIRLOCK_FORGE_CORP_REPOS", format!("{}/*", gitea.owner()))
            .set("REMEDIATION_CI_MAX_WAIT_SECONDS", 0)
            .set("SANDBOX_AGENT_API_KEY", "")
            .in_production("serve");
        let place = place.started();

        let scan = json!({ "type": "scan", "output": "found" });
        let parameters = json!({ "group_by": "repository" });
        let fix = json!({ "type": REMEDIATION, "input": "found", "output": "fixes", "parameters": parameters });
        let webhook = json!({ "kind": "github", "secret": "hook", "events": ["push"] });
        let definition = with(workflow("on_push", &[scan, fix]), "webhook", webhook);
        Self {
            workflow: place.scene.host.api().create(&definition),
            worker: place.scene.host.beside("worker"),
            place,
            gitea,
            temporal,
            postgres,
            deliveries: 0,
        }
    }

    fn server(&self) -> &Host {
        &self.place.scene.host
    }

    fn inject(&mut self, fault: Fault) {
        let restart = |host: &mut Host| {
            host.stop("KILL");
            host.start();
        };
        let take_away = |set_down: &dyn Fn(bool)| {
            set_down(true);
            std::thread::sleep(OUTAGE);
            set_down(false);
        };
        match fault {
            Fault::KillingTheWorker => restart(&mut self.worker),
            Fault::KillingTheServer => restart(&mut self.place.scene.host),
            Fault::RestartingTemporal => self.temporal.stop_for(OUTAGE),
            Fault::RestartingPostgres => self.postgres.stop_for(OUTAGE),
            Fault::LosingGitea => take_away(&|is_down| self.gitea.traffic().is_down = is_down),
            Fault::LosingTheRegistry => {
                take_away(&|is_down| self.place.market.registry.shelf().is_down = is_down);
            }
        }
        let ready = format!("GET {}/readyz", self.server().url);
        await_that("the server is ready", || {
            request(&ready, &[], None).0 == 200
        });
    }

    fn deliver(&mut self, repository: &str) {
        let url = format!("{}/{repository}", self.gitea.url());
        let push = json!({ "ref": "refs/heads/main", "repository": { "html_url": url } });
        let id = self.deliveries.to_string();
        let taken = self
            .server()
            .deliver("on_push", "push", &id, &push, HOOK_SECRET);
        assert_eq!(taken.0, 202, "{taken:?}");
        self.deliveries += 1;
    }

    fn newest_run(&self) -> String {
        self.server()
            .await_run_of_delivery(&self.workflow, self.deliveries - 1)
    }

    /// Waits until the newest run asks for a person, or has ended. Gives the decision if it asks.
    fn next_decision(&self) -> Option<String> {
        let run = self.newest_run();
        eventually("the run asks, or ends", || {
            let mut decisions = self.server().decisions_of(&run).into_iter();
            if let Some(waiting) = decisions.find(|one| one["state"] == "waiting") {
                return Some(waiting["id"].as_str().map(str::to_owned));
            }
            let shown = self.server().api().get(&format!("/runs/{run}?wait_ms=300"));
            (shown["status"] != "running").then_some(None)
        })
    }

    /// Approves the push if the newest run asks for that, and says whether it did.
    fn approve(&self, repository: &str) -> bool {
        let branches = ["branch", "--format=%(refname:short)"];
        let Some(decision) = self.next_decision() else {
            return false;
        };
        let before = self.gitea.git(repository, &branches).unwrap();
        assert_eq!(before.trim(), "main", "something was pushed unapproved");
        self.server().answer(&decision, "approve");
        true
    }

    /// Takes a new repository from a push to its pull request, with one fault on the way.
    fn fix_through(&mut self, fault: Fault, moment: Moment) {
        let repository = self.place.add(&format!("project{}", self.deliveries), "");
        self.deliver(&repository);
        if moment == Moment::Resolving {
            let run = self.newest_run();
            await_that("npm is at work", || {
                let calls = self
                    .server()
                    .api()
                    .send(&format!("GET /runs/{run}/audit"), &Value::Null);
                calls.1.to_string().contains("dependencies.resolve")
            });
        }
        if moment != Moment::Answered {
            self.inject(fault);
        }
        if self.approve(&repository) {
            if moment == Moment::Answered {
                self.inject(fault);
            }
            assert_eq!(self.next_decision(), None, "an answer was lost");
        }

        // A run may fail of the fault, if it says so. The next push then has to finish the work.
        if self.gitea.pulls(&repository).is_empty() {
            let run = self.server().wait(&self.newest_run());
            assert!(run["error"].is_string(), "{run}");
            println!("the run said: {}", run["error"]);
            self.deliver(&repository);
            while let Some(decision) = self.next_decision() {
                self.server().answer(&decision, "approve");
            }
        }
        self.check(&repository);
    }

    fn check(&self, repository: &str) {
        let server = self.server();
        let run = self.newest_run();
        let pulls = self.gitea.pulls(repository);
        assert_eq!(pulls.len(), 1, "{}", server.wait(&run));

        server.write(
            "receipt.json",
            server.airlock(&["receipt", "show", &run]).stdout,
        );
        let login = format!(
            "http.extraHeader=Authorization: token {}",
            self.gitea.token()
        );
        let url = format!("{}/{repository}.git", self.gitea.url());
        let clone = format!("rm -rf clone; git -c '{login}' clone -q {url} clone");
        self.place.market.shell(&server.path(""), &clone);
        let verify = [
            "receipt",
            "verify",
            "receipt.json",
            "--repo",
            "clone",
            "--key",
            "key.pem",
        ];
        let verified = server.airlock(&verify);
        assert_eq!(verified.code, Some(0), "{verified:?}");

        let mut findings = all_findings(server);
        findings.retain(|finding| finding["repo"] == self.gitea.name_of(repository));
        let states: Vec<_> = findings.iter().map(|finding| &finding["state"]).collect();
        assert_eq!(states, ["fix_proposed"; 3]);
    }
}

#[test]
#[ignore = "`make chaos` runs it"]
fn every_fault_at_every_moment_of_a_fix() {
    let faults = [
        Fault::KillingTheWorker,
        Fault::KillingTheServer,
        Fault::RestartingTemporal,
        Fault::RestartingPostgres,
        Fault::LosingGitea,
        Fault::LosingTheRegistry,
    ];
    let mut cases = Vec::new();
    for fault in faults {
        for moment in [Moment::Delivered, Moment::Resolving, Moment::Answered] {
            cases.push((fault, moment));
        }
    }
    let mut dice = Dice(seed());
    let mut cluster = Cluster::start();
    while !cases.is_empty() {
        let (fault, moment) = cases.swap_remove(dice.below(cases.len()));
        println!("seed {}: {fault:?} when {moment:?}", seed());
        cluster.fix_through(fault, moment);
    }

    let server = cluster.server();
    assert_eq!(
        server.deliveries(&cluster.workflow).len(),
        cluster.deliveries
    );
    assert_eq!(server.airlock(&["audit", "verify"]).code, Some(0));
}
