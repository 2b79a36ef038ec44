//! Who hears of a stored workflow's bad end.

use airlock_protocol::{Notice, Recipient};
use airlock_types::CallError;
use airlock_types::names::check_snake;
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OnFailure {
    /// A channel's ID.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slack: Option<String>,
    /// A name, whose URL is the workers' `AIRLOCK_WEBHOOK_<NAME>`, since such a URL is a secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub webhook: Option<String>,
}

#[async_trait]
pub trait Notifier: Send + Sync {
    /// Who hears of every workflow.
    fn for_all(&self) -> &OnFailure;

    async fn send(&self, recipient: &Recipient, notice: &Notice) -> Result<(), CallError>;
}

impl OnFailure {
    pub fn check(&self) -> Result<(), String> {
        if self.slack.as_ref().is_some_and(|id| {
            !(1..=32).contains(&id.len()) || !id.bytes().all(|byte| byte.is_ascii_alphanumeric())
        }) {
            return Err("`slack` must be a channel's ID, such as C0123ABCD".into());
        }
        // The message leaves the value out, as it may be the URL itself.
        let named = self
            .webhook
            .iter()
            .try_for_each(|name| check_snake("", name));
        named.map_err(|_| {
            "`webhook` must be a name such as pager, with its URL in the workers' AIRLOCK_WEBHOOK_<NAME>".into()
        })
    }

    pub fn recipients(&self) -> impl Iterator<Item = Recipient> {
        self.slack
            .clone()
            .map(Recipient::Slack)
            .into_iter()
            .chain(self.webhook.clone().map(Recipient::Webhook))
    }
}
