//! The seam between the ledger and the operator's database of advisories.

use airlock_findings::{Sighting, Survey};
use airlock_intake::Component;
use async_trait::async_trait;

/// The operator's advisories, as far as the ledger needs them.
#[async_trait]
pub trait Advisories: Send + Sync {
    /// Adds what is known and a sighting does not say: above all its advisory's other names, by
    /// which two sources' reports of one flaw become one finding.
    async fn complete(&self, sightings: &mut [Sighting]);

    /// Finds what some packages are affected by.
    async fn affecting(&self, components: &[Component]) -> Matches;
}

/// What some packages are affected by.
#[derive(Default)]
pub struct Matches {
    /// The flaws, and the packages that could not be checked.
    pub survey: Survey,
    /// Why those could not.
    pub gaps: Vec<String>,
}
