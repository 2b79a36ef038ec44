//! The hand-off of a remediation, with a one-line commit in place of the agent's.

use std::time::Duration;

use airlock_git::{Publication, Revision};
use airlock_machines::{Job, Machine, Purpose};
use airlock_types::{CallError, Repository, Setback};
use tokio_util::sync::CancellationToken;

use crate::Sandboxes;
use crate::agent::Provider;
use crate::network::RouteRequest;

const LIFETIME: Duration = Duration::from_secs(1800);

/// Commits a file, and prints all that could show a credential.
const COMMIT: &str = r#"echo "$STAMP" >airlock-smoke.txt &&
git add -f airlock-smoke.txt && git commit -qm smoke && env && cat .git/config"#;

/// Prints the proxy's status for a request with the traffic token, and then for one without.
const REACH: &str = r#"ask() {
    curl -s -o /dev/null -w '%{http_code} ' -H @- -H "x-api-key: $KEY" "$URL/none"
}
echo "$HEADERS" | ask; echo "$HEADERS" | grep -v traffic | ask"#;

impl Sandboxes {
    /// Proves the operator's setup, and tells `passed` of each step that works.
    ///
    /// It makes a sandbox, and tries the credential proxy if that is on. With a repository, it
    /// also pushes a branch and deletes it again.
    pub async fn smoke(
        &self,
        repository: Option<&Repository>,
        mut passed: impl FnMut(String),
    ) -> Result<(), CallError> {
        let machine = self.backend.create(Purpose::Untrusted, LIFETIME).await?;
        let (Ok(backend) | Err(backend)) = self.backend.diagnose().await;
        passed(format!("made a sandbox: {backend}"));

        let tried = self.try_steps(&*machine, repository, &mut passed).await;
        machine.destroy().await;
        if let Err(mut setback) = tried {
            self.secrets.mask_error(&mut setback.error);
            return Err(setback.error);
        }
        Ok(())
    }

    async fn try_steps(
        &self,
        machine: &dyn Machine,
        repository: Option<&Repository>,
        passed: &mut impl FnMut(String),
    ) -> Result<(), Setback> {
        if self.network.has_credential_proxy() {
            self.reach_proxy(machine).await?;
            let step = "started the credential proxy, \
                        which another sandbox reaches only with the traffic token";
            passed(step.into());
        }
        if let Some(repository) = repository {
            self.hand_off(machine, repository, passed).await?;
        }
        Ok(())
    }

    /// Asks for a route that the proxy itself refuses, so the model costs nothing.
    async fn reach_proxy(&self, machine: &dyn Machine) -> Result<(), CallError> {
        let never_cancelled = CancellationToken::new();
        let provider = Provider::of(&self.agent).map_err(CallError::Failed)?;
        let request = RouteRequest {
            settings: &self.agent,
            provider: &provider,
            real_key: self.agent.key.get(&provider).await?,
            budget_usd: self.agent.budget_usd,
        };
        let mut route = self.network.open_route(request, &never_cancelled).await?;
        let endpoint = route.endpoint();
        let job = Job::new(REACH)
            .with("URL", &endpoint.url)
            .with("KEY", &endpoint.key)
            .with("HEADERS", &endpoint.header_lines());
        let ended = self
            .supervise(machine, job, &mut route, &never_cancelled)
            .await;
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
        let never_cancelled = CancellationToken::new();
        let stamp = chrono::Utc::now().format("%Y%m%d-%H%M%S%3f").to_string();
        let base = self
            .check_out(
                machine,
                repository,
                Revision::DefaultBranch,
                &never_cancelled,
            )
            .await?;
        passed(format!("checked out `{}` of {repository}", base.branch));

        let way = self.forge.try_checks(repository, &base.commit).await?;
        passed(format!("read CI's {way}"));

        let job = Job::new(COMMIT).with("STAMP", &stamp);
        let ended = machine.run(job, &never_cancelled).await?;
        ended.check("committing", &self.secrets)?;
        if self.secrets.are_in(ended.tail.as_bytes()) {
            let reason = "the sandbox can see one of this host's secrets";
            return Err(CallError::Failed(reason.into()).into());
        }
        let patch = self.take_patch(machine, &base, &never_cancelled).await?;
        passed("committed with no credential in sight, and took the patch".into());

        let fork = self.forge.ensure_fork(repository, &base.branch).await?;
        let home = fork.as_ref().unwrap_or(repository);
        let branch = format!("seizu/smoke-test/{stamp}");
        let publication = Publication {
            repository,
            base: &base,
            patch: &patch,
            branch: &branch,
            message: "Try Airlock's hand-off",
            may_follow_people: false,
            key: &stamp,
        };
        self.forge.publish(publication, &never_cancelled).await?;
        passed(format!("pushed `{branch}` to {home} from a fresh sandbox"));

        self.forge.delete_branch(home, &branch).await?;
        passed("deleted the branch".into());
        Ok(())
    }
}
