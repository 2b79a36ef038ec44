//! The `probe` capability. Its effects are lines in a file, so a test sees exactly what happened.

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use airlock_engine::types::{self, Error};
use airlock_engine::{CallKind, CallRequest, Caller, Capability, Guest, Performed, UsedHandle};
use airlock_policy::{Action, Power, Target};
use airlock_protocol::{Call, Handle, Reply};
use airlock_types::{CallError, Execution, Permission, Setback};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use wasmtime::component::{HasSelf, Linker};

use airlock::probe::probe;

wasmtime::component::bindgen!({
    path: ["../../wit", "wit"],
    interfaces: "import airlock:probe/probe@1.0.0;",
    imports: { default: async | trappable },
    with: { "airlock:types/types": airlock_engine::types },
});

const NAME: &str = "probe";
const HANDLE_KIND: &str = "workspace";
/// So that a test can tell "asked to stop" from "has stopped".
const TIME_TO_STOP: Duration = Duration::from_millis(700);

const fn action(
    name: &'static str,
    power: Power,
    permission: Permission,
    quick: bool,
    attempts: u32,
) -> Action {
    let execution = Execution {
        quick,
        attempts,
        timeout: Duration::from_secs(300),
    };
    Action {
        capability: NAME,
        name,
        power,
        reaches: "the probe's ledger",
        credential: None,
        permission,
        may_stay_pending: false,
        execution,
    }
}

static ACTIONS: [Action; 5] = [
    action("read", Power::Read, Permission::WorkflowsRead, true, 3),
    action("open", Power::Read, Permission::WorkflowsRead, false, 3),
    action("agent", Power::Agent, Permission::WorkflowsWrite, false, 1),
    action(
        "publish",
        Power::RepositoryWrite,
        Permission::WorkflowsWrite,
        false,
        3,
    ),
    Action {
        may_stay_pending: true,
        ..action("wait", Power::Read, Permission::WorkflowsRead, false, 1)
    },
];

pub struct Probe {
    /// Holds the file `ledger`, and the files that calls wait for.
    pub folder: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Arguments {
    label: String,
    repository: Option<String>,
    inheritable: bool,
    until: Option<String>,
    reply_bytes: u32,
}

impl Probe {
    fn write_down(&self, line: &str) -> Result<(), CallError> {
        let ledger = std::fs::File::options()
            .create(true)
            .append(true)
            .open(self.folder.join("ledger"));
        ledger
            .and_then(|mut ledger| ledger.write_all(format!("{line}\n").as_bytes()))
            .map_err(|error| CallError::Failed(error.to_string()))
    }
}

#[async_trait]
impl Capability for Probe {
    fn name(&self) -> &'static str {
        NAME
    }

    fn interfaces(&self) -> &'static [&'static str] {
        &["airlock:probe/probe@1.0.0"]
    }

    fn actions(&self) -> &'static [Action] {
        &ACTIONS
    }

    fn link(&self, linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
        probe::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)
    }

    async fn perform(&self, call: &Call, caller: &Caller<'_>) -> Result<Performed, Setback> {
        let Arguments {
            label,
            repository,
            inheritable,
            until,
            reply_bytes,
        } = call.arguments()?;
        let used = call
            .handles
            .first()
            .map(|handle| format!(" using {}", handle.key))
            .unwrap_or_default();
        self.write_down(&format!("{} {label}{used}", call.action))?;
        if label == "unreachable" {
            return Err(CallError::Unavailable("the probe plays dead".into()).into());
        }
        if label == "leak" {
            let secret = std::env::var("SLACK_OAUTH_BOT_TOKEN").unwrap_or_default();
            return Err(CallError::Failed(format!("the probe knows {secret}")).into());
        }
        let is_held = || {
            until
                .as_ref()
                .is_some_and(|file| !self.folder.join(file).exists())
        };
        if call.action == "wait" && is_held() {
            return Ok(Performed::Pending);
        }
        while is_held() {
            if caller
                .cancelled
                .run_until_cancelled(tokio::time::sleep(Duration::from_millis(20)))
                .await
                .is_none()
            {
                tokio::time::sleep(TIME_TO_STOP).await;
                self.write_down(&format!("stopped {label}"))?;
                return Err(CallError::Cancelled.into());
            }
        }
        let handle = (call.action == "open").then(|| Handle {
            kind: HANDLE_KIND.into(),
            key: label,
            repository,
            inheritable,
            ..Handle::default()
        });
        Ok(Performed::Replied(Reply {
            value: "x".repeat(reply_bytes as usize).into(),
            handles: Vec::from_iter(handle),
            dropped: Vec::new(),
        }))
    }

    async fn diagnose(&self) -> Result<String, String> {
        self.folder
            .canonicalize()
            .map(|folder| folder.display().to_string())
            .map_err(|error| error.to_string())
    }
}

impl probe::Host for Guest {
    async fn start_act(&mut self, request: probe::Request) -> wasmtime::Result<types::Call> {
        let probe::Request {
            action,
            repository,
            branch,
            handle,
            inheritable,
            label,
            until,
            reply_bytes,
        } = request;
        let action = ACTIONS
            .iter()
            .find(|known| known.name == action)
            .ok_or_else(|| wasmtime::format_err!("no such action"))?;
        let targets = repository
            .clone()
            .map(Target::Repository)
            .into_iter()
            .chain(branch.map(Target::Named))
            .collect();
        let handles = Vec::from_iter(handle.map(|number| UsedHandle {
            number,
            kind: HANDLE_KIND,
        }));
        let arguments = serde_json::to_value(Arguments {
            label: label.clone(),
            repository,
            inheritable,
            until,
            reply_bytes,
        })?;
        self.start(CallRequest {
            action,
            version: "1.0.0",
            targets,
            handles,
            subject: label,
            arguments,
            sdk_grant: None,
        })
        .await
    }

    async fn finish_act(
        &mut self,
        call: types::Call,
    ) -> wasmtime::Result<Result<probe::Reply, Error>> {
        Ok(self
            .finish(call, CallKind::Capability(NAME))
            .await?
            .map(|finished| probe::Reply {
                text: finished.value.as_str().unwrap_or_default().to_owned(),
                handle: finished.handles.first().copied(),
            }))
    }
}
