//! Children and continuations: they inherit the scope, and can only narrow it.

use airlock_engine::{CallId, Driver, Launch, Stop};
use airlock_policy::gate;
use airlock_protocol::task::AdmitLaunch;
use airlock_protocol::{Budget, PluginStart, Scope};
use airlock_types::CallError;

use super::driver::PluginDriver;
use super::held::Held;

/// A large launch counts as several, so that the budget also bounds what a plugin can store.
const BYTES_PER_LAUNCH: usize = 256 << 10;

impl PluginDriver {
    /// Gives the error, if no child is started.
    pub(super) async fn start_child(
        &self,
        id: CallId,
        launch: Launch,
    ) -> Result<Option<CallError>, Stop> {
        let start = match self
            .admit(id, "workflow.start_child", launch, |_| {
                gate::may_start_child(self.depth)
            })
            .await?
        {
            Ok(_) if self.refuses_new_calls() => return Ok(Some(CallError::Cancelled)),
            Ok(start) => PluginStart {
                depth: self.depth + 1,
                children: 0,
                ..start
            },
            Err(error) => return Ok(Some(error)),
        };
        let number = {
            let mut held = self.held.lock();
            held.children += 1;
            held.children
        };
        self.context
            .start_child(
                id,
                self.context.workflow_id.child(&format!("child:{number}")),
                start,
            )
            .await?;
        Ok(None)
    }

    /// Gives the error, if the run may not continue as new.
    pub(super) async fn prepare_continuation(
        &self,
        launch: Launch,
    ) -> Result<Option<CallError>, Stop> {
        let id = self.context.reserve();
        Ok(
            match self
                .admit(id, "workflow.continue_as_new", launch, |held| {
                    gate::may_continue(held.outstanding())
                })
                .await?
            {
                Ok(_) if self.cancel_requested() => Some(CallError::Cancelled),
                Ok(start) => {
                    self.held.lock().continuation = Some(start);
                    None
                }
                Err(error) => Some(error),
            },
        )
    }

    /// Passes both gates. The caller is checked, not the new run, so that a plugin that is over its
    /// budget starts no workflows at all.
    async fn admit(
        &self,
        id: CallId,
        action: &str,
        launch: Launch,
        precondition: impl FnOnce(&Held) -> Result<(), String>,
    ) -> Result<Result<PluginStart, CallError>, Stop> {
        let phase = launch
            .phase
            .clone()
            .unwrap_or_else(|| self.held.lock().phase.clone());
        let entry = self.audit_entry(id, action, &phase);
        let cost = 1 + (launch.bytes / BYTES_PER_LAUNCH) as u32;
        let gated = {
            let held = self.held.lock();
            precondition(&held).and_then(|()| self.inherit(&held, launch, phase))
        };
        let start = match gated {
            Ok(start) => start,
            Err(reason) => return self.deny(entry, reason).await.map(Err),
        };
        let budget = self.budget(
            "launches",
            self.scope.limits.launch_budget,
            "AIRLOCK_LAUNCH_BUDGET",
        );
        Ok(self
            .context
            .perform(AdmitLaunch {
                entry,
                budget: Budget { cost, ..budget },
            })
            .await?
            .map(|_| start))
    }

    fn inherit(&self, held: &Held, launch: Launch, phase: String) -> Result<PluginStart, String> {
        self.position(held)
            .may_enter(&phase, held.open_capability_calls())?;
        let repositories = match &launch.repositories {
            Some(names) => self.scope.repositories.narrow_to(names)?,
            None => self.scope.repositories.clone(),
        };
        let pass_on = |number: &u32| match held.handle(*number)? {
            handle if handle.inheritable => Ok(handle.clone()),
            handle => Err(format!("a {} belongs to the run that made it", handle.kind)),
        };
        if launch.handles.len() > held.handles.len() {
            return Err("the launch lists more handles than this run holds".into());
        }
        Ok(PluginStart {
            handles: launch
                .handles
                .iter()
                .map(pass_on)
                .collect::<Result<_, String>>()?,
            scope: Scope {
                repositories,
                ..self.scope.clone()
            },
            phase,
            parameters: launch.parameters,
            rows: launch.rows,
            state: Some([launch.state]),
            dropped: Vec::new(),
            depth: self.depth,
            children: held.children,
        })
    }
}
