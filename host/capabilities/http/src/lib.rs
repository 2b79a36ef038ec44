//! The `http` capability. The grant says which hosts a plugin may ask, and the operator's policy which
//! of them may be inside the network, and which secret belongs to which.

mod exchange;
mod host;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use airlock_engine::{Caller, Capability, Guest, Performed};
use airlock_gateway::Outbound;
use airlock_policy::{Action, Grant, Power};
use airlock_protocol::Call;
use airlock_types::{CallError, Execution, Permission, Secrets, Setback};
use async_trait::async_trait;
use reqwest::header::HeaderName;
use secrecy::SecretString;
use url::{Origin, Url};
use wasmtime::component::Linker;

use exchange::Exchange;
use host::wit::Request;

const NAME: &str = "http";
const ATTEMPTS: u32 = 3;

const fn action(name: &'static str, attempts: u32) -> Action {
    Action {
        capability: NAME,
        name,
        // A GET carries data out as well as a POST does.
        power: Power::Exchange,
        reaches: "the hosts in its http grants",
        credential: None,
        permission: Permission::WorkflowsWrite,
        may_stay_pending: false,
        execution: Execution {
            quick: false,
            attempts,
            timeout: Duration::from_secs(120),
        },
    }
}

/// In the order of the WIT's methods.
static ACTIONS: [Action; 6] = [
    action("get", ATTEMPTS),
    action("head", ATTEMPTS),
    action("post", 1),
    action("put", 1),
    action("patch", 1),
    action("delete", 1),
];

pub struct Secret {
    pub origin: Origin,
    pub header: HeaderName,
    pub prefix: String,
    /// Or why it cannot be read. That fails only the calls that need it.
    pub value: Result<SecretString, String>,
}

pub struct HttpPolicy {
    /// Services that may have a private address, and speak plain HTTP.
    pub private: Vec<Origin>,
    pub secrets: BTreeMap<String, Secret>,
}

pub struct Http {
    /// Asked for each call, so that a secret can be added or rotated with no restart.
    pub policy: Arc<dyn Fn() -> anyhow::Result<HttpPolicy> + Send + Sync>,
    pub outbound: Outbound,
    pub secrets: Secrets,
}

/// What a grant calls the service at `url`.
fn target_of(url: &Url) -> Option<String> {
    match (url.scheme(), url.host_str()?, url.port_or_known_default()?) {
        ("https", host, 443) => Some(host.to_owned()),
        ("https" | "http", host, port) => Some(format!("{host}:{port}")),
        _ => None,
    }
}

#[async_trait]
impl Capability for Http {
    fn name(&self) -> &'static str {
        NAME
    }

    fn interfaces(&self) -> &'static [&'static str] {
        &["airlock:http/http@1.0.0"]
    }

    fn actions(&self) -> &'static [Action] {
        &ACTIONS
    }

    fn link(&self, linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
        host::link(linker)
    }

    /// No pattern stands for a secret: an approver must have seen its name.
    fn screen(&self, call: &Call) -> Result<(), String> {
        let request: Request = call.arguments().map_err(|error| error.to_string())?;
        let Some(name) = request.secret else {
            return Ok(());
        };
        let secret = format!("{}{name}", Grant::SECRET);
        if !call.patterns.contains(&secret) {
            return Err(format!("the grant must name {secret:?} in full"));
        }
        Ok(())
    }

    fn attempts(&self, call: &Call, action: &Action) -> u32 {
        let key = call
            .arguments::<Request>()
            .ok()
            .and_then(|request| request.idempotency_key);
        if key.is_some_and(|key| !key.is_empty()) {
            return ATTEMPTS;
        }
        action.execution.attempts
    }

    async fn perform(&self, call: &Call, caller: &Caller<'_>) -> Result<Performed, Setback> {
        let (request, policy): (Request, _) = (
            call.arguments()?,
            (self.policy)().map_err(|error| CallError::Failed(format!("{error:#}")))?,
        );
        let may_repeat = self.attempts(call, &ACTIONS[request.method as usize]) > 1;
        let exchange = Exchange {
            http: self,
            call,
            policy: &policy,
            request: &request,
            may_repeat,
        };
        let reply = caller.unless_cancelled(exchange.run()).await?;
        Ok(reply.into())
    }

    async fn diagnose(&self) -> Result<String, String> {
        let policy = (self.policy)().map_err(|error| format!("{error:#}"))?;
        match policy
            .secrets
            .values()
            .find_map(|secret| secret.value.as_ref().err())
        {
            Some(reason) => Err(reason.clone()),
            None => Ok(format!("the policy has {} secret(s)", policy.secrets.len())),
        }
    }
}
