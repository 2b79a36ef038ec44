//! Dependabot's alerts.

use airlock_types::CallError;
use serde_json::Value;

use crate::GitHub;
use crate::api::FULL_PAGES;

impl GitHub {
    /// What `keep` makes of the open alerts of `source`, which is a repository or an organization.
    pub async fn open_alerts<T>(
        &self,
        source: &str,
        keep: impl FnMut(Value) -> Option<T>,
    ) -> Result<Vec<T>, CallError> {
        let (api, path) = match source.contains('/') {
            true => (
                self.api.on(source),
                format!("/repos/{source}/dependabot/alerts"),
            ),
            false => (
                self.api.on_organization(source),
                format!("/orgs/{source}/dependabot/alerts"),
            ),
        };
        api.list(&path, &[("state", "open"), FULL_PAGES], "", keep)
            .await
    }
}
