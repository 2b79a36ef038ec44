//! Runs the host's own git scripts on this computer, for commands that a person runs on a folder.

use std::fs::File;
use std::io::{Seek, Write};
use std::process::Stdio;

use airlock_machines::{Exit, Input, Job, JobOutcome, Machine};
use airlock_types::CallError;
use async_trait::async_trait;
use tempfile::TempDir;
use tokio::process::Command;
use tokio_util::sync::CancellationToken;

/// What git takes from the person's environment. Others could point it at another repository.
const INHERITED: [&str; 3] = ["PATH", "HOME", "XDG_CONFIG_HOME"];

/// A temporary folder in which jobs run with no isolation.
pub struct Shell(pub TempDir);

#[async_trait]
impl Machine for Shell {
    fn id(&self) -> &str {
        "this computer"
    }

    async fn run(&self, job: Job<'_>, _: &CancellationToken) -> Result<JobOutcome, CallError> {
        let ran = self.try_run(job).await;
        ran.map_err(|error| CallError::Failed(format!("git could not be run: {error}")))
    }

    async fn destroy(&self) {}
}

impl Shell {
    async fn try_run(&self, job: Job<'_>) -> std::io::Result<JobOutcome> {
        let input = match job.input {
            Input::File(path) => File::open(path)?,
            Input::Bytes(bytes) => {
                let mut file = tempfile::tempfile()?;
                file.write_all(bytes)?;
                file.rewind()?;
                file
            }
        };
        let output = match job.output {
            Some(output) => File::create(output.path)?.into(),
            None => Stdio::null(),
        };
        let inherited = INHERITED
            .into_iter()
            .filter_map(|name| Some((name, std::env::var_os(name)?)));
        let child = Command::new("sh")
            .args(["-c", job.script])
            .env_clear()
            .envs(inherited)
            .envs(job.variables)
            .env("GIT_NO_REPLACE_OBJECTS", "1")
            .current_dir(&self.0)
            .stdin(input)
            .stdout(output)
            .stderr(Stdio::piped())
            .spawn()?;
        let ended = child.wait_with_output().await?;
        Ok(JobOutcome {
            exit: ended
                .status
                .code()
                .map_or(Exit::limit("it was killed"), Exit::Code),
            tail: String::from_utf8_lossy(&ended.stderr).into_owned(),
        })
    }
}
