use airlock_engine::{Caller, Capability, Guest, Performed};
use airlock_policy::Action;
use airlock_protocol::Call;
use airlock_types::Setback;
use async_trait::async_trait;
use wasmtime::component::Linker;

use crate::{Chat, NAME, SESSION, host, session};

#[async_trait]
impl Capability for Chat {
    fn name(&self) -> &'static str {
        NAME
    }

    fn interfaces(&self) -> &'static [&'static str] {
        &["airlock:chat/chat@1.0.0"]
    }

    fn actions(&self) -> &'static [Action] {
        &[SESSION]
    }

    fn link(&self, linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
        host::link(linker)
    }

    async fn perform(&self, call: &Call, caller: &Caller<'_>) -> Result<Performed, Setback> {
        let reply = Box::pin(session::run(self, call, caller)).await?;
        Ok(reply.into())
    }

    /// Sends the model nothing, as that would cost money.
    async fn diagnose(&self) -> Result<String, String> {
        let mut found = vec![self.models.describe()?];
        for server in self.servers.iter() {
            let tools = server
                .tools()
                .await
                .map_err(|reason| self.secrets.mask(&reason))?;
            found.push(format!(
                "{} tools from the MCP server {}",
                tools.len(),
                server.name
            ));
        }
        Ok(found.join("; "))
    }
}
