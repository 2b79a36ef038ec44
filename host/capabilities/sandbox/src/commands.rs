//! The jobs that have a network.

use std::sync::Arc;
use std::time::Duration;

use airlock_engine::Caller;
use airlock_gateway::Gateway;
use airlock_machines::{Ended, Job, Machine};
use airlock_protocol::{AuditEntry, Verdict};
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
    pub(crate) async fn command(
        &self,
        machine: &dyn Machine,
        command: wit::Command,
        caller: &Caller<'_>,
    ) -> Result<wit::Outcome, CallError> {
        let wit::Command {
            script,
            arguments,
            timeout_seconds,
            ..
        } = &command;
        let texts = || arguments.iter().chain([script]);
        if texts().map(String::len).sum::<usize>() > MAX_COMMAND_BYTES
            || arguments.len() > MAX_ARGUMENTS
            || texts().any(|text| text.contains('\0'))
        {
            return Err(CallError::Invalid(format!(
                "a command may have {MAX_ARGUMENTS} arguments and {MAX_COMMAND_BYTES} bytes, and no NUL"
            )));
        }
        let names = Vec::from_iter((0..arguments.len()).map(|number| format!("ARGUMENT_{number}")));
        let script = format!(
            "set -- {}\n{script}",
            String::from_iter(names.iter().map(|name| format!("\"${name}\" ")))
        );
        let variables = names.into_iter().zip(arguments.iter().cloned()).collect();
        let job = Job {
            variables,
            timeout: Duration::from_secs((*timeout_seconds).into()),
            ..Job::new(&script)
        };
        let gateway = self.network.gateway(JobAuthor::Plugin)?;
        let ended = machine
            .run(self.connected(job, &gateway), &caller.cancelled)
            .await;
        let blocked_hosts = self.audit_blocked(&gateway, caller).await;
        Ok(outcome(&ended?, blocked_hosts, &self.secrets))
    }

    pub(crate) fn connected<'a>(&self, job: Job<'a>, gateway: &Option<Arc<Gateway>>) -> Job<'a> {
        Job {
            variables: [self.variables.clone(), job.variables].concat(),
            gateway: gateway.clone(),
            ..job
        }
    }

    /// The job has run and cannot be repeated, so a store that is down does not fail it.
    pub(crate) async fn audit_blocked(
        &self,
        gateway: &Option<Arc<Gateway>>,
        caller: &Caller<'_>,
    ) -> Vec<String> {
        let hosts = Vec::from_iter(gateway.iter().flat_map(|gateway| gateway.blocked_hosts()));
        for host in &hosts {
            let entry = AuditEntry {
                action: "sandbox.connect".into(),
                target: self.secrets.mask(host),
                ..caller.entry.clone()
            };
            if let Err(fault) = self
                .store
                .record(
                    &entry,
                    &Verdict::Denied("it is not in AIRLOCK_SANDBOX_ALLOWED_HOSTS".into()),
                )
                .await
            {
                tracing::warn!(
                    host = entry.target,
                    "a blocked connection could not be audited: {fault:#}"
                );
            }
        }
        hosts
    }
}

pub fn outcome(ended: &Ended, blocked_hosts: Vec<String>, secrets: &Secrets) -> wit::Outcome {
    let output_tail = last_bytes(&secrets.mask(&ended.tail), TAIL_BYTES).to_owned();
    wit::Outcome {
        failure: ended.failure(),
        exit_code: ended.exit.as_ref().ok().copied(),
        output_tail,
        blocked_hosts,
        spend_usd: None,
    }
}
