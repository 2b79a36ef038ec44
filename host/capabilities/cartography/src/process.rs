//! Runs the program in a process group that ends with the call, and with this worker.

use std::io::PipeWriter;
use std::process::Stdio;
use std::time::Duration;

use airlock_machines::Tail;
use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;
use tokio::process::{Child, Command};

use crate::invocation::Invocation;

/// How long the program has between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(10);

/// How long the output is read once the group has ended. A process that left the group could hold
/// the pipe open for ever.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);

/// The script of the shell that leads the group. It kills the group when its standard input closes,
/// which happens even if this worker gets `kill -9`.
const TETHER: &str = "trap '' TERM; read -r _; kill -KILL 0";

/// How the program ended, and the last of what it printed.
pub struct Output<Reason> {
    pub exit: Exit<Reason>,
    pub tail: String,
}

/// How the program ended.
#[derive(PartialEq, Eq)]
pub enum Exit<Reason> {
    /// It exited by itself, with this code.
    Code(i32),
    /// A signal from elsewhere killed it.
    Signalled,
    /// The host stopped it.
    Stopped(Reason),
}

impl<Reason> Exit<Reason> {
    /// Gives the exit code, if the program exited by itself.
    pub fn code(&self) -> Option<i32> {
        match self {
            Self::Code(code) => Some(*code),
            Self::Signalled | Self::Stopped(_) => None,
        }
    }
}

/// Runs the program until it ends, or `stop` gives a reason. Dropping the future kills it.
pub async fn run<Reason>(
    invocation: &Invocation,
    stop: impl Future<Output = Reason>,
) -> Result<Output<Reason>> {
    let (reader, writer) = std::io::pipe()?;
    let group = Group::start(invocation, writer)?;
    let mut pipe = Receiver::from_owned_fd(reader.into())?;
    let mut tail = Tail::default();

    let mut supervising = std::pin::pin!(group.supervise(stop));
    let exit = tokio::select! {
        exit = &mut supervising => exit,
        () = drain(&mut pipe, &mut tail) => supervising.await,
    };
    tokio::time::timeout(DRAIN_TIMEOUT, drain(&mut pipe, &mut tail))
        .await
        .ok();
    Ok(Output {
        exit,
        tail: tail.into_text(),
    })
}

/// Reads until the pipe closes. Nothing is lost if it is dropped and called again.
async fn drain(pipe: &mut Receiver, tail: &mut Tail) {
    let mut buffer = vec![0; 64 << 10];
    while let Ok(length @ 1..) = pipe.read(&mut buffer).await {
        tail.push(&buffer[..length]);
    }
}

/// The program, and the shell that ties its process group to this worker.
struct Group {
    id: Pid,
    tether: Child,
    program: Child,
}

impl Group {
    /// Starts the program, with both of its outputs going to `output`.
    fn start(invocation: &Invocation, output: PipeWriter) -> Result<Self> {
        let tether = Command::new("/bin/sh")
            .args(["-c", TETHER])
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .process_group(0)
            .spawn()?;
        let id = tether
            .id()
            .and_then(|id| Pid::from_raw(id as i32))
            .context("the shell ended at once")?;
        let path = &invocation.program;
        let program = Command::new(path)
            .args(&invocation.arguments)
            .env_clear()
            .envs(&invocation.variables)
            .process_group(id.as_raw_nonzero().get())
            .stdin(Stdio::null())
            .stdout(output.try_clone()?)
            .stderr(output)
            .kill_on_drop(true)
            .spawn()
            .with_context(|| format!("cannot start {} (CARTOGRAPHY_BIN)", path.display()))?;
        Ok(Self {
            id,
            tether,
            program,
        })
    }

    /// Waits for the program or stops it, and then kills whatever is left of the group.
    async fn supervise<Reason>(mut self, stop: impl Future<Output = Reason>) -> Exit<Reason> {
        let exit = tokio::select! {
            status = self.program.wait() => match status.ok().and_then(|status| status.code()) {
                Some(code) => Exit::Code(code),
                None => Exit::Signalled,
            },
            reason = stop => {
                kill_process_group(self.id, Signal::TERM).ok();
                tokio::time::timeout(GRACE, self.program.wait()).await.ok();
                Exit::Stopped(reason)
            }
        };
        kill_process_group(self.id, Signal::KILL).ok();
        self.program.wait().await.ok();
        self.tether.wait().await.ok();
        exit
    }
}
