//! Who may do what, as pure functions: the host and the SDK's test harness both decide here.

mod action;
mod difference;
mod error;
pub mod evidence;
pub mod gate;
pub mod json;
mod limits;
mod manifest;
pub mod names;
pub mod patch;
mod prices;
pub mod raw_json;
mod repositories;
pub mod rows;
mod scope;
mod secrets;
mod standing;
mod user;

pub use action::{Action, Execution, Power};
pub use difference::asks_for_more;
pub use error::CallError;
pub use limits::Limits;
pub use manifest::{Grant, Manifest, PUBLIC_SETTINGS, Phase, RowInput};
pub use prices::{Price, Prices, Tokens};
pub use repositories::{Origin, Repositories};
pub use scope::{AuditEntry, Digest, Handle, Scope, Target};
pub use secrets::Secrets;
pub use standing::{EnabledWorkflows, PluginStanding};
pub use user::{Role, User, actor};
