//! GitHub's REST API and its credentials, as a [`Platform`].

mod alerts;
mod branches;
mod checks;
mod credentials;
mod forks;
mod names;
mod pulls;
mod replies;
mod repositories;
mod threads;

use std::sync::Arc;

use airlock_hosting::Platform;
use airlock_hosting::api::{Api, Dialect, Endpoint};
use airlock_types::Repository;

use credentials::Tokens;

pub use alerts::{Alert, AlertSource};
pub use credentials::Credentials;
pub use names::parse_repository;

/// The setting that holds the token for the default GitHub.
pub const TOKEN_SETTING: &str = "REMEDIATION_GITHUB_TOKEN";

/// The query parameter that asks for the largest pages that GitHub gives.
const FULL_PAGES: (&str, &str) = ("per_page", "100");
const DIALECT: Dialect = Dialect {
    product: "GitHub",
    headers: &[
        ("accept", "application/vnd.github+json"),
        ("x-github-api-version", "2022-11-28"),
    ],
    git_user: "x-access-token",
};

/// One GitHub: github.com, or an Enterprise Server.
pub struct GitHub {
    api: Api,
    tokens: Arc<Tokens>,
}

impl GitHub {
    /// Makes the client. Without credentials, every request fails and says what to set.
    pub fn new(endpoint: Endpoint, credentials: Option<Credentials>) -> Self {
        let tokens = Arc::new(Tokens::new(credentials));
        Self {
            api: Api::new(endpoint, DIALECT, tokens.clone()),
            tokens,
        }
    }
}

impl Platform for GitHub {
    fn api(&self) -> &Api {
        &self.api
    }
}

/// Gives the API's path of something in a repository, such as `/pulls`.
fn route(repository: &Repository, rest: &str) -> String {
    format!("/repos/{}{rest}", repository.path())
}
