//! The guest's side of `airlock:http`. Its records are also what history holds.

use airlock_engine::types::{Call, Error};
use airlock_engine::{CallRequest, Guest};
use airlock_policy::Target;
use url::Url;
use wasmtime::Result;
use wasmtime::component::{HasSelf, Linker};

use crate::{GET, action_of, target_of, target_of_secret};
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
        let action = action_of(request.method);
        let method = action.name.to_ascii_uppercase();
        let grant = format!("http::grant(http::{method}, {{targets}})");
        let mut call = CallRequest::new(action, "", &request).granted_by(grant);
        // What is no URL names no host, and so is refused by the activity.
        if let Ok(url) = Url::parse(&request.url)
            && let Some(host) = target_of(&url)
        {
            call = call.on(Target::Named(host));
        }
        if let Some(name) = &request.secret {
            call = call.on(Target::Named(target_of_secret(name)));
        }
        self.start(call).await
    }

    async fn finish_send(&mut self, call: Call) -> Result<Result<wit::Response, Error>> {
        // Every method has the same reply, so any of the actions will do.
        self.finish_as(call, &GET).await
    }
}
