//! One job, from its start to the end of its last process.

use std::future::pending;
use std::os::fd::{AsFd, OwnedFd};
use std::process::Stdio;

use airlock_types::CallError;
use anyhow::{Context, Result};
use tokio::io::{AsyncReadExt, AsyncWriteExt, Interest};
use tokio::net::{TcpListener, UnixStream};
use tokio::process::Child;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::limits::{self, Cgroup};
use super::{Sandbox, init};
use crate::capture::{Capture, timed_out};
use crate::{Ended, Input, Job, Stopped, lost, unavailable};

pub async fn run(
    sandbox: &Sandbox,
    job: Job<'_>,
    cancelled: &CancellationToken,
) -> Result<Ended, CallError> {
    let (settings, began) = (&sandbox.ground.settings, Instant::now());
    let timeout = job
        .timeout
        .min(sandbox.deadline.saturating_duration_since(began));
    let cgroup = Cgroup::new(settings).map_err(unavailable)?;
    let mut capture = Capture::new(&job, settings.max_output_bytes).await?;
    let (mut child, socket) = spawn(sandbox, &job).map_err(unavailable)?;
    let process = child.id().unwrap_or_default();

    let exit = tokio::select! {
        biased;
        () = cancelled.cancelled() => Err(CallError::Cancelled),
        () = sandbox.destroyed.cancelled() => Err(lost("it was destroyed")),
        () = tokio::time::sleep(timeout) => Ok(Err(timed_out(timeout))),
        limit = limits::watch(process, settings) => Ok(Err(Stopped::Limit(limit))),
        fault = attend(socket, &job, process, cgroup.as_ref(), began) => Err(unavailable(fault)),
        exit = drain(&mut child, &mut capture) => exit.map_err(unavailable),
    };
    if child.id().is_some() {
        limits::end_all(process).await;
        child.kill().await.ok();
    }
    let was_starved = cgroup.is_some_and(|cgroup| cgroup.has_killed());
    capture
        .end(if was_starved {
            Err(Stopped::Limit(limits::out_of_memory(settings)))
        } else {
            exit?
        })
        .await
}

/// Bubblewrap dies with the thread that started it, and the runtime's threads last.
fn spawn(sandbox: &Sandbox, job: &Job<'_>) -> Result<(Child, UnixStream)> {
    let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
    ours.set_nonblocking(true)?;
    let mut command = sandbox.ground.view.command(sandbox, job.gateway.is_some());
    command.arg(job.script).envs(job.variables.iter().cloned());
    command
        .stdin(OwnedFd::from(theirs))
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    Ok((
        command.process_group(0).kill_on_drop(true).spawn()?,
        UnixStream::from_std(ours)?,
    ))
}

/// Lets the job begin once it is confined, feeds it, and serves its gateway. Returns only on a fault.
async fn attend(
    mut socket: UnixStream,
    job: &Job<'_>,
    process: u32,
    cgroup: Option<&Cgroup>,
    began: Instant,
) -> anyhow::Error {
    let attended = async {
        let heard = socket
            .async_io(Interest::READABLE, || init::hear_ready(socket.as_fd()))
            .await;
        let Ok(Some(listener)) = heard else {
            return pending().await;
        };
        cgroup.map(|cgroup| cgroup.confine(process)).transpose()?;
        metrics::gauge!("airlock_sandbox_start_seconds").set(began.elapsed());
        let feed = async {
            socket.write_all(b".").await?;
            // A job need not read all of its input.
            match job.input {
                Input::Bytes(bytes) => drop(socket.write_all(bytes).await),
                Input::File(path) => drop(
                    tokio::io::copy(&mut tokio::fs::File::open(path).await?, &mut socket).await,
                ),
            }
            socket.shutdown().await.ok();
            anyhow::Ok(())
        };
        let serve = async {
            let Some((gateway, listener)) = job.gateway.clone().zip(listener) else {
                return pending().await;
            };
            listener.set_nonblocking(true)?;
            Err::<std::convert::Infallible, _>(
                gateway.serve(TcpListener::from_std(listener)?).await,
            )
            .context("its gateway stopped")
        };
        tokio::try_join!(feed, serve)
    };
    let Err(fault) = attended.await;
    fault
}

async fn drain(child: &mut Child, capture: &mut Capture) -> Result<Result<i32, Stopped>> {
    let (mut output, mut errors) = child
        .stdout
        .take()
        .zip(child.stderr.take())
        .context("it has no pipes")?;
    let ([mut first, mut second], mut is_open) =
        ([vec![0; 64 << 10], vec![0; 16 << 10]], [true; 2]);
    while is_open.contains(&true) {
        let (bytes, stream) = tokio::select! {
            read = output.read(&mut first), if is_open[0] => (&first[..read?], 0),
            read = errors.read(&mut second), if is_open[1] => (&second[..read?], 1),
        };
        is_open[stream] = !bytes.is_empty();
        if let Err(stopped) = capture.take(bytes, stream == 0).await {
            return Ok(Err(stopped));
        }
    }
    Ok(child
        .wait()
        .await?
        .code()
        .ok_or_else(|| Stopped::Limit("something on the worker killed it".into())))
}
