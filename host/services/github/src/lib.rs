//! GitHub: its REST API and its credentials. The token stays here, and in fresh sandboxes that run
//! nothing but the host's own git commands.

mod alerts;
mod api;
mod branches;
mod checks;
mod credentials;
mod failure;
mod forge;
mod forks;
mod names;
mod publish;
mod pulls;
mod rate_limits;
mod replies;
mod text;

use std::sync::Arc;
use std::time::Duration;

use airlock_gateway::Outbound;
use airlock_git::Author;
use airlock_git::patch::PatchPolicy;
use airlock_machines::Backend;
use airlock_types::{Execution, Secrets, Setback};
use url::Url;

use api::Api;

pub use alerts::{Alert, AlertSource};
pub use branches::BranchReport;
pub use checks::{Check, CheckDetails, Checks};
pub use credentials::Credentials;
pub use names::{owner_of, parse_repository};
pub use pulls::{Proposal, Pull, PullFilter, PullState, Remark};

/// The setting that holds the operator's token.
pub const TOKEN_SETTING: &str = "REMEDIATION_GITHUB_TOKEN";
/// The outage that a call outlasts. Every call can be repeated without a duplicate, and may follow
/// an agent's session that was paid for.
const OUTAGE: Duration = Duration::from_secs(15 * 60);
/// How a call to GitHub is run. One attempt may clone a repository, and then push to it.
pub const EXECUTION: Execution = Execution {
    quick: false,
    attempts: Execution::attempts_to_outlast(OUTAGE),
    timeout: Duration::from_secs(75 * 60),
};

/// Which GitHub to use, as whom, and what may be pushed to it.
#[derive(Clone)]
pub struct GitHubSettings {
    pub api_url: Url,
    /// What comes before `owner/name.git`.
    pub git_url: Url,
    /// Without them, every call fails and says what to set.
    pub credentials: Option<Credentials>,
    /// Whether work branches go into a fork, and not into the repository itself.
    pub use_fork: bool,
    /// Owns the forks, in place of the token's user.
    pub fork_organization: Option<String>,
    pub author: Author,
    pub patches: PatchPolicy,
}

/// One GitHub: github.com, or an Enterprise Server.
pub struct GitHub {
    pub settings: GitHubSettings,
    api: Api,
    /// Makes the sandboxes in which git runs.
    backend: Arc<dyn Backend>,
    configured_secrets: Secrets,
    /// The token's user, once GitHub has been asked.
    login: tokio::sync::OnceCell<String>,
}

impl GitHub {
    /// Makes the service. It sends nothing until it is used.
    pub fn new(
        settings: GitHubSettings,
        backend: Arc<dyn Backend>,
        outbound: Outbound,
        secrets: Secrets,
    ) -> Self {
        Self {
            api: Api::new(&settings, outbound),
            settings,
            backend,
            configured_secrets: secrets,
            login: Default::default(),
        }
    }

    /// Asks GitHub for the user's login, or the App's name.
    pub async fn whoami(&self) -> Result<String, Setback> {
        self.api.whoami().await
    }

    /// Gives the host's secrets, with the tokens that were minted in the last hour.
    pub fn secrets(&self) -> Secrets {
        self.configured_secrets.with(self.api.tokens.unexpired())
    }
}
