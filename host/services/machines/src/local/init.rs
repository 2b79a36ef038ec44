//! The first program in a sandbox, which is this binary under another name. It gives up what
//! bubblewrap left it, and hands the host a listening socket from inside the sandbox's network.

use std::io::{IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::net::TcpListener;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};
use rustix::process::{Resource, Rlimit, setrlimit};

pub const PATH: &str = "/opt/airlock/init";

/// To be called first in `main`. It returns only outside a sandbox.
pub fn enter_if_asked() {
    if std::env::args_os()
        .next()
        .is_some_and(|program| program == PATH)
    {
        let Err(error) = enter();
        eprintln!("{error:#}");
        std::process::exit(125);
    }
}

fn enter() -> Result<std::convert::Infallible> {
    let [_, uid, max_processes, has_gateway, script] = &Vec::from_iter(std::env::args())[..] else {
        bail!("wrong arguments")
    };
    let listener = has_gateway
        .parse::<bool>()?
        .then(|| TcpListener::bind(airlock_gateway::ADDRESS))
        .transpose()?;
    let (input, sockets) = (
        std::io::stdin(),
        Vec::from_iter(listener.as_ref().map(AsFd::as_fd)),
    );
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut attached = SendAncillaryBuffer::new(&mut space);
    if !sockets.is_empty() {
        attached.push(SendAncillaryMessage::ScmRights(&sockets));
    }
    rustix::net::sendmsg(
        &input,
        &[IoSlice::new(b".")],
        &mut attached,
        SendFlags::empty(),
    )?;
    // One byte, unbuffered, as the job's own input follows it.
    ensure!(
        rustix::io::read(&input, &mut [0; 1])? == 1,
        "the worker is gone"
    );

    for (resource, limit) in [
        (Resource::Nproc, max_processes.parse()?),
        (Resource::Core, 0),
    ] {
        setrlimit(
            resource,
            Rlimit {
                current: Some(limit),
                maximum: Some(limit),
            },
        )?;
    }
    let mut shell = Command::new("/bin/sh");
    if rustix::process::geteuid().is_root() {
        shell.gid(uid.parse()?).uid(uid.parse()?);
    }
    let script = format!("mkdir -p {0} && cd {0} || exit\n{script}", crate::WORKSPACE);
    Err(shell.args(["-c", &script]).exec()).context("cannot start /bin/sh")
}

/// The host's side. None if the sandbox ended before it was ready.
pub fn hear_ready(socket: BorrowedFd<'_>) -> std::io::Result<Option<Option<TcpListener>>> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut attached = RecvAncillaryBuffer::new(&mut space);
    #[cfg(target_os = "linux")]
    let flags = RecvFlags::CMSG_CLOEXEC;
    #[cfg(not(target_os = "linux"))]
    let flags = RecvFlags::empty();
    let heard = rustix::net::recvmsg(
        socket,
        &mut [IoSliceMut::new(&mut [0])],
        &mut attached,
        flags,
    )?;
    let listener = attached.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut sockets) => sockets.next().map(TcpListener::from),
        _ => None,
    });
    Ok((heard.bytes > 0).then_some(listener))
}
