//! Runs the command line against a host. Each call starts a process, so none belongs in a loop that
//! polls.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use airlock_testkit::PATIENCE;
use serde_json::Value;
use tempfile::NamedTempFile;

use super::Host;

/// The path of the shipped binary.
pub const AIRLOCK: &str = env!("CARGO_BIN_EXE_airlock");

/// Gives the path of the binary that has the `probe` capability too.
pub(super) fn probe_host() -> PathBuf {
    Path::new(AIRLOCK).with_file_name("examples/probe_host")
}

/// How a command ended, and what it printed.
#[derive(Debug)]
pub struct Output {
    /// The exit code, or `None` if the command was killed at its timeout.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Parses the standard output.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|_| panic!("stdout is not JSON: {self:?}"))
    }

    /// Gives the message of a command that must have failed.
    #[track_caller]
    pub fn refusal(self) -> String {
        assert_eq!(self.code, Some(1), "{self:?}");
        assert_eq!(self.stdout, "", "{self:?}");
        self.stderr
    }
}

impl Host {
    /// Prepares a command in the host's folder, with the host's settings as its whole environment.
    pub fn command(&self, program: &Path, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command
            .args(arguments)
            .current_dir(self.folder.path())
            .env_clear()
            .envs(&self.settings)
            .env("AIRLOCK_URL", &self.url)
            .stdin(Stdio::null());
        command
    }

    /// Runs a command of the shipped binary.
    pub fn airlock(&self, arguments: &[&str]) -> Output {
        self.run_command(AIRLOCK.as_ref(), PATIENCE, arguments)
    }

    /// Runs a command that needs the `probe` capability.
    pub fn probing(&self, arguments: &[&str]) -> Output {
        self.run_command(&probe_host(), PATIENCE, arguments)
    }

    /// Runs a command that takes minutes.
    pub fn patiently(&self, arguments: &[&str]) -> Output {
        self.run_command(AIRLOCK.as_ref(), 30 * PATIENCE, arguments)
    }

    /// Runs a command with `--json`, and parses what it prints.
    pub fn json(&self, arguments: &[&str]) -> Value {
        self.airlock(&[arguments, &["--json"]].concat()).json()
    }

    /// Runs a definition with `airlock run --file`, to its end.
    pub fn run_definition(&self, definition: &Value) -> Output {
        // Tests that share a host must not share the file.
        let file = NamedTempFile::with_suffix_in(".yaml", &self.folder).unwrap();
        std::fs::write(&file, definition.to_string()).unwrap();
        self.airlock(&["run", "--file", file.path().to_str().unwrap(), "--json"])
    }

    fn run_command(&self, program: &Path, timeout: Duration, arguments: &[&str]) -> Output {
        let stdout = NamedTempFile::new().unwrap();
        let stderr = NamedTempFile::new().unwrap();
        let mut process = self
            .command(program, arguments)
            .stdout(stdout.reopen().unwrap())
            .stderr(stderr.reopen().unwrap())
            .spawn()
            .unwrap();
        let deadline = Instant::now() + timeout;
        while process.try_wait().unwrap().is_none() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(10));
        }
        process.kill().unwrap();
        Output {
            code: process.wait().unwrap().code(),
            stdout: std::fs::read_to_string(stdout).unwrap(),
            stderr: std::fs::read_to_string(stderr).unwrap(),
        }
    }
}
