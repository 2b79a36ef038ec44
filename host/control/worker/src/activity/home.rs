//! What this process has made for runs, and has yet to destroy.

use std::time::Duration;

use airlock_engine::Capabilities;
use airlock_policy::{AuditEntry, Handle};
use airlock_runs::Temporal;
use anyhow::{Context, Result};
use parking_lot::Mutex;

const SWEEP_INTERVAL: Duration = Duration::from_secs(15);

pub struct Home {
    /// The task queue for activities that need something which this process holds.
    pub queue: String,
    unreleased: Mutex<Vec<Made>>,
}

#[derive(Clone)]
struct Made {
    workflow_id: String,
    run_id: String,
    handle: Handle,
}

impl Home {
    pub fn beside(task_queue: &str) -> Self {
        Self {
            queue: format!("{task_queue}@{}", uuid::Uuid::new_v4().simple()),
            unreleased: Mutex::default(),
        }
    }

    pub fn note(&self, call: &AuditEntry, handles: &[Handle]) {
        let owned = handles
            .iter()
            .filter(|handle| handle.released_by.is_some() && !handle.inheritable);
        self.unreleased.lock().extend(owned.map(|handle| Made {
            workflow_id: call.workflow_id.clone(),
            run_id: call.run_id.clone(),
            handle: handle.clone(),
        }));
    }

    pub async fn release(&self, handle: &Handle, capabilities: &Capabilities) -> Result<()> {
        let mut capabilities = capabilities.iter();
        let owner = capabilities
            .find(|capability| handle.released_by.as_deref() == Some(capability.name()));
        owner
            .with_context(|| format!("this worker cannot release a {}", handle.kind))?
            .release(handle)
            .await;
        self.unreleased.lock().retain(|made| made.handle != *handle);
        Ok(())
    }

    /// A run cannot release a thing if it was terminated, never got the handle, or could not reach this worker.
    pub async fn sweep<Never>(&self, temporal: &Temporal, capabilities: &Capabilities) -> Never {
        loop {
            tokio::time::sleep(SWEEP_INTERVAL).await;
            let unreleased = self.unreleased.lock().clone();
            for Made {
                workflow_id,
                run_id,
                handle,
            } in unreleased
            {
                if let Ok(true) = temporal.has_ended(&workflow_id, &run_id).await {
                    self.release(&handle, capabilities).await.ok();
                }
            }
        }
    }
}
