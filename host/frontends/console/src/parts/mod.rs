//! Pieces that several pages show. Each escapes what it is given.

mod badge;
mod diff;
mod drawing;
mod markdown;
mod names;
mod time;
mod timeline;
mod value;

use serde::Serialize;
use serde_json::json;

pub use badge::Badge;
pub use diff::Diff;
pub use drawing::Drawing;
pub use markdown::markdown;
pub use names::{Names, visible_users};
pub use time::{When, took};
pub use timeline::{EnteredPhase, Lane, Timeline};
pub use value::value_html;

/// Writes a value as YAML or, should that fail, as JSON, which is YAML too.
pub fn yaml(value: &impl Serialize) -> String {
    serde_saphyr::to_string(value).unwrap_or_else(|_| json!(value).to_string())
}
