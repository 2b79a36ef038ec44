//! What this process has made for runs, and has yet to destroy.

use std::time::Duration;

use airlock_engine::Capabilities;
use airlock_protocol::task::Release;
use airlock_protocol::{AuditEntry, Handle};
use airlock_runs::Temporal;
use airlock_types::{RunId, WorkflowId};
use anyhow::{Context, Result};
use parking_lot::Mutex;

use super::attempt::{Attempt, AttemptEnd, Attempted, Perform};

const SWEEP_INTERVAL: Duration = Duration::from_secs(15);

/// The things that only this process can reach, and the task queue that brings their calls to it.
pub struct Home {
    /// The task queue for activities that need something which this process holds.
    pub queue: String,
    unreleased: Mutex<Vec<Made>>,
}

/// A thing, and the run that it was made for.
#[derive(Clone)]
struct Made {
    workflow_id: WorkflowId,
    run_id: RunId,
    handle: Handle,
}

impl Home {
    /// Makes a home whose queue is named after the main one.
    pub fn beside(task_queue: &str) -> Self {
        let unique = uuid::Uuid::new_v4().simple();
        Self {
            queue: format!("{task_queue}@{unique}"),
            unreleased: Mutex::default(),
        }
    }

    /// Remembers those of a call's new handles whose things must not outlive its run.
    pub fn note(&self, call: &AuditEntry, handles: &[Handle]) {
        for handle in handles {
            if handle.released_by.is_some() && !handle.inheritable {
                self.unreleased.lock().push(Made {
                    workflow_id: call.workflow_id.clone(),
                    run_id: call.run_id.clone(),
                    handle: handle.clone(),
                });
            }
        }
    }

    /// Destroys the things of runs that have ended, for as long as the worker runs.
    ///
    /// A run cannot release a thing if it was terminated, never got the handle, or could not reach
    /// this worker.
    pub async fn sweep<Never>(&self, temporal: &Temporal, capabilities: &Capabilities) -> Never {
        loop {
            tokio::time::sleep(SWEEP_INTERVAL).await;
            let unreleased = self.unreleased.lock().clone();
            for made in unreleased {
                if let Ok(true) = temporal.has_ended(&made.workflow_id, &made.run_id).await {
                    self.release(&made.handle, capabilities).await.ok();
                }
            }
        }
    }

    async fn release(&self, handle: &Handle, capabilities: &Capabilities) -> Result<()> {
        let owner = handle
            .released_by
            .as_deref()
            .and_then(|name| capabilities.get(name));
        let owner =
            owner.with_context(|| format!("this worker cannot release a {}", handle.kind))?;
        owner.release(handle).await;
        self.unreleased.lock().retain(|made| made.handle != *handle);
        Ok(())
    }
}

impl Perform<Release> for Attempt<'_> {
    async fn perform(&self, Release(handle): Release) -> Attempted<Release> {
        self.home
            .release(&handle, &self.services.capabilities)
            .await?;
        Ok(AttemptEnd::with(()))
    }
}
