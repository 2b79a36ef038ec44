//! `findings_digest`: the figures of the findings' page, for Slack or a webhook.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use airlock_definition::{BuiltIn, InputUse, Message, Notifier, OnFailure, Produced, Schema};
use airlock_findings::State;
use airlock_ledger::{Entry, Filter, Ledger, Overview};
use airlock_protocol::BuiltInCall;
use airlock_types::packages::Severity;
use airlock_types::{CallError, Execution, Permission, Setback};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use url::form_urlencoded;

/// How many of the most urgent findings it names.
const NAMED: u32 = 5;

/// The built-in that sums the ledger up for people.
pub struct Digest {
    pub ledger: Arc<Ledger>,
    pub notifier: Arc<dyn Notifier>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Parameters {
    /// The ID of a Slack channel, such as C0123ABCD
    slack: Option<String>,
    /// The name of a webhook, whose URL is the workers' AIRLOCK_WEBHOOK_<NAME>
    webhook: Option<String>,
    /// Only the repositories of this team
    team: String,
}

impl Parameters {
    fn audience(&self) -> OnFailure {
        OnFailure {
            slack: self.slack.clone(),
            webhook: self.webhook.clone(),
        }
    }
}

#[async_trait]
impl BuiltIn for Digest {
    fn name(&self) -> &'static str {
        "findings_digest"
    }

    fn description(&self) -> &'static str {
        "Tells a Slack channel or a webhook what is open, overdue and fixed"
    }

    fn schema(&self) -> &Schema {
        static SCHEMA: LazyLock<Schema> = LazyLock::new(Schema::of::<Parameters>);
        &SCHEMA
    }

    fn input(&self) -> InputUse {
        InputUse::None
    }

    fn permission(&self) -> Option<Permission> {
        Some(Permission::FindingsRead)
    }

    /// It has one attempt, or people would get it twice.
    fn execution(&self) -> Execution {
        Execution {
            quick: false,
            attempts: 1,
            timeout: Duration::from_secs(300),
        }
    }

    fn yields_to_plugin(&self) -> bool {
        true
    }

    fn check(&self, parameters: &Map<String, Value>) -> Result<(), String> {
        self.schema().check_parameters(parameters)?;
        let parameters = Parameters::deserialize(parameters).map_err(|error| error.to_string())?;
        parameters.audience().check()
    }

    async fn run(&self, mut call: BuiltInCall) -> Result<Produced, Setback> {
        let parameters: Parameters = call.take_parameters()?;
        let filter = Filter {
            team: parameters.team.clone(),
            ..Filter::default()
        };
        let overview = self
            .ledger
            .overview(&filter)
            .await
            .map_err(CallError::from)?;
        let page = self
            .ledger
            .list(&filter, 0, NAMED)
            .await
            .map_err(CallError::from)?;
        let team: String = form_urlencoded::byte_serialize(filter.team.as_bytes()).collect();
        let message = Message {
            text: describe(&filter.team, &overview, &page.findings),
            page: format!("/findings?team={team}"),
            fields: json!({ "overview": overview, "most_urgent": page.findings }),
        };

        let mut dropped = Vec::new();
        for recipient in parameters.audience().recipients() {
            if let Err(error) = self.notifier.post(&recipient, &message).await {
                dropped.push(format!("{recipient:?} was not told: {error}"));
            }
        }
        let mut output = message.fields;
        output["text"] = message.text.into();
        Ok(Produced { output, dropped })
    }
}

fn describe(team: &str, overview: &Overview, most_urgent: &[Entry]) -> String {
    let all = &overview.all;
    let whose = if team.is_empty() {
        String::new()
    } else {
        format!(" of {team}")
    };
    let mut lines = vec![format!(
        "Findings{whose}: {} open, {} overdue.",
        all.open, all.overdue
    )];
    let by_severity =
        Severity::WORST_FIRST.map(|one| (one.as_str(), overview.by_severity[&one].open));
    lines.extend(counted("By severity", by_severity));
    let states = State::ALL
        .into_iter()
        .filter(|state| *state != State::Fixed);
    lines.extend(counted(
        "By state",
        states.map(|state| (state.words(), all.by_state[&state])),
    ));
    let ages = ["up to 7 days", "up to 30 days", "up to 90 days", "older"];
    lines.extend(counted("By age", ages.into_iter().zip(all.by_age)));
    if let [.., last, this] = &overview.weeks[..] {
        lines.push(format!(
            "Last week {} were opened and {} fixed; this week so far {} and {}.",
            last.opened, last.fixed, this.opened, this.fixed
        ));
    }
    if let (Some(days), Some(dollars)) = (all.mean_days_to_fix, all.spend_per_fix_usd) {
        lines.push(format!(
            "Over twelve weeks, a fix took {days:.1} days and cost ${dollars:.2}."
        ));
    }
    for entry in most_urgent {
        let Entry {
            severity,
            advisory_id,
            package,
            repo,
            ..
        } = entry;
        lines.push(format!(
            "• {advisory_id} ({severity}) in {package} of {repo}: {}",
            entry.state.words()
        ));
    }
    lines.join("\n")
}

/// Writes a line of the counts that are not 0, if there are any.
fn counted<'a>(label: &str, counts: impl IntoIterator<Item = (&'a str, i64)>) -> Option<String> {
    let counts = counts.into_iter().filter(|(_, count)| *count > 0);
    let parts: Vec<String> = counts
        .map(|(what, count)| format!("{count} {what}"))
        .collect();
    (!parts.is_empty()).then(|| format!("{label}: {}.", parts.join(", ")))
}
