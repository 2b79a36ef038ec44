//! A definition that is stored, with what starts it.

use std::collections::BTreeSet;

use airlock_protocol::{Activity, Definition, Stage, null_as_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::library::{check_name, yes};
use crate::{OnFailure, Schedule, Watch};

const MAX_TRIGGERS_OR_WATCHES: usize = 100;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Workflow {
    pub name: String,
    #[serde(default = "yes")]
    pub enabled: bool,
    pub schedule: Option<Schedule>,
    #[serde(default, deserialize_with = "null_as_default")]
    pub watch_scans: Vec<Watch>,
    pub stages: Vec<Stage>,
    /// IDs or names of workflows to start after this one.
    #[serde(default, deserialize_with = "null_as_default")]
    pub trigger_workflows: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on_failure: Option<OnFailure>,
    /// Recorded with the version, not in it.
    #[serde(default, skip_serializing)]
    pub comment: Option<String>,
}

/// One version, as the store has it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StoredWorkflow {
    pub workflow: Workflow,
    /// The form that it was saved in, if that was the legacy one.
    pub legacy: Option<ScheduledQuery>,
}

impl StoredWorkflow {
    pub fn set_enabled(&mut self, enabled: bool) {
        self.workflow.enabled = enabled;
        self.legacy
            .iter_mut()
            .for_each(|legacy| legacy.enabled = enabled);
    }
}

impl Workflow {
    /// Applies the rules that need no knowledge of activity types or of other workflows.
    pub fn checked(mut self) -> Result<StoredWorkflow, String> {
        check_name(&self.name)?;
        if self.schedule.is_some() && !self.watch_scans.is_empty() {
            return Err("`schedule` and `watch_scans` exclude each other; keep one".into());
        }
        if self.watch_scans.len().max(self.trigger_workflows.len()) > MAX_TRIGGERS_OR_WATCHES {
            return Err(format!(
                "`watch_scans` and `trigger_workflows` take at most {MAX_TRIGGERS_OR_WATCHES} entries"
            ));
        }
        self.schedule
            .iter()
            .try_for_each(|schedule| schedule.timing().map(drop))
            .map_err(|reason| format!("`schedule`: {reason}"))?;
        self.watch_scans
            .iter()
            .try_for_each(|watch| watch.patterns().map(drop))
            .map_err(|reason| format!("`watch_scans`: {reason}"))?;
        self.on_failure
            .iter()
            .try_for_each(OnFailure::check)
            .map_err(|reason| format!("`on_failure`: {reason}"))?;
        let mut seen = BTreeSet::new();
        let trimmed = self
            .trigger_workflows
            .iter()
            .map(|target| target.trim().to_owned());
        self.trigger_workflows = trimmed
            .filter(|target| seen.insert(target.clone()))
            .collect();
        if seen.iter().any(|target| check_name(target).is_err()) {
            return Err(
                "`trigger_workflows` has an entry that is blank or cannot be a name".into(),
            );
        }
        self.definition().check_shape()?;
        Ok(StoredWorkflow {
            workflow: self,
            legacy: None,
        })
    }

    pub fn definition(&self) -> Definition {
        Definition::new(
            self.name.clone(),
            self.stages.clone(),
            self.trigger_workflows.clone(),
        )
    }
}

/// Seizu's older form: one query, and then one stage for each action.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ScheduledQuery {
    name: String,
    pub cypher: String,
    #[serde(default)]
    params: Vec<Map<String, Value>>,
    /// Minutes.
    frequency: Option<u32>,
    schedule: Option<Schedule>,
    #[serde(default)]
    watch_scans: Vec<Watch>,
    #[serde(default = "yes")]
    enabled: bool,
    #[serde(default)]
    actions: Vec<Action>,
    #[serde(default, skip_serializing)]
    comment: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Action {
    action_type: String,
    #[serde(default)]
    action_config: Map<String, Value>,
}

impl ScheduledQuery {
    /// The only actions that this form can hold.
    pub const SINKS: [&str; 4] = ["log", "slack", "sqs", "statsd"];

    pub fn checked(self) -> Result<StoredWorkflow, String> {
        let Self {
            name,
            cypher,
            params,
            frequency,
            mut schedule,
            watch_scans,
            enabled,
            actions,
            comment,
        } = self.clone();
        if let Some(minutes) = frequency {
            if schedule.is_some() || !watch_scans.is_empty() {
                return Err("`frequency` excludes `schedule` and `watch_scans`; keep one".into());
            }
            let interval =
                serde_json::from_value(json!({ "type": "interval", "interval_minutes": minutes }));
            schedule = Some(interval.map_err(|_| "`frequency` must be from 1 to 43200")?);
        }
        let parameters = Map::from_iter([
            ("cypher".into(), cypher.into()),
            ("parameters".into(), json!(params)),
        ]);
        let mut activities = vec![Activity {
            kind: "query".into(),
            output: "query".into(),
            input: None,
            parameters,
        }];
        for (
            number,
            Action {
                action_type,
                action_config,
            },
        ) in (1..).zip(actions)
        {
            if !Self::SINKS.contains(&action_type.as_str()) {
                return Err(format!(
                    "`actions` can hold only {}; write a workflow for anything else",
                    Self::SINKS.join(", ")
                ));
            }
            activities.push(Activity {
                kind: action_type,
                output: format!("action_{number}"),
                input: Some("query".into()),
                parameters: action_config,
            });
        }
        let stages = activities
            .into_iter()
            .map(|activity| Stage {
                activities: vec![activity],
            })
            .collect();
        let workflow = Workflow {
            name,
            enabled,
            schedule,
            watch_scans,
            stages,
            trigger_workflows: Vec::new(),
            on_failure: None,
            comment,
        };
        Ok(StoredWorkflow {
            legacy: Some(self),
            ..workflow.checked()?
        })
    }
}
