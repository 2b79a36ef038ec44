//! The ledger of findings. The API, the built-ins and the capability all work through it.

#![warn(missing_docs)]

mod advisories;
mod deciding;
mod entry;
mod export;
mod filter;
mod importing;
mod listing;
mod overview;
mod recording;
mod settings;
mod statements;
#[cfg(test)]
mod tests;
mod turns;

use std::sync::Arc;

use airlock_policy::Reach;
use airlock_store::Store;

pub use advisories::{Advisories, Matches};
pub use deciding::{Chosen, Decided, Terms};
pub use entry::Entry;
pub use export::{Format, to_csv};
pub use filter::Filter;
pub use importing::{ImportOptions, Imported};
pub use listing::{Detail, Page};
pub use overview::{Overview, SeverityFigures, Week};
pub use settings::Settings;
pub use turns::{Batch, Unit, Wanted};

/// The findings of all repositories.
pub struct Ledger {
    /// Where they are kept.
    pub store: Store,
    /// The operator's deadlines and teams.
    pub settings: Settings,
    /// What repositories are called, and which of them runs may reach.
    pub reach: Reach,
    /// What fills the gaps of a report.
    pub advisories: Arc<dyn Advisories>,
}
