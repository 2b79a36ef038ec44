//! The user as whom a sandbox's jobs run.

/// Switched users come from this range of IDs, which systemd leaves unused.
const FIRST_SWITCHED_ID: u32 = 0x7000_0000;
const SWITCHED_IDS: u32 = 0x0f00_0000;
/// What the worker's own user is called inside a user namespace.
const MAPPED_ID: u32 = 1000;

#[derive(Clone, Copy)]
pub struct User {
    pub id: u32,
    /// Whether jobs really change to this user. Otherwise it is the worker's own, under another ID.
    pub is_switched: bool,
}

impl User {
    /// Chooses the user of a new sandbox. A worker that is root cannot just map its own user, whom
    /// no limit on processes binds, so it switches to one that `random` picks.
    pub fn for_sandbox(random: u32) -> Self {
        let is_switched = rustix::process::geteuid().is_root();
        let id = if is_switched {
            FIRST_SWITCHED_ID + random % SWITCHED_IDS
        } else {
            MAPPED_ID
        };
        Self { id, is_switched }
    }
}
