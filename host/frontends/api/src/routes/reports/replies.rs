//! Reports, in the shapes that Seizu's client expects.

use airlock_store::{Document, Version};
use airlock_types::Actor;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::routes::documents::{Authorship, VersionStamp};

/// Says who can see a report.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "scope", rename_all = "lowercase")]
pub enum ReportAccess {
    Private,
    Public,
}

/// Names the report that a request changed.
#[derive(Serialize, JsonSchema)]
pub struct ReportRef {
    pub report_id: String,
}

/// What every reply about a report starts with. Airlock has no spaces, so those IDs are null.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ReportHeader {
    pub report_id: String,
    pub name: String,
    pub access: ReportAccess,
    space_id: (),
    subspace_id: (),
}

/// A report, without its configuration.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ReportItem {
    #[serde(flatten)]
    pub header: ReportHeader,
    #[serde(flatten)]
    pub authorship: Authorship,
    pub pinned: bool,
}

/// A page of the reports that the caller can see.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ReportPage {
    pub reports: Vec<ReportItem>,
    /// How many reports there are on all pages together.
    pub total: usize,
    /// The number of this page. The first is 1.
    pub page: usize,
    pub per_page: usize,
}

/// One version of a report.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ReportVersion {
    #[serde(flatten)]
    pub header: ReportHeader,
    pub report_created_by: Actor,
    pub report_updated_by: Actor,
    #[serde(flatten)]
    pub stamp: VersionStamp,
    /// Its rows and panels, as they were saved.
    pub config: Value,
}

impl From<&Document> for ReportHeader {
    fn from(report: &Document) -> Self {
        let access = if report.is_public() {
            ReportAccess::Public
        } else {
            ReportAccess::Private
        };
        Self {
            report_id: report.key.id.clone(),
            name: report.name.clone(),
            access,
            space_id: (),
            subspace_id: (),
        }
    }
}

impl From<&Document> for ReportItem {
    fn from(report: &Document) -> Self {
        Self {
            header: report.into(),
            authorship: report.into(),
            pinned: is_pinned(report),
        }
    }
}

impl ReportVersion {
    pub(super) fn new(report: &Document, version: Version) -> Self {
        Self {
            header: report.into(),
            report_created_by: report.created_by.clone(),
            report_updated_by: report.updated_by.clone(),
            stamp: VersionStamp::from(&version),
            config: version.body,
        }
    }
}

pub(super) fn is_pinned(report: &Document) -> bool {
    report.state["pinned"] == true
}
