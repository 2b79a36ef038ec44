//! Runs a plugin natively, with scripted capabilities and virtual time. Phases, grants, settings
//! and rows are decided by the same code as in the host. Fuel, memory and sizes are not limited.

mod fixture;
pub(crate) mod host;
mod world;

use std::collections::BTreeMap;
use std::time::Duration;

use airlock_policy::{Manifest, PublicSetting, RowInput};
use airlock_types::rows::{Selected, Selection};
use airlock_types::{Origin, Repositories};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::workflow::Level;
use crate::{Error, Plugin, Result, raw};
use world::{Observed, Run, Script, World};

/// The host's default cap on the rows of an input and of a query.
const MAX_ROWS: usize = 200;

/// One run of a plugin, with all its children and continuations.
///
/// ```
/// use airlock_sdk::query::{self, Query};
/// use airlock_sdk::testing::{Harness, Status};
/// use airlock_sdk::{Input, NoParameters, Phase, Result, Row, json, plugin};
///
/// plugin! { run: count, phases: [Phase::new("read").grant(query::READ)] }
///
/// fn count(_: Input<NoParameters>) -> Result<usize> {
///     Ok(Query::<Row>::new("MATCH (n) RETURN n").run()?.rows.len())
/// }
///
/// fn main() {
///     let report = Harness::new(plugin).on_query(|_, _| Ok(vec![json!({ "n": {} })])).run();
///     assert_eq!((report.status, report.output), (Status::Completed, json!(1)));
/// }
/// ```
#[must_use]
pub struct Harness {
    plugin: fn() -> Plugin,
    parameters: Value,
    rows: Value,
    settings: BTreeMap<String, String>,
    script: Script,
    launch: Option<fixture::Launch>,
}

/// How a run ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Status {
    Completed,
    CompletedWithErrors,
    Failed,
    Cancelled,
}

/// What a run did. The lists cover its children and continuations too.
#[derive(Debug)]
#[non_exhaustive]
pub struct Report {
    /// As Airlock would show it.
    pub status: Status,
    /// Null unless the run completed.
    pub output: Value,
    /// Why it failed.
    pub error: Option<Error>,
    /// What it reported, and which rows were left out.
    pub problems: Vec<String>,
    /// In virtual time.
    pub elapsed: Duration,
    /// Each phase that a run started in or entered.
    pub phases: Vec<String>,
    /// The reason for each call that was denied.
    pub denials: Vec<String>,
    /// The rows that it has asked a retry to repeat.
    pub retry_rows: Vec<usize>,
    /// Its log lines.
    pub logs: Vec<(Level, String)>,
    /// Each report of progress: done, total and message.
    pub progress: Vec<(u64, Option<u64>, String)>,
}

impl Harness {
    /// Takes the function that [`plugin!`](crate::plugin) defines.
    pub fn new(plugin: fn() -> Plugin) -> Self {
        let settings = public_settings()
            .into_iter()
            .map(|setting| (setting.name, setting.default.to_string()))
            .collect();
        Self {
            plugin,
            parameters: serde_json::json!({}),
            rows: Value::Null,
            settings,
            script: Script::default(),
            launch: None,
        }
    }

    /// An object, as in a definition.
    pub fn parameters(self, parameters: Value) -> Self {
        Self { parameters, ..self }
    }

    /// A list of rows, flat or wrapped in `details`.
    pub fn rows(self, rows: Value) -> Self {
        Self { rows, ..self }
    }

    /// The plugin sees it only if its manifest lists it.
    pub fn setting(mut self, name: &str, value: &str) -> Self {
        self.settings.insert(name.to_owned(), value.to_owned());
        self
    }

    /// Answers each query, given its text and parameters. Without this, queries are unavailable.
    pub fn on_query(
        mut self,
        answer: impl FnMut(&str, &Value) -> Result<Vec<Value>> + Send + 'static,
    ) -> Self {
        self.script.on_query = Some(Box::new(answer));
        self
    }

    /// How much virtual time each query takes. None, by default.
    pub fn query_takes(mut self, duration: Duration) -> Self {
        self.script.query_takes = duration;
        self
    }

    /// Answers each call of an action, such as `chat.session`. The request and the answer have the
    /// action's own types, or are JSON. Without this, the action is unavailable.
    pub fn on<Request: DeserializeOwned, Answer: Serialize>(
        mut self,
        action: &str,
        mut answer: impl FnMut(Request) -> Result<Answer> + Send + 'static,
    ) -> Self {
        let as_json = move |request| {
            Ok(serde_json::to_value(answer(serde_json::from_value(
                request,
            )?)?)?)
        };
        self.script
            .on_call
            .insert(action.to_owned(), Box::new(as_json));
        self
    }

    /// How much virtual time each call of an action takes. None, by default.
    pub fn takes(mut self, action: &str, duration: Duration) -> Self {
        self.script.call_takes.insert(action.to_owned(), duration);
        self
    }

    /// Cancels the run at this point in virtual time.
    pub fn cancel_after(mut self, delay: Duration) -> Self {
        self.script.cancel_at = Some(delay);
        self
    }

    /// Runs the plugin to its end.
    ///
    /// # Panics
    /// If the manifest is malformed, or if every run waits for another.
    pub fn run(self) -> Report {
        let manifest = manifest_of(&(self.plugin)());
        if let Err(reason) = manifest.check_form(&public_settings()) {
            panic!("Airlock would refuse this plugin: {reason}");
        }
        let Value::Object(mut parameters) = self.parameters else {
            panic!("parameters must be a JSON object")
        };
        let selection = Selection::take_from(
            &mut parameters,
            MAX_ROWS,
            "TEMPORAL_WORKFLOW_MAX_RESULT_ROWS",
        );
        let Selected { rows, dropped } = selection
            .unwrap_or_else(|reason| panic!("{reason}"))
            .apply(self.rows, |_| Ok(()));
        let (first, state) = match self.launch {
            Some(launch) => (
                Run::new(launch.phase, launch.repositories, 0),
                launch.state.map(|state| state.to_string()),
            ),
            None => (
                Run::new(
                    manifest.first_phase().to_owned(),
                    Repositories::from_rows(&rows, Origin::Operator, &[]),
                    0,
                ),
                None,
            ),
        };
        let settings = self
            .settings
            .into_iter()
            .filter(|(name, _)| manifest.settings.contains(name))
            .collect();
        let (parameters, rows) = (
            Value::Object(parameters).to_string(),
            rows.iter().map(Value::to_string).collect(),
        );

        let mut world = World::new(self.plugin, manifest, settings, self.script);
        world.observed.dropped = dropped;
        let (ending, elapsed, observed) = host::run_to_end(
            world,
            first,
            raw::Input {
                parameters,
                rows,
                state,
                ..raw::Input::default()
            },
        );
        let Observed {
            dropped,
            retry_rows,
            phases,
            denials,
            logs,
            progress,
        } = observed;
        let (mut output, mut problems, mut error) = (Value::Null, Vec::new(), None);
        let status = match ending {
            Ok(outcome) => {
                output = serde_json::from_str(&outcome.output).expect("the SDK wrote this JSON");
                problems = [outcome.problems, dropped].concat();
                if problems.is_empty() {
                    Status::Completed
                } else {
                    Status::CompletedWithErrors
                }
            }
            Err(Error::Cancelled) => Status::Cancelled,
            Err(failure) => {
                error = Some(failure);
                Status::Failed
            }
        };
        Report {
            status,
            output,
            error,
            problems,
            elapsed,
            phases,
            denials,
            retry_rows,
            logs,
            progress,
        }
    }
}

fn public_settings() -> Vec<PublicSetting> {
    serde_json::from_str(include_str!("../../public-settings.json"))
        .expect("the SDK ships this table")
}

fn manifest_of(plugin: &Plugin) -> Manifest {
    let schemas = (plugin.schemas)();
    let owned = |names: &[&str]| names.iter().map(ToString::to_string).collect();
    let grant = |grant: &crate::Grant| airlock_policy::Grant {
        capability: grant.capability.into(),
        action: grant.action.into(),
        targets: grant.targets.clone(),
    };
    let phase = |phase: &crate::Phase| airlock_policy::Phase {
        name: phase.name.into(),
        grants: phase.grants.iter().map(grant).collect(),
        next: owned(&phase.next),
    };
    Manifest {
        name: plugin.name.into(),
        version: plugin.version.into(),
        description: plugin.description.into(),
        parameters_schema: schemas.parameters,
        rows: schemas.row.map(|schema| RowInput {
            schema,
            required: plugin.rows_required,
        }),
        output_schema: schemas.output,
        settings: owned(&plugin.settings),
        phases: plugin.phases.iter().map(phase).collect(),
    }
}
