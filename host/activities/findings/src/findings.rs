//! `findings`: the ledger's findings whose turn it is, as rows.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use airlock_definition::{BuiltIn, InputUse, Produced, Schema};
use airlock_ledger::{Filter, Ledger, Wanted};
use airlock_protocol::BuiltInCall;
use airlock_types::packages::Severity;
use airlock_types::{Execution, Permission, Setback};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::batch::{Caps, Portion};

/// The built-in that gives the most urgent findings.
pub struct Findings {
    pub ledger: Arc<Ledger>,
    pub max_rows: usize,
}

#[derive(Deserialize, JsonSchema)]
struct Parameters {
    /// Repositories, their URLs or globs of them
    #[serde(default)]
    repos: Vec<String>,
    /// The team that owns the repositories
    #[serde(default)]
    team: String,
    /// Leaves out the findings below this, and those that nobody has rated
    min_severity: Option<Severity>,
    /// A source that has reported them, such as `scan`
    #[serde(default)]
    source: String,
    /// In place of all that need work and are not held
    #[serde(default)]
    states: Vec<airlock_findings::State>,
    #[serde(flatten)]
    portion: Portion,
}

impl Parameters {
    fn filter(&self) -> Filter {
        let is_wanted = |severity: &Severity| Some(*severity) >= self.min_severity;
        let severities = Severity::WORST_FIRST.into_iter().filter(is_wanted);
        Filter {
            repo: self.repos.join(","),
            team: self.team.clone(),
            source: self.source.clone(),
            severity: severities.map(|severity| format!("{severity},")).collect(),
            state: self
                .states
                .iter()
                .map(|state| format!("{state},"))
                .collect(),
            ..Filter::default()
        }
    }
}

#[async_trait]
impl BuiltIn for Findings {
    fn name(&self) -> &'static str {
        "findings"
    }

    fn description(&self) -> &'static str {
        "Gives the ledger's findings that need work, the most urgent first"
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

    fn execution(&self) -> Execution {
        Execution {
            quick: false,
            attempts: 5,
            timeout: Duration::from_secs(300),
        }
    }

    fn yields_to_plugin(&self) -> bool {
        true
    }

    async fn run(&self, mut call: BuiltInCall) -> Result<Produced, Setback> {
        let parameters: Parameters = call.take_parameters()?;
        let wanted = Wanted {
            filter: parameters.filter(),
            ..Wanted::default()
        };
        let caps = Caps {
            rows: self.max_rows,
            bytes: call.result_bytes,
        };
        Ok(parameters.portion.take(&self.ledger, wanted, caps).await?)
    }
}
