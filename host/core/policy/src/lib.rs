//! Who may do what, as pure functions: the host and the SDK's test harness both decide here.

mod action;
mod difference;
pub mod gate;
mod manifest;
mod scope;
mod standing;
mod user;

pub use action::{Action, Power};
pub use difference::asks_for_more;
pub use manifest::{Grant, Manifest, Phase, PublicSetting, RowInput};
pub use scope::{AuditEntry, Handle, Scope, Target};
pub use standing::{EnabledWorkflows, PluginStanding};
pub use user::{Role, User, actor};
