//! The guest's side of `airlock:ci`.

use airlock_engine::types::{Call, Error};
use airlock_engine::{CallRequest, Guest};
use airlock_policy::Target;
use wasmtime::Result;
use wasmtime::component::{HasSelf, Linker};

use super::actions::FAILING_CHECKS;

pub(crate) use airlock::ci::ci as wit;

wasmtime::component::bindgen!({
    path: "../../../wit",
    interfaces: "import airlock:ci/ci@1.0.0;",
    imports: { default: async | trappable },
    with: { "airlock:types/types": airlock_engine::types },
    additional_derives: [serde::Serialize, serde::Deserialize],
});

pub(crate) fn link(linker: &mut Linker<Guest>) -> Result<()> {
    wit::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)
}

impl wit::Host for Guest {
    async fn start_failing_checks(&mut self, branch: wit::Branch) -> Result<Call> {
        let request = CallRequest::new(&FAILING_CHECKS, "", &branch)
            .on(Target::Repository(branch.repository));
        self.start(request).await
    }

    async fn finish_failing_checks(&mut self, call: Call) -> Result<Result<Vec<String>, Error>> {
        self.finish_as(call, &FAILING_CHECKS).await
    }
}
