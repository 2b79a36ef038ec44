//! `airlock:handover`: the agent's terms, and the work that it is to start from.

use airlock_engine::types::{Call, Error};
use airlock_engine::{CallRequest, Caller, Guest};
use airlock_git::{PATCH_HANDLE, StoredPatch};
use airlock_machines::{Input, Job, Machine};
use airlock_types::CallError;
use wasmtime::component::{HasSelf, Linker};

use crate::Sandboxes;
use crate::actions::{APPLY, TERMS};
use crate::agent::left_of;
use crate::places::CHECKOUT_HANDLE;
use airlock::handover::handover as wit;

wasmtime::component::bindgen!({
    path: "../../../wit",
    interfaces: "import airlock:handover/handover@1.0.0;",
    imports: { default: async | trappable },
    with: { "airlock:types/types": airlock_engine::types },
    additional_derives: [serde::Serialize, serde::Deserialize],
});

const COMMIT_PATCH: &str = r#"git apply --cached --whitespace=nowarn &&
git commit -q --no-verify -m "Upgrade dependencies" && git reset -q --hard"#;

pub(crate) fn link(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    wit::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)
}

impl wit::Host for Guest {
    async fn start_terms(&mut self, total_budget_usd: Option<f64>) -> wasmtime::Result<Call> {
        let request = CallRequest::new(&TERMS, "", &total_budget_usd);
        self.start(request).await
    }

    async fn finish_terms(&mut self, call: Call) -> wasmtime::Result<Result<wit::Terms, Error>> {
        self.finish_as(call, &TERMS).await
    }

    async fn start_apply(&mut self, application: wit::Application) -> wasmtime::Result<Call> {
        let request = CallRequest::new(&APPLY, "", &())
            .using(application.checkout, CHECKOUT_HANDLE)
            .using(application.patch, PATCH_HANDLE);
        self.start(request).await
    }

    async fn finish_apply(&mut self, call: Call) -> wasmtime::Result<Result<(), Error>> {
        self.finish_as(call, &APPLY).await
    }
}

impl Sandboxes {
    pub(crate) async fn terms(
        &self,
        plugins_total: Option<f64>,
        caller: &Caller<'_>,
    ) -> Result<wit::Terms, CallError> {
        let spend = self
            .store
            .spend_of(&caller.entry.root)
            .await
            .map_err(CallError::store)?;
        let spent: f64 = spend.iter().map(|agent| agent.dollars).sum();
        let of_run = self
            .total_budget(plugins_total)
            .map(|total| left_of(total, spent));
        let of_month = self.left_this_month().await?;
        Ok(wit::Terms {
            obstacle: self.describe_agent().err(),
            session_budget_usd: self.agent.budget_usd,
            left_usd: of_run.into_iter().chain(of_month).reduce(f64::min),
        })
    }

    /// Commits the call's patch. A receipt says who made a patch by the calls of one run, so
    /// another run's is refused.
    pub(crate) async fn apply(
        &self,
        machine: &dyn Machine,
        call: &airlock_protocol::Call,
        caller: &Caller<'_>,
    ) -> Result<(), CallError> {
        let [checkout, patch] = &call.handles[..] else {
            return Err(CallError::Invalid(
                "the call needs a checkout and a patch".into(),
            ));
        };
        let stored: StoredPatch = patch.read()?;
        let is_own = stored
            .origin
            .is_some_and(|origin| *origin.run() == caller.entry.workflow_id);
        if !is_own || checkout.repository != patch.repository {
            let reason = "only a patch that this run made for the same repository can be applied";
            return Err(CallError::Denied(reason.into()));
        }
        let content = self
            .store
            .blob(&stored.content)
            .await
            .map_err(CallError::store)?;
        let mut job = Job::new(COMMIT_PATCH);
        job.input = Input::Bytes(&content);
        let ended = machine.run(job, &caller.cancelled).await?;
        ended.check("applying the patch", &self.secrets)
    }
}
