//! One of Seizu's documents, and how its parts read in Airlock's terms.

use std::collections::BTreeMap;

use airlock_definition::library::{check_id, check_name};
use airlock_definition::{GraphAccess, StoredWorkflow, Workflow};
use airlock_store::{Identity, Key, Kind, OWN_ISSUER, derived_id};
use chrono::{DateTime, NaiveDateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::library::name_in;
use crate::{checked_body, parse_at};

const WORKFLOW_FIELDS: [&str; 6] = [
    "name",
    "enabled",
    "schedule",
    "watch_scans",
    "stages",
    "trigger_workflows",
];
const MAX_ID_DIGITS: usize = 32;

/// One of Seizu's documents, with its versions.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct ImportItem {
    pub kind: Kind,
    /// The set of a tool or a skill. It is empty for the rest.
    pub parent: String,
    /// Seizu's ID for the document.
    pub id: String,
    /// The document, as Seizu's API lists it.
    pub listed: Value,
    /// Its versions as Seizu's API gives them, oldest first. They need not start at the first.
    pub versions: Vec<Value>,
    /// A report's authors, by Seizu's ID for them.
    pub users: BTreeMap<String, Value>,
    pub is_dashboard: bool,
    /// Whether only to say what would become of it.
    pub dry_run: bool,
}

/// What the store holds of one version.
pub(super) struct Content {
    pub name: String,
    pub body: Value,
}

impl ImportItem {
    /// Gives the key that the document has in Airlock.
    pub(super) fn key(&self) -> Result<Key, String> {
        let kind = self.kind;
        match kind {
            Kind::Workflow => Ok(kind.key(&workflow_id(&self.id))),
            Kind::Report | Kind::Role if is_numeric_id(&self.id) => Ok(kind.key(&self.id)),
            Kind::Report | Kind::Role => Ok(kind.key(&derived_id(&self.id))),
            Kind::Toolset | Kind::Skillset => {
                check_id(&self.id)?;
                Ok(kind.key(&self.id))
            }
            Kind::Tool | Kind::Skill => {
                check_id(&self.id)?;
                check_id(&self.parent)?;
                Ok(Key {
                    kind,
                    parent: self.parent.clone(),
                    id: self.id.clone(),
                })
            }
        }
    }

    pub(super) fn is_private(&self) -> bool {
        self.listed["access"]["scope"] == "private"
    }

    /// Gives the `state` that the document starts with in Airlock.
    pub(super) fn first_state(&self) -> Value {
        json!({
            "public": self.listed["access"]["scope"] == "public",
            "pinned": self.listed["pinned"] == true,
        })
    }

    /// Reads a version, and checks it by Airlock's rules.
    pub(super) fn checked_content(
        &self,
        graph: &dyn GraphAccess,
        version: &Value,
    ) -> Result<Content, String> {
        let name = name_in(version).to_owned();
        check_name(&name)?;
        let body = match self.kind {
            Kind::Report if version["config"].is_object() => self.unchecked_body(version),
            Kind::Report => return Err("its `config` is not an object".into()),
            Kind::Workflow => json!(checked_workflow(version)?),
            Kind::Role | Kind::Toolset | Kind::Tool | Kind::Skillset | Kind::Skill => {
                checked_body(graph, self.kind, version).map_err(|problem| problem.message)?
            }
        };
        Ok(Content { name, body })
    }

    /// Gives a version's body as Seizu has it.
    pub(super) fn unchecked_body(&self, version: &Value) -> Value {
        match self.kind {
            Kind::Report => version["config"].clone(),
            Kind::Workflow => json!({ "workflow": workflow_fields(version) }),
            Kind::Role | Kind::Toolset | Kind::Tool | Kind::Skillset | Kind::Skill => {
                version.clone()
            }
        }
    }

    /// Gives the identity, with no role, of the report's author that Seizu calls `seizu_id`.
    pub(super) fn author(&self, seizu_id: &Value) -> Option<Identity> {
        if self.kind != Kind::Report {
            return None;
        }
        let mut fields = self.users.get(seizu_id.as_str()?)?.as_object()?.clone();
        fields.insert("role".into(), "".into());
        let identity: Identity = serde_json::from_value(fields.into()).ok()?;
        // No database takes this character.
        let has_nul = json!(identity).to_string().contains(r"\u0000");
        if has_nul || identity.iss == OWN_ISSUER {
            return None;
        }
        Some(identity)
    }
}

/// Gives Seizu's number for a version.
pub(super) fn number_of(version: &Value) -> i64 {
    version["version"].as_i64().unwrap_or(0)
}

/// Says when a version was made, if that can be read. A time with no zone is in UTC.
pub(super) fn created_at(version: &Value) -> Option<DateTime<Utc>> {
    let text = version["created_at"].as_str()?;
    if let Ok(time) = text.parse() {
        return Some(time);
    }
    let zoneless: NaiveDateTime = text.parse().ok()?;
    Some(zoneless.and_utc())
}

/// Derives a workflow's ID from Seizu's. With the same ID, both would claim one Temporal Schedule.
fn workflow_id(seizu_id: &str) -> String {
    derived_id(&format!("seizu workflow {seizu_id}"))
}

fn is_numeric_id(id: &str) -> bool {
    (1..=MAX_ID_DIGITS).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_digit())
}

fn checked_workflow(version: &Value) -> Result<StoredWorkflow, String> {
    let mut workflow: Workflow =
        parse_at(workflow_fields(version)).map_err(|problem| problem.message)?;
    for triggered in &mut workflow.trigger_workflows {
        *triggered = workflow_id(triggered);
    }
    workflow.checked()
}

/// Picks the fields that define a workflow out of one of Seizu's versions.
fn workflow_fields(version: &Value) -> Value {
    let mut fields = Map::new();
    for name in WORKFLOW_FIELDS {
        if let Some(value) = version.get(name) {
            fields.insert(name.into(), value.clone());
        }
    }
    fields.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn item(kind: Kind, id: &str) -> ImportItem {
        ImportItem {
            kind,
            parent: "set".into(),
            id: id.into(),
            listed: Value::Null,
            versions: Vec::new(),
            users: BTreeMap::new(),
            is_dashboard: false,
            dry_run: false,
        }
    }

    fn author(kind: Kind, user: Value) -> Option<Identity> {
        let mut item = item(kind, "1");
        item.users.insert("u".into(), user);
        item.author(&json!("u"))
    }

    #[test]
    fn an_id_is_kept_unless_it_would_clash_or_cannot_be_one_of_ours() {
        for (kind, id, is_kept) in [
            (Kind::Workflow, "12", false),
            (Kind::Report, "12", true),
            (Kind::Report, "not-a-number", false),
            (Kind::Role, "", false),
            (Kind::Toolset, "graph", true),
            (Kind::Tool, "lookup", true),
        ] {
            let key = item(kind, id).key().unwrap();
            assert_eq!(key.id == id, is_kept, "{kind:?} {id}");
        }
    }

    #[test]
    fn a_tool_whose_set_has_a_bad_id_is_refused() {
        let mut tool = item(Kind::Tool, "lookup");
        tool.parent = "Not Snake".into();
        assert!(tool.key().unwrap_err().contains("Not Snake"));
    }

    #[test]
    fn a_trigger_follows_its_workflow_to_the_new_id() {
        let stages = json!([{ "activities": [{ "type": "log", "output": "logged" }] }]);
        let version = json!({ "name": "a", "stages": stages, "trigger_workflows": ["12"] });
        let triggered = item(Kind::Workflow, "12").key().unwrap().id;
        let stored = checked_workflow(&version).unwrap();
        assert_eq!(stored.workflow.trigger_workflows, [triggered]);
    }

    #[test]
    fn a_time_is_read_with_or_without_its_zone() {
        for (text, expected) in [
            ("1970-01-01T01:00:05+01:00", Some(5)),
            ("1970-01-01T00:00:05.250", Some(5)),
            ("yesterday", None),
        ] {
            let time = created_at(&json!({ "created_at": text }));
            assert_eq!(time.map(|time| time.timestamp()), expected, "{text}");
        }
    }

    #[test]
    fn an_author_brings_no_role() {
        let user = json!({ "iss": "provider", "sub": "ann", "role": "seizu-admin" });
        assert_eq!(author(Kind::Report, user).unwrap().role, "");
    }

    #[test]
    fn an_author_that_cannot_be_one_of_our_users_is_passed_over() {
        for (kind, user) in [
            (Kind::Workflow, json!({ "iss": "provider", "sub": "ann" })),
            (Kind::Report, json!({ "iss": OWN_ISSUER, "sub": "ann" })),
            (Kind::Report, json!({ "iss": "provider", "sub": "a\0" })),
            (Kind::Report, json!({ "iss": "provider" })),
            (Kind::Report, json!("ann")),
        ] {
            assert_eq!(author(kind, user.clone()), None, "{user}");
        }
    }
}
