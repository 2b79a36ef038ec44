//! The sandbox in which package managers run.
//!
//! A repository's settings can make them run its code, so this is no more trusted than an agent's
//! sandbox. It holds no credential, and nothing but the text of lock files is taken from it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use airlock_gateway::Gateway;
use airlock_git::{Author, Snapshot};
use airlock_lockfiles::{File, Files, MAX_FILE_BYTES};
use airlock_machines::{Backend, Exit, Input, Job, JobOutcome, Machine, Purpose, read_output};
use airlock_types::names::last_bytes;
use airlock_types::{CallError, Secrets};
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use crate::tools::Pass;
use crate::{Obstacle, Tool};

const WRITE_FILE: &str = r#"rm -f -- "$FILE" && cat >"$FILE""#;
const READ_FILE: &str = r#"cat <"$FILE""#;
/// The exit code by which a shell says that it has no such program.
const NOT_FOUND: i32 = 127;
const MAX_COMPLAINT_BYTES: usize = 700;

/// A checkout in a sandbox, which is made when a package manager is first needed.
pub struct Workspace<'a> {
    pub backend: &'a dyn Backend,
    pub snapshot: &'a Snapshot,
    pub author: &'a Author,
    pub lifetime: Duration,
    /// The way to the registries, for the host and for each job of a local sandbox.
    pub gateway: Arc<Gateway>,
    /// The names and values that the operator gives every job that has a network.
    pub variables: &'a [(String, String)],
    pub secrets: &'a Secrets,
    pub cancelled: &'a CancellationToken,
}

/// A workspace with its sandbox. It must be [closed](Self::close).
pub struct OpenWorkspace<'a> {
    pub settings: Workspace<'a>,
    machine: OnceCell<Arc<dyn Machine>>,
    /// The paths that may no longer be as they were checked out.
    touched: BTreeSet<String>,
}

impl<'a> OpenWorkspace<'a> {
    pub fn new(settings: Workspace<'a>) -> Self {
        Self {
            settings,
            machine: OnceCell::new(),
            touched: BTreeSet::new(),
        }
    }

    pub async fn close(self) {
        if let Some(machine) = self.machine.get() {
            machine.destroy().await;
        }
    }

    /// Runs a pass on `files`, and gives the text that each of the `outputs` has afterwards.
    pub async fn run(
        &mut self,
        tool: Tool,
        pass: &Pass,
        files: &Files,
        outputs: &[String],
    ) -> Result<Vec<String>, Obstacle> {
        self.touched
            .extend(pass.files.keys().chain(outputs).cloned());
        for path in &self.touched {
            let text = pass.files.get(path).map(String::as_str);
            self.write(path, text.or(files.text(path)).unwrap_or_default())
                .await?;
        }

        // Lists are split by the shell, which must not take a word of them for a pattern.
        let script = format!("set -f; cd \"./$FOLDER\" || exit\n{}", pass.script);
        let settings = &self.settings;
        let gateway = settings
            .backend
            .is_local()
            .then(|| settings.gateway.another());
        let mut job = Job {
            variables: settings.variables.to_vec(),
            gateway,
            timeout: settings.lifetime,
            ..Job::new(&script)
        };
        job = job.with("FOLDER", &pass.folder);
        for (name, value) in &pass.variables {
            job = job.with(name, value);
        }
        let ended = self.machine().await?.run(job, settings.cancelled).await?;
        self.check(tool, &ended)?;

        let mut texts = Vec::new();
        for path in outputs {
            texts.push(self.read(path).await?);
        }
        Ok(texts)
    }

    /// Notes that files were changed outside the sandbox.
    pub fn touch(&mut self, paths: impl IntoIterator<Item = String>) {
        self.touched.extend(paths);
    }

    async fn machine(&self) -> Result<&Arc<dyn Machine>, CallError> {
        self.machine.get_or_try_init(|| self.check_out()).await
    }

    async fn check_out(&self) -> Result<Arc<dyn Machine>, CallError> {
        let settings = &self.settings;
        let machine = settings
            .backend
            .create(Purpose::Untrusted, settings.lifetime)
            .await?;
        let job = settings.snapshot.checkout_job(settings.author);
        let ended = machine.run(job, settings.cancelled).await;
        let checked =
            ended.and_then(|ended| ended.check("unpacking the repository", settings.secrets));
        if checked.is_err() {
            machine.destroy().await;
        }
        checked.map(|()| machine)
    }

    async fn write(&self, path: &str, text: &str) -> Result<(), Obstacle> {
        let mut job = Job::new(WRITE_FILE).with("FILE", path);
        job.input = Input::Bytes(text.as_bytes());
        let ended = self
            .machine()
            .await?
            .run(job, self.settings.cancelled)
            .await?;
        self.check_file_job(&format!("writing {path}"), &ended)
    }

    async fn read(&self, path: &str) -> Result<String, Obstacle> {
        let job = Job::new(READ_FILE).with("FILE", path);
        let machine = self.machine().await?;
        let output = read_output(&**machine, job, MAX_FILE_BYTES, self.settings.cancelled).await?;
        self.check_file_job(&format!("reading {path}"), &output.outcome)?;
        Ok(File::decode(&output.bytes).text.to_string())
    }

    fn check_file_job(&self, doing: &str, ended: &JobOutcome) -> Result<(), Obstacle> {
        let checked = ended.check(doing, self.settings.secrets);
        checked.map_err(|error| Obstacle::Beyond(error.to_string()))
    }

    fn check(&self, tool: Tool, ended: &JobOutcome) -> Result<(), Obstacle> {
        let Some(failure) = ended.failure() else {
            return Ok(());
        };
        let name = tool.name();
        let said = self.settings.secrets.mask(&ended.tail);
        let said = last_bytes(said.trim(), MAX_COMPLAINT_BYTES);
        if ended.exit == Exit::Code(NOT_FOUND) {
            return Err(Obstacle::Beyond(format!(
                "the sandbox has no `{name}` ({said}); put it on the worker's PATH, or in AIRLOCK_SANDBOX_MOUNTS"
            )));
        }
        let blocked = self.settings.gateway.blocked_hosts().join(", ");
        let hint = match blocked.as_str() {
            "" => String::new(),
            hosts => format!("; it was kept from {hosts} (AIRLOCK_SANDBOX_ALLOWED_HOSTS)"),
        };
        Err(Obstacle::Beyond(format!(
            "`{name}` failed, as {failure}: {said}{hint}"
        )))
    }
}
