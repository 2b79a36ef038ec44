//! `airlock:state/state@1.0.0`, which reads and writes.

use airlock_engine::types::{Call, Error};
use airlock_engine::{CallRequest, Guest};

use wasmtime::Result;
use wasmtime::component::{HasSelf, Linker};

use crate::{READ, WRITE};
use airlock::state1_0_0::state as wit;

wasmtime::component::bindgen!({
    path: "../../../wit",
    interfaces: "import airlock:state/state@1.0.0;",
    imports: { default: async | trappable },
    with: { "airlock:types/types": airlock_engine::types },
    additional_derives: [serde::Serialize, serde::Deserialize],
});

pub(super) fn link(linker: &mut Linker<Guest>) -> Result<()> {
    wit::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)
}

impl wit::Host for Guest {
    async fn start_read(&mut self, key: String) -> Result<Call> {
        self.start(CallRequest::new(&READ, &key, &key)).await
    }

    async fn finish_read(&mut self, call: Call) -> Result<Result<Option<String>, Error>> {
        self.finish_as(call, &READ).await
    }

    async fn start_write(&mut self, entry: wit::Entry) -> Result<Call> {
        self.start(CallRequest::new(&WRITE, &entry.key, &entry))
            .await
    }

    async fn finish_write(&mut self, call: Call) -> Result<Result<(), Error>> {
        self.finish_as(call, &WRITE).await
    }
}
