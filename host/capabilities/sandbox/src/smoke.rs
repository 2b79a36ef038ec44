//! The hand-off of a remediation, with a one-line commit in place of the agent's.

use std::time::Duration;

use airlock_git::{Publication, Revision};
use airlock_machines::{Job, Machine, Purpose};
use airlock_types::{CallError, Repository, Setback};
use tokio_util::sync::CancellationToken;

use crate::Sandboxes;
use crate::agent::Provider;
use crate::network::RouteRequest;

const COMMIT: &str = r#"echo "$STAMP" >airlock-smoke.txt && git add -f airlock-smoke.txt && git commit -qm smoke && env && cat .git/config"#;

const REACH: &str = r#"ask() { curl -s -o /dev/null -w '%{http_code} ' -H @- -H "x-api-key: $KEY" "$URL/none"; }
echo "$HEADERS" | ask; echo "$HEADERS" | grep -v traffic | ask"#;

impl Sandboxes {
    /// With a repository, pushes a branch and deletes it again. Tries the credential proxy, if that is
    /// on. `passed` hears of each step.
    pub async fn smoke(
        &self,
        repository: Option<&Repository>,
        mut passed: impl FnMut(String),
    ) -> Result<(), CallError> {
        let machine = self
            .backend
            .create(Purpose::Untrusted, Duration::from_secs(1800))
            .await?;
        passed(format!(
            "made a sandbox: {}",
            self.backend
                .diagnose()
                .await
                .unwrap_or_else(|reason| reason)
        ));
        let steps = async {
            if self.network.has_credential_proxy() {
                self.reach_proxy(&*machine).await?;
                passed(
                    "started the credential proxy, which another sandbox reaches only with the traffic token".into(),
                );
            }
            let Some(repository) = repository else {
                return Ok(());
            };
            self.hand_off(&*machine, repository, &mut passed)
                .await
                .map_err(|setback| setback.error)
        };
        let handed_off = steps.await;
        machine.destroy().await;
        self.secrets
            .mask_answer(handed_off.map(|()| serde_json::Value::Null))
            .map(drop)
    }

    /// Asks for a route that the proxy itself refuses, so the model costs nothing.
    async fn reach_proxy(&self, machine: &dyn Machine) -> Result<(), CallError> {
        let (provider, never) = (
            Provider::of(&self.agent).map_err(CallError::Failed)?,
            &CancellationToken::new(),
        );
        let request = RouteRequest {
            settings: &self.agent,
            provider: &provider,
            real_key: self.agent.key.get(&provider).await?,
            budget_usd: self.agent.budget_usd,
        };
        let mut route = self.network.open_route(request, never).await?;
        let endpoint = route.endpoint();
        let headers = String::from_iter(
            endpoint
                .headers
                .iter()
                .map(|(name, value)| format!("{name}: {value}\n")),
        );
        let job = Job::new(REACH)
            .with("URL", &endpoint.url)
            .with("KEY", &endpoint.key)
            .with("HEADERS", &headers);
        let ended = self.supervise(machine, job, &mut route, never).await;
        route.close().await;
        match ended?.tail.trim() {
            "404 403" => Ok(()),
            other => Err(CallError::Failed(format!(
                "with and without its traffic token the proxy answered {other:?}, not 404 and 403"
            ))),
        }
    }

    async fn hand_off(
        &self,
        machine: &dyn Machine,
        repository: &Repository,
        passed: &mut impl FnMut(String),
    ) -> Result<(), Setback> {
        let (never, key) = (
            &CancellationToken::new(),
            &chrono::Utc::now().format("%Y%m%d-%H%M%S%3f").to_string(),
        );
        let base = &self
            .check_out(machine, repository, Revision::DefaultBranch, never)
            .await?;
        passed(format!("checked out `{}` of {repository}", base.branch));
        let ended = machine
            .run(Job::new(COMMIT).with("STAMP", key), never)
            .await?;
        self.check("committing", &ended)?;
        if self.secrets.are_in(ended.tail.as_bytes()) {
            return Err(
                CallError::Failed("the sandbox can see one of this host's secrets".into()).into(),
            );
        }
        let patch = &self.take_patch(machine, base, never).await?;
        passed("committed with no credential in sight, and took the patch".into());
        let home = self
            .forge
            .ensure_fork(repository, &base.branch)
            .await?
            .unwrap_or(repository.clone());
        let branch = &format!("seizu/smoke-test/{key}");
        self.forge
            .publish(
                Publication {
                    repository,
                    base,
                    patch,
                    branch,
                    message: "Try Airlock's hand-off",
                    key,
                },
                never,
            )
            .await?;
        passed(format!("pushed `{branch}` to {home} from a fresh sandbox"));
        self.forge.delete_branch(repository, &home, branch).await?;
        passed("deleted the branch".into());
        Ok(())
    }
}
