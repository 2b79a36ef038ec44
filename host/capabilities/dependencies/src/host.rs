//! The guest's side of `airlock:dependencies`. Its records are also what history holds.

use airlock_engine::types::{Call, Error};
use airlock_engine::{CallRequest, Guest};
use airlock_git::PATCH_HANDLE;
use airlock_policy::Target;
use wasmtime::Result;
use wasmtime::component::{HasSelf, Linker};

use crate::actions::{ASSESS, ATTEST, LIST, PROVE, RESOLVE};

pub(crate) use airlock::dependencies::dependencies as wit;

wasmtime::component::bindgen!({
    path: "../../../wit",
    interfaces: "import airlock:dependencies/dependencies@1.0.0;",
    imports: { default: async | trappable },
    with: { "airlock:types/types": airlock_engine::types },
    additional_derives: [serde::Serialize, serde::Deserialize],
});

pub(crate) fn link(linker: &mut Linker<Guest>) -> Result<()> {
    wit::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)
}

impl wit::Host for Guest {
    async fn start_list(&mut self, list: wit::ListRequest) -> Result<Call> {
        let request = CallRequest::new(&LIST, "", &list);
        let request = match list.tree {
            wit::Tree::Branch(place) => request.on(Target::Repository(place.repository)),
            wit::Tree::Patched(patch) => request.using(patch, PATCH_HANDLE),
        };
        self.start(request).await
    }

    async fn finish_list(&mut self, call: Call) -> Result<Result<wit::Listing, Error>> {
        self.finish_as(call, &LIST).await
    }

    async fn start_assess(&mut self, assess: wit::AssessRequest) -> Result<Call> {
        let request =
            CallRequest::new(&ASSESS, "", &assess).on(Target::Repository(assess.place.repository));
        self.start(request).await
    }

    async fn finish_assess(&mut self, call: Call) -> Result<Result<wit::Assessment, Error>> {
        self.finish_as(call, &ASSESS).await
    }

    async fn start_resolve(&mut self, resolve: wit::ResolveRequest) -> Result<Call> {
        let request = CallRequest::new(&RESOLVE, "", &resolve)
            .on(Target::Repository(resolve.place.repository));
        self.start(request).await
    }

    async fn finish_resolve(&mut self, call: Call) -> Result<Result<wit::Resolution, Error>> {
        let answer = self
            .finish_with_handle::<wit::Resolution>(call, &RESOLVE)
            .await?;
        // Only the driver knows the number that the patch has in this run.
        Ok(answer.map(|(resolution, number)| {
            let patch = resolution.patch.zip(number);
            wit::Resolution {
                patch: patch.map(|(patch, handle)| wit::Patch { handle, ..patch }),
                ..resolution
            }
        }))
    }

    async fn start_prove(&mut self, claim: wit::Claim) -> Result<Call> {
        let request = CallRequest::new(&PROVE, "", &claim).using(claim.patch, PATCH_HANDLE);
        self.start(request).await
    }

    async fn finish_prove(&mut self, call: Call) -> Result<Result<wit::Proof, Error>> {
        self.finish_as(call, &PROVE).await
    }

    async fn start_attest(&mut self, attest: wit::AttestRequest) -> Result<Call> {
        let request =
            CallRequest::new(&ATTEST, "", &attest).using(attest.claim.patch, PATCH_HANDLE);
        self.start(request).await
    }

    async fn finish_attest(&mut self, call: Call) -> Result<Result<wit::Attestation, Error>> {
        self.finish_as(call, &ATTEST).await
    }
}
