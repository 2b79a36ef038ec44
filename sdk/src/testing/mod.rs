//! Runs a plugin natively, with stubs for its capabilities and in virtual time. Phases, grants,
//! settings and rows are decided by the same code as in the host. Fuel, memory and sizes are not
//! limited.

// A plugin's call enters at `host`, which has the functions of the real host. They act on the
// `world`, and block through `threads`.
mod calls;
mod fixture;
mod harness;
pub(crate) mod host;
mod manifest;
mod report;
mod run;
mod semaphores;
mod state;
mod stubs;
mod threads;
mod world;

pub use harness::Harness;
#[doc(hidden)]
pub use manifest::actions;
pub use report::{Report, Status};

/// The host's default cap on the rows of an input and of a query.
const MAX_ROWS: usize = 200;
/// The setting behind the cap on an input.
const MAX_ROWS_SETTING: &str = "TEMPORAL_WORKFLOW_MAX_RESULT_ROWS";
