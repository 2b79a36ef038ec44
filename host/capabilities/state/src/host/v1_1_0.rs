//! `airlock:state/state@1.1.0`, which adds compare-and-set and listing.

use airlock_engine::types::{Call, Error};
use airlock_engine::{CallRequest, Guest};
use airlock_policy::Action;
use serde::Serialize;
use wasmtime::Result;
use wasmtime::component::{HasSelf, Linker};

use crate::{COMPARE_AND_SET, LIST, READ, WRITE};

pub(crate) use airlock::state1_1_0::state as wit;

wasmtime::component::bindgen!({
    path: "../../../wit",
    interfaces: "import airlock:state/state@1.1.0;",
    imports: { default: async | trappable },
    with: { "airlock:types/types": airlock_engine::types },
    additional_derives: [serde::Serialize, serde::Deserialize],
});

pub(super) fn link(linker: &mut Linker<Guest>) -> Result<()> {
    wit::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)
}

fn request(action: &'static Action, key: &str, arguments: &impl Serialize) -> CallRequest {
    CallRequest::new(action, key, arguments).in_version("1.1.0")
}

impl wit::Host for Guest {
    async fn start_read(&mut self, key: String) -> Result<Call> {
        self.start(request(&READ, &key, &key)).await
    }

    async fn finish_read(&mut self, call: Call) -> Result<Result<Option<String>, Error>> {
        self.finish_as(call, &READ).await
    }

    async fn start_write(&mut self, entry: wit::Entry) -> Result<Call> {
        self.start(request(&WRITE, &entry.key, &entry)).await
    }

    async fn finish_write(&mut self, call: Call) -> Result<Result<(), Error>> {
        self.finish_as(call, &WRITE).await
    }

    async fn start_compare_and_set(&mut self, swap: wit::Swap) -> Result<Call> {
        self.start(request(&COMPARE_AND_SET, &swap.key, &swap))
            .await
    }

    async fn finish_compare_and_set(&mut self, call: Call) -> Result<Result<wit::Swapped, Error>> {
        self.finish_as(call, &COMPARE_AND_SET).await
    }

    async fn start_list(&mut self, listing: wit::Listing) -> Result<Call> {
        self.start(request(&LIST, &listing.prefix, &listing)).await
    }

    async fn finish_list(&mut self, call: Call) -> Result<Result<wit::Page, Error>> {
        self.finish_as(call, &LIST).await
    }
}
