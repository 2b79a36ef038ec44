//! The guest's side of `airlock:query`.

use airlock_engine::types::{Call, Error};
use airlock_engine::{CallRequest, Guest};
use serde_json::Value;
use wasmtime::Result;
use wasmtime::component::{HasSelf, Linker};

use crate::READ;
use crate::capability::{Answer, Arguments};
use airlock::query::query::{self, Request, Rows};

wasmtime::component::bindgen!({
    path: "../../../wit",
    interfaces: "import airlock:query/query@1.0.0;",
    imports: { default: async | trappable },
    with: { "airlock:types/types": airlock_engine::types },
});

pub(crate) fn link(linker: &mut Linker<Guest>) -> Result<()> {
    query::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)
}

impl query::Host for Guest {
    async fn start_read(&mut self, request: Request) -> Result<Call> {
        let Request {
            cypher,
            parameters,
            max_rows,
        } = request;
        let arguments = Arguments {
            cypher,
            parameters,
            max_rows,
        };
        self.start(CallRequest::new(&READ, &arguments.cypher, &arguments))
            .await
    }

    async fn finish_read(&mut self, call: Call) -> Result<Result<Rows, Error>> {
        let answer = self.finish_as(call, &READ).await?;
        Ok(answer.map(|Answer { rows, truncated }| Rows {
            rows: rows.iter().map(Value::to_string).collect(),
            truncated,
        }))
    }
}
