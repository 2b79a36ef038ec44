//! The guest's side of `airlock:sandbox`.
//!
//! Its records are also what history holds, with bytes as base64.

use airlock_engine::types::{Call, Error, Handle};
use airlock_engine::{CallRequest, Guest};
use airlock_policy::Target;
use base64::prelude::{BASE64_STANDARD, Engine};
use wasmtime::Result;
use wasmtime::component::{HasSelf, Linker};

use crate::actions::{AGENT, CHECK_OUT, COMMAND, CREATE, INSTALL, PATCH, READ_FILE, WRITE_FILE};
use crate::places::{CHECKOUT_HANDLE, PatchSummary, SANDBOX_HANDLE};
pub(crate) use airlock::sandbox::sandbox as wit;

wasmtime::component::bindgen!({
    path: "../../../wit",
    interfaces: "import airlock:sandbox/sandbox@1.0.0;",
    imports: { default: async | trappable },
    with: { "airlock:types/types": airlock_engine::types },
    additional_derives: [serde::Serialize, serde::Deserialize],
});

pub(crate) fn link(linker: &mut Linker<Guest>) -> Result<()> {
    wit::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)
}

impl wit::Host for Guest {
    async fn start_create(&mut self, lifetime_seconds: u32) -> Result<Call> {
        let request = CallRequest::new(&CREATE, "", &lifetime_seconds);
        self.start(request).await
    }

    async fn finish_create(&mut self, call: Call) -> Result<Result<Handle, Error>> {
        self.finish_as_handle(call, &CREATE).await
    }

    async fn destroy(&mut self, sandbox: Handle) -> Result<()> {
        self.release_handle(sandbox).await
    }

    async fn start_install(&mut self, sandbox: Handle) -> Result<Call> {
        let request = CallRequest::new(&INSTALL, "", &()).using(sandbox, SANDBOX_HANDLE);
        self.start(request).await
    }

    async fn finish_install(&mut self, call: Call) -> Result<Result<(), Error>> {
        self.finish_as(call, &INSTALL).await
    }

    async fn start_checkout(&mut self, checkout: wit::CheckoutRequest) -> Result<Call> {
        let request = CallRequest::new(&CHECK_OUT, "", &checkout)
            .using(checkout.sandbox, SANDBOX_HANDLE)
            .on(Target::Repository(checkout.repository));
        self.start(request).await
    }

    async fn finish_checkout(&mut self, call: Call) -> Result<Result<Handle, Error>> {
        self.finish_as_handle(call, &CHECK_OUT).await
    }

    async fn start_command(&mut self, command: wit::Command) -> Result<Call> {
        let request = CallRequest::new(&COMMAND, &command.script, &command)
            .using(command.sandbox, SANDBOX_HANDLE);
        self.start(request).await
    }

    async fn finish_command(&mut self, call: Call) -> Result<Result<wit::Outcome, Error>> {
        self.finish_as(call, &COMMAND).await
    }

    async fn start_read_file(&mut self, file: wit::File) -> Result<Call> {
        let request = CallRequest::new(&READ_FILE, &file.path, &file.path)
            .using(file.sandbox, SANDBOX_HANDLE);
        self.start(request).await
    }

    async fn finish_read_file(&mut self, call: Call) -> Result<Result<Vec<u8>, Error>> {
        let answer = self.finish_as::<String>(call, &READ_FILE).await?;
        Ok(answer.and_then(decode_file))
    }

    async fn start_write_file(&mut self, file: wit::File, content: Vec<u8>) -> Result<Call> {
        let arguments = (&file.path, BASE64_STANDARD.encode(content));
        let request = CallRequest::new(&WRITE_FILE, &file.path, &arguments)
            .using(file.sandbox, SANDBOX_HANDLE);
        self.start(request).await
    }

    async fn finish_write_file(&mut self, call: Call) -> Result<Result<(), Error>> {
        self.finish_as(call, &WRITE_FILE).await
    }

    async fn start_agent(&mut self, task: wit::Task) -> Result<Call> {
        let subject = task.prompt.lines().next().unwrap_or_default();
        let request = CallRequest::new(&AGENT, subject, &task).using(task.sandbox, SANDBOX_HANDLE);
        self.start(request).await
    }

    async fn finish_agent(&mut self, call: Call) -> Result<Result<wit::Outcome, Error>> {
        self.finish_as(call, &AGENT).await
    }

    async fn start_patch(&mut self, patch: wit::PatchRequest) -> Result<Call> {
        let request = CallRequest::new(&PATCH, "", &patch.preview_bytes)
            .using(patch.checkout, CHECKOUT_HANDLE);
        self.start(request).await
    }

    async fn finish_patch(&mut self, call: Call) -> Result<Result<Option<wit::Patch>, Error>> {
        let answer = self.finish_with_handle(call, &PATCH).await?;
        Ok(answer.map(|(summary, handle)| patch_record(summary, handle)))
    }
}

fn decode_file(base64: String) -> Result<Vec<u8>, Error> {
    BASE64_STANDARD
        .decode(base64)
        .map_err(|error| Error::Failed(error.to_string()))
}

/// Joins the two parts of the reply to `patch`. It has neither if nothing was committed.
fn patch_record(summary: Option<PatchSummary>, handle: Option<Handle>) -> Option<wit::Patch> {
    let PatchSummary(bytes, preview) = summary?;
    Some(wit::Patch {
        handle: handle?,
        bytes,
        preview,
    })
}
