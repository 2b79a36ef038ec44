//! A plugin's commands, and what every job that has a network needs.

use std::sync::Arc;
use std::time::Duration;

use airlock_engine::Caller;
use airlock_gateway::Gateway;
use airlock_machines::{Job, JobOutcome, Machine};
use airlock_types::names::last_bytes;
use airlock_types::{CallError, Secrets};

use crate::Sandboxes;
use crate::host::wit;
use crate::network::JobAuthor;

/// Linux takes 128 KB in one argument or variable.
const MAX_COMMAND_BYTES: usize = 100_000;
const MAX_ARGUMENTS: usize = 1000;
const TAIL_BYTES: usize = 16 << 10;

impl Sandboxes {
    /// Runs a script that a plugin wrote. It has a network, and no credential.
    pub(crate) async fn command(
        &self,
        machine: &dyn Machine,
        command: wit::Command,
        caller: &Caller<'_>,
    ) -> Result<wit::Outcome, CallError> {
        check_limits(&command)?;
        // Arguments travel as variables, so that the shell never reads them as code.
        let mut variables = Vec::new();
        let mut quoted_names = String::new();
        for (number, argument) in command.arguments.into_iter().enumerate() {
            let name = format!("ARGUMENT_{number}");
            quoted_names += &format!("\"${name}\" ");
            variables.push((name, argument));
        }
        let script = format!("set -- {quoted_names}\n{}", command.script);
        let job = Job {
            variables,
            timeout: Duration::from_secs(command.timeout_seconds.into()),
            ..Job::new(&script)
        };

        let gateway = self.network.gateway(JobAuthor::Plugin)?;
        let job = self.with_network(job, gateway.clone());
        let ended = machine.run(job, &caller.cancelled).await;
        let blocked_hosts = self.audit_connections(gateway.as_deref(), caller).await;
        Ok(outcome_record(&ended?, blocked_hosts, &self.secrets))
    }

    /// Gives a job its gateway, and the operator's variables before its own.
    pub(crate) fn with_network<'a>(&self, job: Job<'a>, gateway: Option<Arc<Gateway>>) -> Job<'a> {
        Job {
            variables: [self.variables.clone(), job.variables].concat(),
            gateway,
            ..job
        }
    }

    /// Records each host that a job's gateway let through or blocked, and names the blocked ones.
    ///
    /// The job has run and cannot be repeated, so a store that is down does not fail it.
    pub(crate) async fn audit_connections(
        &self,
        gateway: Option<&Gateway>,
        caller: &Caller<'_>,
    ) -> Vec<String> {
        let Some(gateway) = gateway else {
            return Vec::new();
        };
        let connections = gateway.audit_records(caller.entry, &self.secrets);
        if let Err(fault) = self.store.record_all(&connections).await {
            tracing::warn!("a job's connections could not be audited: {fault:#}");
        }
        gateway.blocked_hosts()
    }
}

fn check_limits(command: &wit::Command) -> Result<(), CallError> {
    let texts = || command.arguments.iter().chain([&command.script]);
    let bytes: usize = texts().map(String::len).sum();
    let has_nul = texts().any(|text| text.contains('\0'));
    if bytes > MAX_COMMAND_BYTES || command.arguments.len() > MAX_ARGUMENTS || has_nul {
        return Err(CallError::Invalid(format!(
            "a command may have {MAX_ARGUMENTS} arguments and {MAX_COMMAND_BYTES} bytes, and no NUL"
        )));
    }
    Ok(())
}

/// Describes a job for the plugin. Its output is masked first, as half a secret would not be found.
pub fn outcome_record(
    ended: &JobOutcome,
    blocked_hosts: Vec<String>,
    secrets: &Secrets,
) -> wit::Outcome {
    let masked = secrets.mask(&ended.tail);
    wit::Outcome {
        failure: ended.failure(),
        exit_code: ended.exit.code(),
        output_tail: last_bytes(&masked, TAIL_BYTES).to_owned(),
        blocked_hosts,
        spend_usd: None,
    }
}
