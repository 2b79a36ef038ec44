//! Bubblewrap limits nothing, so memory and disk are watched from outside.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process};

use super::LocalSettings;

const INTERVAL: Duration = Duration::from_millis(250);
const MIN_FREE_DISK_BYTES: u64 = 128 << 20;

pub fn out_of_memory(settings: &LocalSettings) -> String {
    format!(
        "it used more than {} MB of memory (AIRLOCK_SANDBOX_MEMORY_MB)",
        settings.max_memory_bytes >> 20
    )
}

/// Gives the limit that the processes below `process` have passed.
pub async fn watch(process: u32, settings: &LocalSettings) -> String {
    loop {
        tokio::time::sleep(INTERVAL).await;
        let measure = move || {
            descendants(process)
                .into_iter()
                .map(own_memory)
                .sum::<u64>()
        };
        if settings.cgroup.is_none()
            && tokio::task::spawn_blocking(measure)
                .await
                .unwrap_or_default()
                > settings.max_memory_bytes
        {
            return out_of_memory(settings);
        }
        if rustix::fs::statvfs(&settings.folder)
            .is_ok_and(|disk| disk.f_bavail.saturating_mul(disk.f_frsize) < MIN_FREE_DISK_BYTES)
        {
            return "the disk of AIRLOCK_SANDBOX_DIR is nearly full".into();
        }
    }
}

/// Kills the first process of the job's namespace. The kernel ends the others before that one is gone.
pub async fn end_all(process: u32) {
    let Some(first) = descendants(process).first().copied() else {
        return;
    };
    Pid::from_raw(first as i32).map(|first| kill_process(first, Signal::KILL));
    for _ in 0..2000 {
        if !stat(first).is_some_and(|(state, parent)| state != "Z" && parent == process) {
            return;
        }
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

/// Each process comes before its own children.
fn descendants(process: u32) -> Vec<u32> {
    let mut children = HashMap::<u32, Vec<u32>>::new();
    for id in fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
    {
        stat(id)
            .into_iter()
            .for_each(|(_, parent)| children.entry(parent).or_default().push(id));
    }
    let (mut found, mut next) = (children.remove(&process).unwrap_or_default(), 0);
    while let Some(id) = found.get(next) {
        found.extend(children.remove(id).unwrap_or_default());
        next += 1;
    }
    found
}

/// Its state and its parent. They follow its name, which can be any bytes.
fn stat(process: u32) -> Option<(String, u32)> {
    let line = read_proc(process, "stat")?;
    let mut fields = line.rsplit_once(") ")?.1.split(' ');
    Some((fields.next()?.to_owned(), fields.next()?.parse().ok()?))
}

/// Without mapped files, which the kernel can take back.
fn own_memory(process: u32) -> u64 {
    let kilobytes = |line: &str| {
        let rest = ["RssAnon:", "RssShmem:", "VmSwap:"]
            .iter()
            .find_map(|name| line.strip_prefix(name))?;
        rest.split_whitespace().next()?.parse::<u64>().ok()
    };
    read_proc(process, "status")
        .unwrap_or_default()
        .lines()
        .filter_map(kilobytes)
        .sum::<u64>()
        << 10
}

fn read_proc(process: u32, file: &str) -> Option<String> {
    fs::read(format!("/proc/{process}/{file}"))
        .ok()
        .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

/// One job's own, below the one that the operator delegated.
pub struct Cgroup(PathBuf);

impl Cgroup {
    pub fn new(settings: &LocalSettings) -> Result<Option<Self>> {
        let Some(parent) = &settings.cgroup else {
            return Ok(None);
        };
        let cgroup = Self(parent.join(format!("airlock-{}", uuid::Uuid::new_v4().simple())));
        let limited = fs::create_dir(&cgroup.0).and_then(|()| {
            let file = if cgroup.0.join("memory.max").exists() {
                "memory.max"
            } else {
                "memory.limit_in_bytes"
            };
            cgroup.write(file, settings.max_memory_bytes)
        });
        limited.context("AIRLOCK_SANDBOX_CGROUP must be a cgroup that this user owns, with the memory controller on for its children")?;
        cgroup.write("memory.swap.max", 0).ok();
        Ok(Some(cgroup))
    }

    /// Takes in the job's own process, which waits for this and has no children yet.
    pub fn confine(&self, process: u32) -> Result<()> {
        let job = descendants(process).pop().context("the job is gone")?;
        self.write("cgroup.procs", job.into())
            .context("cannot move the job into AIRLOCK_SANDBOX_CGROUP")
    }

    pub fn has_killed(&self) -> bool {
        let events = ["memory.events", "memory.oom_control"]
            .map(|file| fs::read_to_string(self.0.join(file)).unwrap_or_default());
        events.concat().lines().any(|line| {
            line.strip_prefix("oom_kill ")
                .is_some_and(|count| count != "0")
        })
    }

    /// Creates no file, so that a plain folder is not taken for a cgroup.
    fn write(&self, file: &str, value: u64) -> std::io::Result<()> {
        std::io::Write::write_all(
            &mut fs::File::options().write(true).open(self.0.join(file))?,
            value.to_string().as_bytes(),
        )
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        fs::remove_dir(&self.0).ok();
    }
}
