//! Seeds the file's reports, which become public, and its choice of dashboard.

use std::collections::{BTreeSet, HashMap};

use airlock_definition::library::{check_name, check_report};
use airlock_store::{Change, Kind, new_id};
use airlock_types::{Permission, Refusal};
use serde_json::{Map, Value, json};

use super::{NAME_USED_TWICE, Seeding};
use crate::library::name_in;
use crate::{Problem, parse_at};

/// A report of the file, with Seizu's placement of it taken out of its configuration.
struct FileReport {
    name: String,
    config: Value,
    is_pinned: bool,
    has_space: bool,
}

impl FileReport {
    /// Parses and checks a report, and adds its name to the `names` that the file has used.
    fn read(item: &Value, names: &mut BTreeSet<String>) -> Result<Self, Problem> {
        let mut config: Map<String, Value> = parse_at(item)?;
        let name = name_in(item).to_owned();
        check_name(&name)?;
        if !names.insert(name.clone()) {
            return Err(NAME_USED_TWICE.into());
        }
        check_report(&config)?;
        let pinned = config.shift_remove("pinned").unwrap_or_default();
        let space = config.shift_remove("space").unwrap_or_default();
        config.shift_remove("subspace");
        Ok(Self {
            name,
            config: config.into(),
            is_pinned: pinned == true,
            has_space: !space.is_null(),
        })
    }
}

impl Seeding<'_> {
    /// Adds the file's reports. Gives the ID of each, by its key in the file.
    pub(super) async fn add_reports(&mut self) -> Result<HashMap<String, String>, Refusal> {
        let file = self.file;
        let mut ids = HashMap::new();
        let mut names = BTreeSet::new();
        for entry in file.entries(&["reports"], file.section("reports"))? {
            let label = format!("report {:?}", entry.key);
            let report = FileReport::read(entry.value, &mut names)
                .map_err(|problem| file.refusal(&["reports", &entry.key], &label, problem))?;
            if report.has_space {
                self.seeded.unused.push(format!("the space of {label}"));
            }
            let id = self.add_report(label, report).await?;
            ids.insert(entry.key, id);
        }
        Ok(ids)
    }

    /// Gives the ID of the report that the file makes the dashboard, if it names one.
    pub(super) fn dashboard(
        &self,
        report_ids: &HashMap<String, String>,
    ) -> Result<Option<String>, Refusal> {
        let key = self.file.section("dashboard");
        if key.is_null() {
            return Ok(None);
        }
        self.user
            .check(Some(Permission::ReportsSetDashboard))
            .map_err(Refusal::Denied)?;
        let Some(id) = key.as_str().and_then(|key| report_ids.get(key)) else {
            let reason = "it must be the key of one of the `reports`";
            return Err(self.file.refusal(&["dashboard"], "`dashboard`", reason));
        };
        Ok(Some(id.clone()))
    }

    /// Adds one report, as the next version of a stored one with its name. Gives its ID.
    async fn add_report(&mut self, label: String, report: FileReport) -> Result<String, Refusal> {
        let namesakes = self
            .workflows
            .store
            .find(Kind::Report, &report.name)
            .await?;
        // Someone else's private report is not this user's to see, let alone to publish.
        let old = namesakes
            .iter()
            .find(|old| old.is_visible_to(&self.user.id));
        let id = match old {
            Some(old) => old.key.id.clone(),
            None => new_id(),
        };
        let state = json!({ "public": true, "pinned": report.is_pinned });
        if old.is_some_and(|old| old.state == state && old.body == report.config) {
            self.seeded.unchanged.push(label);
            return Ok(id);
        }
        let change = Change {
            key: Kind::Report.key(&id),
            is_new: old.is_none(),
            name: report.name,
            body: report.config,
            state: Some(state),
            comment: None,
        };
        self.add(label, change)?;
        Ok(id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn placement_is_kept_out_of_the_configuration() {
        let item = json!({ "name": "A", "pinned": true, "space": "s", "subspace": "t" });
        let report = FileReport::read(&item, &mut BTreeSet::new()).unwrap();
        assert_eq!(report.config, json!({ "name": "A" }));
        assert!(report.is_pinned && report.has_space);
    }

    #[test]
    fn a_name_is_taken_only_once() {
        let item = json!({ "name": "A" });
        let mut names = BTreeSet::new();
        FileReport::read(&item, &mut names).unwrap();
        let problem = FileReport::read(&item, &mut names).err().unwrap();
        assert_eq!(problem.message, NAME_USED_TWICE);
    }
}
