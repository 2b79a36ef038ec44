//! Workflow definitions, and the activities that need no plugin.

mod built_in;
mod definition;
mod files;
mod log;
mod rows;
mod schema;

pub use built_in::{BuiltIn, BuiltInCall, BuiltIns, InputUse, Produced};
pub use definition::{Activity, Definition, Place, Stage};
pub use files::{MAX_DEFINITION_BYTES, MAX_ROWS_BYTES, parse_rows};
pub use log::Log;
pub use rows::{Rows, keep_rows_within};
pub use schema::Schema;

/// The setting that caps the rows of `query` and of the sinks.
pub const QUERY_ROWS_SETTING: &str = "WORKFLOW_QUERY_MAX_ROWS";
