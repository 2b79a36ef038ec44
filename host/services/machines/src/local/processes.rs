//! Finds, measures and ends a job's processes, through `/proc`.

use std::collections::HashMap;
use std::fs;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

/// How often, and how far apart, a killed process is looked for: ten seconds in all.
const EXIT_CHECKS: usize = 2000;
const EXIT_CHECK_INTERVAL: Duration = Duration::from_millis(5);
/// The lines of `status` that count as a process's own memory. Mapped files do not, as the kernel
/// can take them back.
const OWN_MEMORY: [&str; 3] = ["RssAnon:", "RssShmem:", "VmSwap:"];

/// Ends every process below `bubblewrap`, by killing the first one of the job's namespace. The
/// kernel ends the others before that one is gone.
pub async fn end_all(bubblewrap: u32) {
    let Some(first) = descendants(bubblewrap).first().copied() else {
        return;
    };
    if let Some(pid) = Pid::from_raw(first as i32) {
        kill_process(pid, Signal::KILL).ok();
    }
    for _ in 0..EXIT_CHECKS {
        let is_alive =
            Stat::of(first).is_some_and(|stat| !stat.is_zombie && stat.parent == bubblewrap);
        if !is_alive {
            return;
        }
        tokio::time::sleep(EXIT_CHECK_INTERVAL).await;
    }
}

/// Lists the processes below `process`. Each comes before its own children.
pub fn descendants(process: u32) -> Vec<u32> {
    let mut children = children_by_parent();
    let mut found = children.remove(&process).unwrap_or_default();
    let mut next = 0;
    while let Some(parent) = found.get(next) {
        found.extend(children.remove(parent).unwrap_or_default());
        next += 1;
    }
    found
}

fn children_by_parent() -> HashMap<u32, Vec<u32>> {
    let mut children = HashMap::<u32, Vec<u32>>::new();
    let Ok(entries) = fs::read_dir("/proc") else {
        return children;
    };
    for entry in entries.flatten() {
        if let Ok(process) = entry.file_name().to_string_lossy().parse()
            && let Some(stat) = Stat::of(process)
        {
            children.entry(stat.parent).or_default().push(process);
        }
    }
    children
}

/// The part of a process's `stat` that matters here.
#[derive(Debug, PartialEq)]
struct Stat {
    is_zombie: bool,
    parent: u32,
}

impl Stat {
    fn of(process: u32) -> Option<Self> {
        Self::parse(&read_proc(process, "stat")?)
    }

    fn parse(line: &str) -> Option<Self> {
        // The fields follow the process's name, which can be any bytes.
        let (_, after_name) = line.rsplit_once(") ")?;
        let mut fields = after_name.split(' ');
        let is_zombie = fields.next()? == "Z";
        let parent = fields.next()?.parse().ok()?;
        Some(Self { is_zombie, parent })
    }
}

/// Measures one process's own memory. One that is gone has none.
pub fn memory_bytes(process: u32) -> u64 {
    let status = read_proc(process, "status").unwrap_or_default();
    let kilobytes: u64 = status.lines().filter_map(own_kilobytes).sum();
    kilobytes << 10
}

/// Reads a line of `status`, if it is one of [`OWN_MEMORY`].
fn own_kilobytes(line: &str) -> Option<u64> {
    let amount = OWN_MEMORY.iter().find_map(|name| line.strip_prefix(name))?;
    amount.split_whitespace().next()?.parse().ok()
}

fn read_proc(process: u32, file: &str) -> Option<String> {
    let bytes = fs::read(format!("/proc/{process}/{file}")).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_processs_name_cannot_pass_for_its_state() {
        let expected = Stat {
            is_zombie: false,
            parent: 42,
        };
        assert_eq!(Stat::parse("7 (a) Z 1 b) S 42 7 7"), Some(expected));
    }

    #[test]
    fn mapped_files_do_not_count_as_memory() {
        let status = [
            "RssAnon:\t 1 kB",
            "RssFile:\t 2 kB",
            "RssShmem:\t 4 kB",
            "VmSwap:\t 8 kB",
        ];
        assert_eq!(status.map(own_kilobytes), [Some(1), None, Some(4), Some(8)]);
    }

    #[cfg(target_os = "linux")]
    #[tokio::test]
    async fn a_child_is_among_the_descendants() {
        let mut sleep = tokio::process::Command::new("sleep");
        let child = sleep.arg("600").kill_on_drop(true).spawn().unwrap();
        assert!(descendants(std::process::id()).contains(&child.id().unwrap()));
    }
}
