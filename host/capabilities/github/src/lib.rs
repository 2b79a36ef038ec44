//! The `github` capability, and the `github_alerts` built-in. The token stays here, and in fresh
//! sandboxes that run nothing but this crate's own git commands.

mod alerts;
mod api;
mod branches;
mod capability;
mod checks;
mod credentials;
mod git;
mod host;
mod publish;
mod pulls;
mod text;

use std::sync::Arc;
use std::time::Duration;

use airlock_gateway::Outbound;
use airlock_git::patch::PatchPolicy;
use airlock_machines::Backend;
use airlock_policy::{Action, Power};
use airlock_store::{BlobReference, Store};
use airlock_types::{Execution, Secrets};
use serde::{Deserialize, Serialize};
use url::Url;

use api::Api;

pub use alerts::Alerts;
pub use credentials::Credentials;
pub use git::{Revision, Snapshot};
pub use publish::Publication;

pub const TOKEN_SETTING: &str = "REMEDIATION_GITHUB_TOKEN";
pub const PERMISSION: &str = "workflows:write";
/// The kind of a handle whose key is a [`StoredPatch`].
pub const PATCH: &str = "patch";
/// Every call can be repeated without a duplicate, and may follow an agent's session that was paid for.
const OUTAGE: Duration = Duration::from_secs(15 * 60);
/// Its timeout is long enough to wait for the hourly rate limit to reset.
pub const EXECUTION: Execution = Execution {
    quick: false,
    attempts: Execution::attempts_to_outlast(OUTAGE),
    timeout: Duration::from_secs(75 * 60),
};

const NAME: &str = "github";
const READS: &str = "the pull requests, branches and CI output of its repositories";
const WRITES: &str = "the branches that its grants name, and their pull requests";

const fn action(name: &'static str, power: Power, reaches: &'static str) -> Action {
    Action {
        capability: NAME,
        name,
        power,
        reaches,
        credential: Some(TOKEN_SETTING),
        permission: PERMISSION,
        execution: EXECUTION,
    }
}

const FIND_PULLS: Action = action("find_pulls", Power::Read, READS);
const FIND_BRANCH: Action = action("find_branch", Power::Read, READS);
const CHECKS: Action = action("checks", Power::Read, READS);
const CHECK_DETAILS: Action = action("check_details", Power::Read, READS);
const FORK: Action = action("fork", Power::RepositoryWrite, "forks of its repositories");
const PUBLISH: Action = action("publish", Power::RepositoryWrite, WRITES);
const OPEN_PULL: Action = action("open_pull", Power::RepositoryWrite, WRITES);
const COMMENT: Action = action("comment", Power::RepositoryWrite, WRITES);

#[derive(Clone)]
pub struct GitHubSettings {
    pub api_url: Url,
    pub git_url: Url,
    pub credentials: Option<Credentials>,
    pub use_fork: bool,
    pub fork_organization: Option<String>,
    pub author: Author,
    pub patches: PatchPolicy,
    pub outbound: Outbound,
}

#[derive(Debug, Clone)]
pub struct Author {
    pub name: String,
    pub email: String,
}

/// The commit that a checkout began from.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Base {
    pub commit: String,
    pub branch: String,
    pub pull: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub struct StoredPatch {
    pub base: Base,
    pub content: BlobReference,
}

pub struct GitHub {
    pub settings: GitHubSettings,
    api: Api,
    backend: Arc<dyn Backend>,
    store: Store,
    configured_secrets: Secrets,
    login: tokio::sync::OnceCell<String>,
}

impl GitHub {
    pub fn new(
        settings: GitHubSettings,
        backend: Arc<dyn Backend>,
        store: Store,
        secrets: Secrets,
    ) -> Self {
        Self {
            api: Api::new(&settings),
            settings,
            backend,
            store,
            configured_secrets: secrets,
            login: Default::default(),
        }
    }

    /// With the tokens that were minted in the last hour.
    fn secrets(&self) -> Secrets {
        self.configured_secrets.with(self.api.tokens.known())
    }
}
