//! Has the kernel bound a job's memory, with either version of cgroups.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::{LocalSettings, processes};

/// One job's own cgroup, below the one that the operator delegated. Dropping it removes it.
pub struct Cgroup(PathBuf);

impl Cgroup {
    /// Makes a cgroup with the limit on memory, or gives None if the operator delegated none.
    pub fn new(settings: &LocalSettings) -> Result<Option<Self>> {
        let Some(parent) = &settings.cgroup else {
            return Ok(None);
        };
        let name = format!("airlock-{}", uuid::Uuid::new_v4().simple());
        let cgroup = Self(parent.join(name));
        cgroup.create(settings.max_memory_bytes).context(
            "AIRLOCK_SANDBOX_CGROUP must be a cgroup that this user owns, with the memory \
             controller on for its children",
        )?;
        cgroup.write("memory.swap.max", 0).ok();
        Ok(Some(cgroup))
    }

    fn create(&self, max_memory_bytes: u64) -> io::Result<()> {
        fs::create_dir(&self.0)?;
        let is_version_2 = self.0.join("memory.max").exists();
        if is_version_2 {
            self.write("memory.max", max_memory_bytes)
        } else {
            self.write("memory.limit_in_bytes", max_memory_bytes)
        }
    }

    /// Takes in the job's own process below `bubblewrap`. It waits for this, and so has no children
    /// yet.
    pub fn confine(&self, bubblewrap: u32) -> Result<()> {
        let job = processes::descendants(bubblewrap)
            .pop()
            .context("the job is gone")?;
        self.write("cgroup.procs", job.into())
            .context("cannot move the job into AIRLOCK_SANDBOX_CGROUP")
    }

    /// Tells whether the kernel has killed one of the job's processes for lack of memory.
    pub fn has_killed(&self) -> bool {
        self.counts_a_kill("memory.events") || self.counts_a_kill("memory.oom_control")
    }

    fn counts_a_kill(&self, file: &str) -> bool {
        let events = fs::read_to_string(self.0.join(file)).unwrap_or_default();
        events
            .lines()
            .filter_map(|line| line.strip_prefix("oom_kill "))
            .any(|count| count != "0")
    }

    /// Writes one of the cgroup's files. It creates none, so that a plain folder is not taken for a
    /// cgroup.
    fn write(&self, file: &str, value: u64) -> io::Result<()> {
        let mut file = File::options().write(true).open(self.0.join(file))?;
        file.write_all(value.to_string().as_bytes())
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        fs::remove_dir(&self.0).ok();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::local::for_tests::Fixture;

    #[test]
    fn a_plain_folder_is_not_taken_for_a_cgroup() {
        let mut fixture = Fixture::new();
        fixture.settings.cgroup = Some(fixture.path("bin"));
        let refusal = Cgroup::new(&fixture.settings).err().unwrap().to_string();
        assert!(refusal.starts_with("AIRLOCK_SANDBOX_CGROUP must be a cgroup"));
    }

    #[test]
    fn a_kill_is_seen_in_either_version() {
        for file in ["memory.events", "memory.oom_control"] {
            let fixture = Fixture::new();
            let events = fixture.file(&format!("cgroup/{file}"));
            let cgroup = Cgroup(fixture.path("cgroup"));
            fs::write(&events, "oom_kill_disable 1\noom_kill 0\n").unwrap();
            assert!(!cgroup.has_killed(), "{file}");
            fs::write(&events, "oom_kill 10\n").unwrap();
            assert!(cgroup.has_killed(), "{file}");
        }
    }
}
