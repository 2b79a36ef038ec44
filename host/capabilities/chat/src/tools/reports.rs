//! Tools for versioned reports. They see what the run's user sees.

use airlock_definition::library::{check_name, check_report};
use airlock_policy::gate::matches_any;
use airlock_protocol::Verdict;
use airlock_store::Document;
use airlock_types::{CallError, Permission};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Kind, NoArguments, Tool, Toolbox, arguments};
use crate::host::wit::ReportVersion;

/// Older rows stay in the older versions.
const MAX_ROWS_KEPT: usize = 100;

#[derive(Clone, Copy)]
pub enum Operation {
    List,
    Get,
    Create,
    CreateVersion,
}

#[derive(Deserialize, JsonSchema)]
struct ById {
    report_id: String,
}

#[derive(Deserialize, JsonSchema)]
struct ByName {
    name: String,
}

#[derive(Deserialize, JsonSchema)]
struct NewVersion {
    report_id: String,
    /// Such as {"rows": [{"name": "Findings", "panels": [{"type": "markdown", "w": 12, "markdown": "..."}]}]}
    config: Map<String, Value>,
    /// What this version changes
    #[serde(default)]
    #[schemars(with = "String")]
    comment: Option<String>,
    /// Keeps the report's present rows below the new ones, so that they need not be repeated
    #[serde(default)]
    keep_rows: bool,
}

pub fn tools() -> [(&'static str, Tool); 4] {
    const READ: &[Permission] = &[Permission::ReportsRead];
    const WRITE: &[Permission] = &[Permission::ReportsWrite];
    let create = "Gives the report with this name, and makes an empty one if there is none.";
    [
        (
            "reports__list",
            Tool::built_in::<NoArguments>(
                "Lists the reports, with their IDs.",
                READ,
                false,
                Kind::Reports(Operation::List),
            ),
        ),
        (
            "reports__get",
            Tool::built_in::<ById>(
                "Gives the newest version of a report.",
                READ,
                false,
                Kind::Reports(Operation::Get),
            ),
        ),
        (
            "reports__create",
            Tool::built_in::<ByName>(create, WRITE, true, Kind::Reports(Operation::Create)),
        ),
        (
            "reports__create_version",
            Tool::built_in::<NewVersion>(
                "Saves a new version of a report.",
                WRITE,
                true,
                Kind::Reports(Operation::CreateVersion),
            ),
        ),
    ]
}

fn about(report: &Document) -> Value {
    json!({ "report_id": report.key.id, "name": report.name, "version": report.version })
}

impl Toolbox<'_> {
    pub(super) async fn use_reports(
        &self,
        tool: &str,
        operation: Operation,
        given: &Value,
    ) -> Result<Value, CallError> {
        let (store, user) = (&self.chat.store, &self.caller.entry.user);
        match operation {
            Operation::List => Ok(
                json!({ "reports": Vec::from_iter(store.reports(user).await.map_err(CallError::store)?.iter().map(about)) }),
            ),
            Operation::Get => {
                let report = self.find(&arguments::<ById>(given)?.report_id).await?;
                let mut found = about(&report);
                found["config"] = report.body;
                Ok(found)
            }
            Operation::Create => {
                let ByName { name } = arguments(given)?;
                self.check_writable(&name)?;
                self.audit(tool, &name.as_str().into(), Verdict::Allowed)
                    .await?;
                Ok(about(
                    &store
                        .ensure_report(&name, user)
                        .await
                        .map_err(CallError::store)?,
                ))
            }
            Operation::CreateVersion => self.add_version(tool, arguments(given)?).await,
        }
    }

    async fn add_version(&self, tool: &str, version: NewVersion) -> Result<Value, CallError> {
        let NewVersion {
            report_id,
            mut config,
            comment,
            keep_rows,
        } = version;
        let (store, user, report) = (
            &self.chat.store,
            &self.caller.entry.user,
            self.find(&report_id).await?,
        );
        // A version can rename its report, so both names count.
        let name = config
            .entry("name")
            .or_insert_with(|| report.name.as_str().into())
            .as_str()
            .unwrap_or_default()
            .to_owned();
        self.check_writable(&report.name)
            .and_then(|()| self.check_writable(&name))?;
        if !config.get("rows").is_some_and(Value::is_array) {
            return Err(CallError::Invalid(
                "`config` needs `rows`, a list of rows that each have `panels`".into(),
            ));
        }
        check_report(&config).map_err(CallError::Invalid)?;
        config.entry("schema_version").or_insert(1.into());
        self.audit(tool, &name.as_str().into(), Verdict::Allowed)
            .await?;
        let config = |newest: Value| {
            if keep_rows && let Value::Object(newest) = newest {
                carry_over(newest, &mut config);
            }
            config.into()
        };
        let version = store
            .add_report_version(report.key.clone(), name.clone(), config, comment, user)
            .await
            .map_err(CallError::store)?;
        let written = json!({ "report_id": report_id, "name": name, "version": version });
        self.state
            .lock()
            .outcome
            .reports_written
            .push(ReportVersion {
                id: report_id,
                name,
                version: version.unsigned_abs(),
            });
        if self.request.publish_reports && report.is_owned_by(user) {
            store
                .set_state(&report.key, "public", true)
                .await
                .map_err(CallError::store)?;
        }
        Ok(written)
    }

    async fn find(&self, id: &str) -> Result<Document, CallError> {
        let found = self
            .chat
            .store
            .report(id, &self.caller.entry.user)
            .await
            .map_err(CallError::store)?;
        found.ok_or_else(|| {
            CallError::NotFound(
                "no report has this `report_id`; `reports__list` gives the IDs".into(),
            )
        })
    }

    fn check_writable(&self, name: &str) -> Result<(), CallError> {
        check_name(name).map_err(CallError::Invalid)?;
        let is_listed = self
            .request
            .reports
            .as_ref()
            .is_none_or(|listed| listed.iter().any(|listed| listed == name));
        if is_listed && matches_any(&self.call.patterns, &format!("report:{name}")) {
            return Ok(());
        }
        Err(CallError::Denied(format!(
            "this session may not write the report {name:?}"
        )))
    }
}

/// The old rows go below the new ones, and keep the queries and inputs that they may use.
fn carry_over(old: Map<String, Value>, new: &mut Map<String, Value>) {
    for (key, kept) in old {
        match (key.as_str(), new.get_mut(&key), kept) {
            ("rows", Some(Value::Array(rows)), Value::Array(kept)) => {
                rows.extend(kept.into_iter().take(MAX_ROWS_KEPT))
            }
            ("inputs", Some(Value::Array(inputs)), Value::Array(mut kept)) => {
                kept.retain(|old| {
                    inputs
                        .iter()
                        .all(|input| input["input_id"] != old["input_id"])
                });
                inputs.extend(kept);
            }
            ("queries", Some(Value::Object(queries)), Value::Object(mut kept)) => {
                kept.retain(|name, _| !queries.contains_key(name));
                queries.extend(kept);
            }
            (_, None, kept) => drop(new.insert(key, kept)),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kept_rows_keep_their_queries_and_inputs() {
        let config = |value| serde_json::from_value::<Map<_, _>>(value).unwrap();
        let (one, two) = (json!({ "input_id": "one" }), json!({ "input_id": "two" }));
        let old = json!({ "rows": [1], "queries": { "a": "old", "b": "old" }, "inputs": [one, two], "other": 1 });
        let mut new = config(json!({ "rows": [2], "queries": { "b": "new" }, "inputs": [two] }));
        carry_over(config(old), &mut new);
        let merged = json!({ "rows": [2, 1], "queries": { "a": "old", "b": "new" }, "inputs": [two, one], "other": 1 });
        assert_eq!(new, config(merged));
    }
}
