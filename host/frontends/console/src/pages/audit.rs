//! The audit log: what was done in each user's name.

use airlock_store::{AuditFilter, AuditRecord, Profile};
use askama::Template;
use axum::Extension;
use axum::extract::{Query, State};
use chrono::{DateTime, TimeDelta, Utc};
use serde::Deserialize;

use crate::Console;
use crate::access::Visitor;
use crate::page::{PageResult, link, page};
use crate::parts::{Badge, Names, visible_users};

const RECORDS_PER_PAGE: u32 = 100;

/// The page's form, as it was typed. An empty field matches everything.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Filter {
    user: String,
    plugin: String,
    action: String,
    outcome: String,
    /// Milliseconds since the epoch.
    before: Option<i64>,
}

#[derive(Template)]
#[template(path = "audit.html")]
struct AuditPage<'a> {
    filter: &'a Filter,
    /// The users to filter by.
    users: Vec<Profile>,
    rows: Vec<Row>,
    /// The link to the next page.
    older: Option<String>,
}

struct Row {
    record: AuditRecord,
    user: String,
    outcome: Badge,
}

impl Filter {
    fn for_the_store(&self) -> AuditFilter {
        AuditFilter {
            user: self.user.clone(),
            plugin: self.plugin.trim().to_lowercase(),
            action: self.action.trim().to_lowercase(),
            outcome: self.outcome.clone(),
            before: self.before.and_then(DateTime::from_timestamp_millis),
            limit: Some(RECORDS_PER_PAGE),
        }
    }

    /// Links to the records after these, if these fill a page.
    fn link_to_older(&self, records: &[AuditRecord]) -> Option<String> {
        let oldest = records.get(RECORDS_PER_PAGE as usize - 1)?;
        let before = next_page_bound(records[0].recorded_at, oldest.recorded_at);
        let before = before.timestamp_millis().to_string();
        let query = [
            ("user", self.user.as_str()),
            ("plugin", &self.plugin),
            ("action", &self.action),
            ("outcome", &self.outcome),
            ("before", &before),
        ];
        Some(link("/audit", &query))
    }
}

/// Gives the time before which the next page starts.
///
/// That page repeats the last millisecond, so that none of its records falls between the two. If
/// this whole page is of one millisecond, repeating it would never get any further.
fn next_page_bound(newest: DateTime<Utc>, oldest: DateTime<Utc>) -> DateTime<Utc> {
    if oldest < newest {
        oldest + TimeDelta::milliseconds(1)
    } else {
        oldest
    }
}

/// Shows the newest records that match the filter.
pub async fn search(
    State(console): State<Console>,
    Extension(visitor): Extension<Visitor>,
    Query(filter): Query<Filter>,
) -> PageResult {
    let records = console
        .api
        .store
        .search_audit(&filter.for_the_store())
        .await?;
    let users = visible_users(&console, &visitor).await?;
    let names = Names::new(&users);
    let older = filter.link_to_older(&records);
    let row = |record: AuditRecord| Row {
        user: names.of(&record.entry.user),
        outcome: Badge::of(record.outcome),
        record,
    };
    let body = AuditPage {
        filter: &filter,
        users,
        rows: records.into_iter().map(row).collect(),
        older,
    };
    page("Audit log", &body)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(milliseconds: i64) -> DateTime<Utc> {
        DateTime::from_timestamp_millis(milliseconds).unwrap()
    }

    #[test]
    fn the_next_page_repeats_the_last_millisecond() {
        assert_eq!(next_page_bound(at(9), at(5)), at(6));
    }

    #[test]
    fn a_page_of_one_millisecond_is_not_repeated() {
        assert_eq!(next_page_bound(at(5), at(5)), at(5));
    }
}
