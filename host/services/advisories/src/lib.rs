//! Advisories, and the versions that they affect. They come from a database in OSV's format, and
//! from what a row says of itself.

mod advisory;
mod database;
mod download;
mod index;
mod local;
mod osv;
mod report;
#[cfg(test)]
mod tests;

pub use advisory::{Advisory, Span};
pub use database::{AdvisorySettings, AdvisorySource, Database, Known, SETTING};
pub use report::{Report, advisories_of};
