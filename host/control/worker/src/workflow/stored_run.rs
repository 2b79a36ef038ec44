//! A stored workflow's run: take its slot, read its newest version, run it, and note how it went.

use std::time::Duration;

use airlock_engine::Stop;
use airlock_runs::protocol::{Cause, DefinitionStart, Retry, RunResult, slot_of};
use airlock_store::{Ticket, TicketHolder};
use airlock_types::{CallError, Execution};
use serde_json::Value;

use super::commands::Ending;
use super::context::Context;
use super::definition_run::{Ended, read, run_stages};
use crate::task::{Conclusion, Resolved, Slot, Task, awaiting_a_permit};

const NOTIFIES: &str = "airlock-notifies";
const CONCLUDES_BREACH: &str = "airlock-concludes-breach";
/// A query, which is tried again at the next poll anyway.
const POLLING: Execution = Execution {
    quick: true,
    attempts: 1,
    timeout: Duration::from_secs(300),
};

pub async fn run(
    context: &Context,
    workflow: String,
    cause: Cause,
    retry: Option<Box<Retry>>,
) -> Result<Ending, Stop> {
    context.state().root = context.workflow_id.clone();
    let holder = TicketHolder {
        workflow_id: context.workflow_id.clone(),
        run_id: context.run_id.clone(),
        call_number: 0,
    };
    let ticket = Ticket {
        semaphore: slot_of(&workflow),
        permits: 1,
        holder,
    };
    let (mut ended, triggers) = match take_turn(context, &workflow, &cause, &ticket).await? {
        Ok(Resolved::Run { actor, definition }) => {
            let start = match retry {
                Some(retry) => retry.under(actor, &definition),
                None => DefinitionStart {
                    user: actor,
                    definition: *definition,
                    resume: Default::default(),
                },
            };
            (
                run_within_limits(context, &start, &workflow).await?,
                start.definition.trigger_workflows,
            )
        }
        Ok(Resolved::Skip(reason)) => (Ended::Skipped(reason), Vec::new()),
        Err(ended) => (ended, Vec::new()),
    };

    let conclusion = match &ended {
        Ended::Completed(result) => Conclusion::Completed {
            errors: result.errors().cloned().collect(),
            triggers,
        },
        Ended::Failed(error) => Conclusion::Failed(error.clone()),
        Ended::Cancelled | Ended::Skipped(_) => Conclusion::Nothing,
    };
    let concluded = context
        .perform(Task::Conclude {
            workflow,
            cause,
            ticket,
            conclusion,
        })
        .await?
        .unwrap_or_default();
    if let Ended::Completed(result) = &mut ended {
        result.dropped.extend(concluded.dropped);
    }
    if !concluded.value.is_null() && context.state().patched(NOTIFIES) {
        for notice in read::<Vec<Task>>(concluded.value)? {
            context.perform(notice).await?.ok();
        }
    }
    ended.into_ending(context).await
}

/// Runs the stages. A breached limit ends them as a failure, so that the run is concluded like any other.
async fn run_within_limits(
    context: &Context,
    start: &DefinitionStart,
    workflow: &str,
) -> Result<Ended, Stop> {
    let ended = run_stages(context, start, workflow)
        .await
        .and_then(|ended| {
            if let Ended::Completed(result) = &ended {
                context.check_size(result)?;
            }
            Ok(ended)
        });
    match ended {
        Err(Stop::Breach(cause)) if context.state().patched(CONCLUDES_BREACH) => {
            context.stop_all().await?;
            Ok(Ended::Failed(cause))
        }
        ended => ended,
    }
}

/// Gives the run's end instead, if it gets no turn.
async fn take_turn(
    context: &Context,
    workflow: &str,
    cause: &Cause,
    ticket: &Ticket,
) -> Result<Result<Resolved, Ended>, Stop> {
    let slot = context
        .perform(Task::TakeSlot(ticket.clone()))
        .await?
        .map_or(Value::Null, |reply| reply.value);
    match read(slot)? {
        Slot::Full => {
            return Ok(Err(Ended::Skipped(
                "one run is running and another is already waiting".into(),
            )));
        }
        Slot::Waiting if !context.state().cancel_requested => {
            let call = context.reserve();
            context
                .start_task(
                    call,
                    None,
                    Task::AwaitPermit(ticket.clone()),
                    awaiting_a_permit(0),
                )
                .await?;
            context.answer(call).await?.ok();
        }
        Slot::Waiting | Slot::Running => {}
    }
    if context.state().cancel_requested {
        return Ok(Err(Ended::Cancelled));
    }
    let resolve = Task::Resolve {
        workflow: workflow.to_owned(),
        cause: cause.clone(),
        run_id: context.run_id.clone(),
    };
    Ok(match context.perform(resolve).await? {
        Ok(reply) => Ok(read(reply.value)?),
        Err(error) => Err(Ended::Failed(error.to_string())),
    })
}

/// Starts a run if the graph has a sync that the workflow has not handled.
pub async fn poll(context: &Context, workflow: String) -> Result<Ending, Stop> {
    context.state().root = context.workflow_id.clone();
    let call = context.reserve();
    context
        .start_task(
            call,
            None,
            Task::Poll {
                workflow,
                poll_id: context.workflow_id.clone(),
            },
            POLLING,
        )
        .await?;
    match context.answer(call).await? {
        Ok(reply) => {
            context
                .complete(&RunResult {
                    output: reply.value,
                    ..RunResult::default()
                })
                .await
        }
        Err(CallError::Cancelled) => Ok(Ending::Cancelled),
        Err(error) => Ok(Ending::Failed(error.to_string())),
    }
}
