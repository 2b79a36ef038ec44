//! Keeps a replay on one core.
//!
//! Its two threads only ever take turns, several times for each task of the history. Waking the
//! other on a core that has gone idle takes longer than the turn itself.

use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

/// While it lives, this thread stays on its present core, as do the threads that it starts.
pub struct OneCore {
    allowed_before: CpuSet,
}

impl OneCore {
    /// Gives None if the system does not allow it.
    pub fn hold() -> Option<Self> {
        let allowed_before = sched_getaffinity(None).ok()?;
        let mut present = CpuSet::new();
        present.set(sched_getcpu());
        sched_setaffinity(None, &present).ok()?;
        Some(Self { allowed_before })
    }
}

impl Drop for OneCore {
    fn drop(&mut self) {
        sched_setaffinity(None, &self.allowed_before).ok();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allowed_cores() -> u32 {
        sched_getaffinity(None).unwrap().count()
    }

    #[test]
    fn a_thread_that_is_started_meanwhile_has_one_core() {
        let _one_core = OneCore::hold();
        assert_eq!(std::thread::spawn(allowed_cores).join().unwrap(), 1);
    }

    #[test]
    fn the_other_cores_are_given_back() {
        let before = allowed_cores();
        drop(OneCore::hold());
        assert_eq!(allowed_cores(), before);
    }
}
