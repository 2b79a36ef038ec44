//! The guest's side of `airlock:http`. Its records are also what history holds.

use airlock_engine::types::{Call, Error};
use airlock_engine::{CallRequest, Guest};
use airlock_policy::Target;
use wasmtime::Result;
use wasmtime::component::{HasSelf, Linker};

use crate::{ACTIONS, target_of};
pub(crate) use airlock::http::http as wit;

wasmtime::component::bindgen!({
    path: "../../../wit",
    interfaces: "import airlock:http/http@1.0.0;",
    imports: { default: async | trappable },
    with: { "airlock:types/types": airlock_engine::types },
    additional_derives: [serde::Serialize, serde::Deserialize],
});

pub(crate) fn link(linker: &mut Linker<Guest>) -> Result<()> {
    wit::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)
}

impl wit::Host for Guest {
    async fn start_send(&mut self, request: wit::Request) -> Result<Call> {
        // What is no URL names no host, and so is refused by the activity.
        let host = request
            .url
            .parse()
            .ok()
            .as_ref()
            .and_then(target_of)
            .map(Target::Named);
        let secret = request
            .secret
            .as_ref()
            .map(|name| Target::Named(format!("{}{name}", airlock_policy::Grant::SECRET)));
        let action = &ACTIONS[request.method as usize];
        let grant = format!(
            "http::grant(http::{}, {{targets}})",
            action.name.to_ascii_uppercase()
        );
        let call = CallRequest::new(action, "", &request).granted_by(grant);
        self.start(host.into_iter().chain(secret).fold(call, CallRequest::on))
            .await
    }

    async fn finish_send(&mut self, call: Call) -> Result<Result<wit::Response, Error>> {
        self.finish_as(call, &ACTIONS[0]).await
    }
}
