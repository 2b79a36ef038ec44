//! The guest's side of `airlock:findings`. Its records are also what history holds.

use airlock_engine::types::{Call, Error};
use airlock_engine::{CallRequest, Guest};
use airlock_policy::{Action, Target};
use serde::Serialize;
use wasmtime::Result;
use wasmtime::component::{HasSelf, Linker};

use crate::{READ, REPORT, UPDATE};

pub(crate) use airlock::findings::findings as wit;

wasmtime::component::bindgen!({
    path: "../../../wit",
    interfaces: "import airlock:findings/findings@1.0.0;",
    imports: { default: async | trappable },
    with: { "airlock:types/types": airlock_engine::types },
    additional_derives: [serde::Serialize, serde::Deserialize],
});

pub(crate) fn link(linker: &mut Linker<Guest>) -> Result<()> {
    wit::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)
}

fn request(action: &'static Action, repository: &str, arguments: &impl Serialize) -> CallRequest {
    let grant = format!("findings::{}", action.name.to_ascii_uppercase());
    let target = Target::Repository(repository.to_owned());
    CallRequest::new(action, "", arguments)
        .on(target)
        .granted_by(grant)
}

impl wit::Host for Guest {
    async fn start_read(&mut self, query: wit::Query) -> Result<Call> {
        self.start(request(&READ, &query.repository, &query)).await
    }

    async fn finish_read(&mut self, call: Call) -> Result<Result<wit::Page, Error>> {
        self.finish_as(call, &READ).await
    }

    async fn start_update(&mut self, update: wit::Update) -> Result<Call> {
        self.start(request(&UPDATE, &update.repository, &update))
            .await
    }

    async fn finish_update(&mut self, call: Call) -> Result<Result<u32, Error>> {
        self.finish_as(call, &UPDATE).await
    }

    async fn start_report(&mut self, report: wit::Report) -> Result<Call> {
        self.start(request(&REPORT, &report.repository, &report))
            .await
    }

    async fn finish_report(&mut self, call: Call) -> Result<Result<wit::Changes, Error>> {
        self.finish_as(call, &REPORT).await
    }
}
