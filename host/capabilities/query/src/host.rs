//! The guest's side of `airlock:query`.

use airlock_engine::types::{Call, Error};
use airlock_engine::{CallRequest, Guest};
use serde_json::Value;
use wasmtime::Result;
use wasmtime::component::{HasSelf, Linker};

use crate::READ;
use crate::capability::{ReadArguments, ReadReply};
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
        let arguments = ReadArguments {
            cypher: request.cypher,
            parameters: request.parameters,
            max_rows: request.max_rows,
        };
        let call = CallRequest::new(&READ, &arguments.cypher, &arguments);
        self.start(call).await
    }

    async fn finish_read(&mut self, call: Call) -> Result<Result<Rows, Error>> {
        let answer = self.finish_as(call, &READ).await?;
        Ok(answer.map(|reply: ReadReply| Rows {
            rows: reply.rows.iter().map(Value::to_string).collect(),
            truncated: reply.truncated,
        }))
    }
}
