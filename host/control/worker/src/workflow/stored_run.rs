//! A stored workflow's run: take its slot, read its newest version, run it, and note how it went.

use airlock_engine::Stop;
use airlock_protocol::labels::{CONCLUDES_BREACH, NOTIFIES};
use airlock_protocol::task::{
    AwaitPermit, Conclude, Conclusion, Poll, Resolve, Resolved, Slot, TakeSlot,
};
use airlock_protocol::{
    Cause, DefinitionStart, Retry, RunResult, Task, Ticket, TicketHolder, slot_of,
};
use airlock_types::{CallError, StoredWorkflowId};

use super::commands::Ending;
use super::context::Context;
use super::definition_run::{Ended, run_stages};
use crate::executions::{POLLING, awaiting_a_permit};

pub async fn run(
    context: &Context,
    workflow: StoredWorkflowId,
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
        .perform(Conclude {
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
    if let Some(notices) = concluded.value
        && context.state().patched(NOTIFIES)
    {
        for task in notices {
            let Task::Notify(notice) = task else { continue };
            context.perform(notice).await?.ok();
        }
    }
    ended.into_ending(context).await
}

/// Runs the stages. A breached limit ends them as a failure, so that the run is concluded like any other.
async fn run_within_limits(
    context: &Context,
    start: &DefinitionStart,
    workflow: &StoredWorkflowId,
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
    workflow: &StoredWorkflowId,
    cause: &Cause,
    ticket: &Ticket,
) -> Result<Result<Resolved, Ended>, Stop> {
    let slot = match context.perform(TakeSlot(ticket.clone())).await? {
        Ok(reply) => reply.value,
        Err(error) => return Ok(Err(Ended::Failed(error.to_string()))),
    };
    match slot {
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
                    AwaitPermit(ticket.clone()),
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
    let resolve = Resolve {
        workflow: workflow.to_owned(),
        cause: cause.clone(),
        run_id: context.run_id.clone(),
    };
    Ok(match context.perform(resolve).await? {
        Ok(reply) => Ok(reply.value),
        Err(error) => Err(Ended::Failed(error.to_string())),
    })
}

/// Starts a run if the graph has a sync that the workflow has not handled.
pub async fn poll(context: &Context, workflow: StoredWorkflowId) -> Result<Ending, Stop> {
    context.state().root = context.workflow_id.clone();
    let call = context.reserve();
    context
        .start_task(
            call,
            None,
            Poll {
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
