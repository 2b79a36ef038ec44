//! The guest's side of `airlock:chat`. Its records are also what history holds.

use airlock_engine::types::{Call, Error};
use airlock_engine::{CallRequest, Guest};
use wasmtime::Result;
use wasmtime::component::{HasSelf, Linker};

use crate::SESSION;
pub(crate) use airlock::chat::chat as wit;

wasmtime::component::bindgen!({
    path: "../../../wit",
    interfaces: "import airlock:chat/chat@1.0.0;",
    imports: { default: async | trappable },
    with: { "airlock:types/types": airlock_engine::types },
    additional_derives: [serde::Serialize, serde::Deserialize],
});

pub(crate) fn link(linker: &mut Linker<Guest>) -> Result<()> {
    wit::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)
}

impl wit::Host for Guest {
    async fn start_session(&mut self, request: wit::Request) -> Result<Call> {
        let grant = r#"chat::grant(["graph__*"])"#;
        let call = CallRequest::new(&SESSION, &request.title, &request).granted_by(grant);
        self.start(call).await
    }

    async fn finish_session(&mut self, call: Call) -> Result<Result<wit::Session, Error>> {
        self.finish_as(call, &SESSION).await
    }
}
