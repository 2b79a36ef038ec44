//! A definition's workflow: stages in order, and a stage's activities in parallel.

use std::collections::HashMap;

use airlock_engine::{CallId, Stop};
use airlock_protocol::labels::SKIPPED_MEMO;
use airlock_protocol::task::{CallBuiltIn, MakePlan, Prepare};
use airlock_protocol::{
    AuditEntry, BuiltInCall, DefinitionStart, Place, Plan, PluginRequest, Resume, RunResult, Task,
};
use airlock_store::EventKind;
use airlock_types::rows::Selection;
use airlock_types::{Actor, CallError, Origin, RunStatus, WorkflowId};
use anyhow::Context as _;
use serde_json::Value;

use super::commands::Ending;
use super::context::Context;
use super::run::check_driver_version;
use crate::executions::BOOKKEEPING;

/// How the stages ended.
pub enum Ended {
    Completed(RunResult),
    Failed(String),
    Cancelled,
    Skipped(String),
}

impl Ended {
    pub async fn into_ending(self, context: &Context) -> Result<Ending, Stop> {
        match self {
            Self::Completed(result) => context.complete(&result).await,
            Self::Failed(error) => Ok(Ending::Failed(error)),
            Self::Cancelled => Ok(Ending::Cancelled),
            Self::Skipped(reason) => {
                let result = context
                    .pack(&RunResult {
                        problems: vec![reason],
                        ..RunResult::default()
                    })
                    .await?;
                Ok(Ending::Completed {
                    result,
                    mark: Some(SKIPPED_MEMO),
                })
            }
        }
    }
}

/// A definition that is not stored.
pub async fn run(context: &Context, start: DefinitionStart) -> Result<Ending, Stop> {
    context.state().root = context.workflow_id.clone();
    let mut ended = run_stages(
        context,
        &start,
        start
            .definition
            .name
            .as_deref()
            .unwrap_or(&context.workflow_id),
    )
    .await?;
    if let Ended::Completed(result) = &mut ended {
        let targets = start.definition.trigger_workflows.iter();
        result.dropped.extend(
            targets.map(|id| format!("{id:?} was not triggered, as this definition is not stored")),
        );
    }
    ended.into_ending(context).await
}

/// `name` is what the sinks call the workflow.
pub async fn run_stages(
    context: &Context,
    start: &DefinitionStart,
    name: &str,
) -> Result<Ended, Stop> {
    let DefinitionStart {
        user,
        definition,
        resume,
    } = start;
    let planning = MakePlan {
        definition: definition.clone(),
        user: user.clone(),
    };
    let plan = match context.perform(planning).await? {
        Ok(reply) => reply.value,
        Err(error) => return Ok(Ended::Failed(error.to_string())),
    };
    check_driver_version(plan.driver_version)?;
    let mut parent = Parent {
        context,
        plan,
        user,
        name,
        resume,
        outputs: HashMap::new(),
        problems: Vec::new(),
        failures: Vec::new(),
    };
    for stage in definition.stages() {
        if !context.state().cancel_requested {
            parent.run_stage(stage).await?;
        }
        if context.state().cancel_requested {
            return Ok(Ended::Cancelled);
        }
        if !parent.failures.is_empty() {
            return Ok(Ended::Failed(parent.failures.join("\n")));
        }
    }
    let Parent {
        mut outputs,
        problems,
        ..
    } = parent;
    let named = definition.stages().flatten().filter_map(|place| {
        let name = place.activity.output.as_str();
        Some((name.to_owned(), outputs.remove(name)?.0))
    });
    Ok(Ended::Completed(RunResult {
        output: Value::Object(named.collect()),
        problems,
        ..RunResult::default()
    }))
}

struct Parent<'a> {
    context: &'a Context,
    plan: Plan,
    user: &'a Actor,
    name: &'a str,
    resume: &'a Resume,
    outputs: HashMap<&'a str, (Value, Origin)>,
    problems: Vec<String>,
    failures: Vec<String>,
}

/// What an activity of the running stage waits for.
#[derive(Clone, Copy)]
enum Awaiting {
    BuiltIn,
    /// The rows and the scope of a plugin's run.
    Preparation,
    Plugin,
}

impl<'a> Parent<'a> {
    /// A failed activity lets its siblings finish.
    async fn run_stage(&mut self, stage: Vec<Place<'a>>) -> Result<(), Stop> {
        let mut running = Vec::new();
        for place in stage {
            if let Some(result) = self.resume.done.get(&place.activity.output) {
                self.finish(place, Ok(result.clone()));
                continue;
            }
            let call = self.context.reserve();
            running.push((call, place, self.start(call, place).await?));
            self.report(place, RunStatus::Running);
        }
        while !running.is_empty() {
            let calls: Vec<_> = running.iter().map(|(call, ..)| *call).collect();
            let (call, place, awaiting) = running.remove(self.context.wait_any(&calls).await?);
            let result = match awaiting {
                Awaiting::Plugin => self.context.child_result(call).await?,
                Awaiting::BuiltIn => self
                    .context
                    .answer_of::<CallBuiltIn>(call)
                    .await?
                    .map(RunResult::from),
                Awaiting::Preparation => match self.context.answer_of::<Prepare>(call).await? {
                    Ok(_) if self.context.state().cancel_requested => Err(CallError::Cancelled),
                    Ok(prepared) => {
                        let child = self.context.reserve();
                        self.context
                            .start_child(child, self.child_id(place), prepared.value)
                            .await?;
                        running.push((child, place, Awaiting::Plugin));
                        continue;
                    }
                    Err(error) => Err(error),
                },
            };
            self.finish(place, result);
        }
        Ok(())
    }

    async fn start(&self, call: CallId, place: Place<'_>) -> Result<Awaiting, Stop> {
        let Self { context, user, .. } = *self;
        let (kind, parameters) = (&place.activity.kind, place.activity.parameters.clone());
        let (input, root) = (self.input_of(place).cloned(), context.workflow_id.clone());
        let (task, execution, awaiting) = if let Some(pin) = self.plan.pins.get(kind).cloned() {
            let (parameters, input) = match self.resume.rows.get(&place.activity.output) {
                Some(rows) => (
                    Selection::of_whole_rows(parameters),
                    input.map(|(_, origin)| (rows.clone().into(), origin)),
                ),
                None => (parameters, input),
            };
            let request = PluginRequest {
                pin,
                user: user.to_owned(),
                workflow_id: self.child_id(place),
                root,
                parameters,
                input,
            };
            (
                Task::from(Prepare(request)),
                BOOKKEEPING,
                Awaiting::Preparation,
            )
        } else {
            let planned = self.plan.built_ins.get(kind).copied();
            let execution = planned
                .or_else(|| context.services.built_ins.execution_of(kind))
                .with_context(|| format!("this worker has no activity {kind}"))?;
            let entry = AuditEntry {
                run_id: context.run_id.clone(),
                call_number: call,
                workflow_id: root.clone(),
                root,
                user: user.to_owned(),
                plugin: None,
                digest: None,
                phase: None,
                action: kind.clone(),
                target: place.id(),
            };
            let (input, result_bytes) = (
                input.map(|(value, _)| [value]),
                self.plan.limits.result_bytes,
            );
            let call = BuiltInCall {
                workflow: self.name.to_owned(),
                parameters,
                input,
                result_bytes,
            };
            (
                Task::from(CallBuiltIn { entry, call }),
                execution,
                Awaiting::BuiltIn,
            )
        };
        context
            .start_task(call, Some(place.id()), task, execution)
            .await?;
        Ok(awaiting)
    }

    fn finish(&mut self, place: Place<'a>, result: Result<RunResult, CallError>) {
        let status = match result {
            Ok(result) => {
                let known = self.problems.len();
                self.problems
                    .extend(result.errors().map(|error| format!("{place}: {error}")));
                let origin = match self.input_of(place) {
                    _ if self.plan.pins.contains_key(&place.activity.kind) => Origin::Plugin,
                    Some((_, origin)) => *origin,
                    None => Origin::Operator,
                };
                self.outputs
                    .insert(&place.activity.output, (result.output, origin));
                if self.problems.len() == known {
                    RunStatus::Completed
                } else {
                    RunStatus::CompletedWithErrors
                }
            }
            Err(error) => {
                self.failures.push(format!("{place}: {error}"));
                if error == CallError::Cancelled {
                    RunStatus::Cancelled
                } else {
                    RunStatus::Failed
                }
            }
        };
        self.report(place, status);
    }

    fn input_of(&self, place: Place<'_>) -> Option<&(Value, Origin)> {
        self.outputs.get(place.activity.input.as_deref()?)
    }

    fn child_id(&self, place: Place<'_>) -> WorkflowId {
        self.context.workflow_id.child(&place.id())
    }

    fn report(&self, place: Place<'_>, status: RunStatus) {
        self.context.emit(EventKind::Activity {
            label: place.to_string(),
            status,
        });
    }
}
