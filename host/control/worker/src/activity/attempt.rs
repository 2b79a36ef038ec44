//! One attempt at one task.

use std::time::Duration;

use airlock_engine::Reply;
use airlock_runs::payloads::{Packed, unpack};
use airlock_runs::{Runs, Temporal};
use airlock_types::{CallError, Refusal};
use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::Value;
use temporalio_common::protos::temporal::api::common::v1::Payload;
use tokio_util::sync::CancellationToken;

use super::Home;
use crate::Services;
use crate::task::{Answer, Assignment, Task};

/// After this long a local try gives way to an activity that can heartbeat and be cancelled.
pub const LOCAL_PATIENCE: Duration = Duration::from_secs(1);

pub struct Attempt<'a> {
    pub services: &'a Services,
    pub temporal: &'a Temporal,
    pub home: &'a Home,
    pub task_token: &'a [u8],
    /// It runs inside the workflow task, and so must be brief.
    pub is_local: bool,
    pub is_retry: bool,
    pub cancelled: &'a CancellationToken,
}

/// How an attempt ends, short of a fault of the host.
pub enum Done<T = Answer> {
    Answered(T),
    /// Someone else will complete the activity.
    Waiting,
    TryAgain(String),
    Stopped,
}

impl Done {
    pub fn with(value: impl Into<Value>) -> Self {
        Self::Answered(Ok(Reply::from(value.into())))
    }

    pub fn too_slow() -> Self {
        Self::TryAgain("too slow for a local try; it moves to the task queue".into())
    }
}

impl Attempt<'_> {
    pub async fn run(&self, input: Option<&Payload>) -> Result<Done<Payload>> {
        match self.perform(input).await {
            Err(fault) if crate::is_lost(&fault, &self.services.store).await => {
                let answer: Answer = Err(CallError::Failed(fault.root_cause().to_string()));
                Ok(Done::Answered(Packed::new(&answer, "")?.payload))
            }
            done => done,
        }
    }

    pub fn runs(&self) -> Runs {
        Runs::new(self.temporal.clone(), self.services.store.clone())
    }

    async fn perform(&self, input: Option<&Payload>) -> Result<Done<Payload>> {
        let Services {
            capabilities,
            planner,
            rights,
            store,
            ..
        } = self.services;
        let assignment = unpack(input.context("the activity has no input")?, store).await;
        let Assignment { root, task } =
            assignment.context("cannot read the activity's input as Airlock's")?;
        let done = match task {
            Task::Call {
                entry,
                budget,
                call,
            } => self.call_capability(&entry, &budget, &call).await?,
            Task::BuiltIn { entry, call } => self.call_built_in(&entry, call).await?,
            Task::Admit { entry, budget } => self.admit_launch(&entry, &budget).await?,
            Task::Release(handle) => {
                self.home.release(&handle, capabilities).await?;
                Done::with(Value::Null)
            }
            Task::Record(verdicts) => {
                for (entry, verdict) in &verdicts {
                    store.record(entry, verdict).await?;
                }
                Done::with(Value::Null)
            }
            Task::JoinQueue(ticket) => self.join_queue(&ticket).await?,
            Task::AwaitPermit(ticket) => self.await_permit(&ticket).await?,
            Task::LeaveQueues(tickets) => self.leave_queues(&tickets).await?,
            Task::TakeSlot(ticket) => self.take_slot(&ticket).await?,
            Task::Resolve {
                workflow,
                cause,
                run_id,
            } => {
                self.briefly(self.resolve(&workflow, &cause, &run_id))
                    .await?
            }
            Task::Conclude {
                workflow,
                cause,
                ticket,
                conclusion,
            } => self.conclude(&workflow, &cause, ticket, conclusion).await?,
            Task::Poll { workflow, poll_id } => {
                self.briefly(self.poll(&workflow, &poll_id)).await?
            }
            Task::Notify {
                entry,
                recipient,
                notice,
            } => self.notify(&entry, &recipient, &notice).await?,
            Task::Plan { definition, user } => answer(planner.plan(&definition, &user).await)?,
            Task::Prepare(request) => {
                let plugin = Some((request.pin.plugin.as_str(), &request.pin.digest));
                match rights.check_standing(&request.user, &[], plugin).await {
                    Ok(()) => answer(planner.prepare(request).await)?,
                    refused => answer(refused)?,
                }
            }
        };
        Ok(match done {
            Done::Answered(answer) => {
                Done::Answered(self.save(&Packed::new(&answer, &root)?).await?)
            }
            Done::Waiting => Done::Waiting,
            Done::TryAgain(reason) => Done::TryAgain(reason),
            Done::Stopped => Done::Stopped,
        })
    }

    /// For steps that may ask the graph, which can be slow.
    async fn briefly(&self, step: impl Future<Output = Result<Done>>) -> Result<Done> {
        if !self.is_local {
            return step.await;
        }
        tokio::time::timeout(LOCAL_PATIENCE, step)
            .await
            .unwrap_or_else(|_| Ok(Done::too_slow()))
    }

    /// The effect has happened and may not be repeatable, so its result waits for the store.
    async fn save(&self, packed: &Packed) -> Result<Payload> {
        loop {
            match packed.save(&self.services.store).await {
                Err(fault) if !self.is_local && !self.cancelled.is_cancelled() => {
                    tracing::warn!("a result waits for the store: {fault:#}");
                    tokio::time::sleep(Duration::from_secs(2)).await;
                }
                saved => return saved,
            }
        }
    }
}

fn answer(result: Result<impl Serialize, Refusal>) -> Result<Done> {
    Ok(match result {
        Ok(value) => Done::with(serde_json::to_value(value)?),
        Err(Refusal::Fault(fault)) => return Err(fault),
        Err(Refusal::Denied(reason)) => Done::Answered(Err(CallError::Denied(reason))),
        Err(refusal) => Done::Answered(Err(CallError::Invalid(refusal.to_string()))),
    })
}
