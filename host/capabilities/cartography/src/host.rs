//! The guest's side of `airlock:cartography`. Its records are also what history holds.

use airlock_engine::types::{Call, Error};
use airlock_engine::{CallRequest, Guest};
use airlock_policy::Target;
use wasmtime::Result;
use wasmtime::component::{HasSelf, Linker};

use crate::{CHECK, SYNC};
pub(crate) use airlock::cartography::cartography as wit;

wasmtime::component::bindgen!({
    path: "../../../wit",
    interfaces: "import airlock:cartography/cartography@1.0.0;",
    imports: { default: async | trappable },
    with: { "airlock:types/types": airlock_engine::types },
    additional_derives: [serde::Serialize, serde::Deserialize],
});

pub(crate) fn link(linker: &mut Linker<Guest>) -> Result<()> {
    wit::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)
}

impl wit::Host for Guest {
    async fn start_check(&mut self, runs: Vec<wit::ModuleRun>) -> Result<Call> {
        let mut call = CallRequest::new(&CHECK, "", &runs);
        for run in runs {
            call = call.on(Target::Named(run.module));
        }
        self.start(call).await
    }

    async fn finish_check(&mut self, call: Call) -> Result<Result<Vec<Option<String>>, Error>> {
        self.finish_as(call, &CHECK).await
    }

    async fn start_sync(&mut self, sync: wit::Sync) -> Result<Call> {
        let call = CallRequest::new(&SYNC, "", &sync);
        self.start(call.on(Target::Named(sync.run.module))).await
    }

    async fn finish_sync(&mut self, call: Call) -> Result<Result<wit::Synced, Error>> {
        self.finish_as(call, &SYNC).await
    }
}
