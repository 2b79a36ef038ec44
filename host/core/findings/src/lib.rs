//! What a finding is, and the rules by which its state changes. There is no I/O here.
//!
//! A source, such as a scan or an imported report, gives [`Sighting`]s. A [`Book`] holds one
//! repository's [`Finding`]s, works those in, and notes each change as an [`Event`].

#![warn(missing_docs)]

mod blind_spots;
mod book;
mod event;
mod finding;
mod package;
mod sighting;
mod source;
mod state;
mod tally;

pub use blind_spots::BlindSpot;
pub use book::{Book, Changes, Effort, Outcome, Revision, Vouching};
pub use event::{Event, EventKind, Occasion};
pub use finding::{Account, Finding, FindingId, Rating, Turn};
pub use package::Package;
pub use sighting::{Facts, Sighting, Survey};
pub use source::Source;
pub use state::{Acceptance, Justification, Progress, State};
pub use tally::{Tally, TallyKey, week_of};
