//! Runs the program in a process group that ends with the call, and with this worker.

use std::process::Stdio;
use std::time::Duration;

use airlock_machines::Tail;
use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;
use tokio::process::Command;

use crate::invocation::Invocation;

const GRACE: Duration = Duration::from_secs(10);
/// It leads the group, and kills it when its standard input closes, as that does even after `kill -9`.
const TETHER: &str = "trap '' TERM; read -r _; kill -KILL 0";

pub struct Ended<Reason> {
    /// Its exit code, if no signal ended it; or why it was stopped.
    pub exit: Result<Option<i32>, Reason>,
    pub tail: String,
}

pub async fn run<Reason>(
    invocation: &Invocation,
    stop: impl Future<Output = Reason>,
) -> Result<Ended<Reason>> {
    let mut tether = Command::new("/bin/sh")
        .args(["-c", TETHER])
        .env_clear()
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .process_group(0)
        .spawn()?;
    let group = tether
        .id()
        .and_then(|id| Pid::from_raw(id as i32))
        .context("the shell ended at once")?;
    let (reader, writer) = std::io::pipe()?;
    let mut command = Command::new(&invocation.program);
    command
        .args(&invocation.arguments)
        .env_clear()
        .envs(invocation.variables.iter().cloned())
        .process_group(group.as_raw_nonzero().get());
    let started = command
        .stdin(Stdio::null())
        .stdout(writer.try_clone()?)
        .stderr(writer)
        .kill_on_drop(true)
        .spawn();
    let mut child = started.with_context(|| {
        format!(
            "cannot start {} (CARTOGRAPHY_BIN)",
            invocation.program.display()
        )
    })?;
    drop(command);

    let (mut output, mut tail) = (Receiver::from_owned_fd(reader.into())?, Tail::default());
    let (finished, has_finished) = tokio::sync::oneshot::channel::<()>();
    let supervise = async {
        let exit = tokio::select! {
            status = child.wait() => Ok(status.ok().and_then(|status| status.code())),
            reason = stop => {
                kill_process_group(group, Signal::TERM).ok();
                tokio::time::timeout(GRACE, child.wait()).await.ok();
                Err(reason)
            }
        };
        kill_process_group(group, Signal::KILL).ok();
        drop(tokio::join!(child.wait(), tether.wait()));
        drop(finished);
        exit
    };
    let drain = async {
        let mut buffer = vec![0; 64 << 10];
        let read_all = async {
            while let Ok(length @ 1..) = output.read(&mut buffer).await {
                tail.push(&buffer[..length]);
            }
        };
        // A process that left the group could hold the pipe open for ever.
        let give_up = async {
            has_finished.await.ok();
            tokio::time::sleep(Duration::from_secs(1)).await;
        };
        tokio::select! { () = read_all => (), () = give_up => () }
    };
    let (exit, ()) = tokio::join!(supervise, drain);
    Ok(Ended {
        exit,
        tail: tail.into_text(),
    })
}
