//! Stores one of Seizu's documents with its versions. Its `state` remembers how far it has been copied, in the
//! same transaction, so an import can be cut off anywhere and run again.

use std::collections::BTreeMap;
use std::sync::Arc;

use airlock_definition::library::{check_id, check_name};
use airlock_definition::{StoredWorkflow, Workflow};
use airlock_policy::User;
use airlock_store::{
    Change, Dashboard, Document, Identity, Key, Kind, OWN_ISSUER, Stamp, derived_id,
};
use airlock_types::{Refusal, UserId};
use chrono::{DateTime, NaiveDateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::saving::change;
use crate::{Workflows, parse_at};

const WORKFLOW_FIELDS: [&str; 6] = [
    "name",
    "enabled",
    "schedule",
    "watch_scans",
    "stages",
    "trigger_workflows",
];

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Item {
    pub kind: Kind,
    pub parent: String,
    pub id: String,
    /// These two are as Seizu's API gives them. The versions are in order, and need not start at the first.
    pub listed: Value,
    pub versions: Vec<Value>,
    /// A report's authors, by Seizu's ID for them.
    pub users: BTreeMap<String, Value>,
    pub is_dashboard: bool,
    pub dry_run: bool,
}

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Imported {
    Created,
    Updated,
    Unchanged,
    LeftBehind(String),
}

/// Not Seizu's own, or the two would claim one Temporal schedule.
fn workflow_id(in_seizu: &str) -> String {
    derived_id(&format!("seizu workflow {in_seizu}"))
}

fn number(version: &Value) -> i64 {
    version["version"].as_i64().unwrap_or(0)
}

fn time(stamp: &Value) -> DateTime<Utc> {
    let text = stamp.as_str().unwrap_or_default();
    text.parse()
        .or_else(|_| text.parse::<NaiveDateTime>().map(|time| time.and_utc()))
        .unwrap_or_else(|_| Utc::now())
}

impl Workflows {
    pub async fn import(self: &Arc<Self>, item: Item, user: &User) -> Result<Imported, Refusal> {
        user.check(Some(item.kind.write_permission()))
            .map_err(Refusal::Denied)?;
        match self.copy(&item, user).await {
            Err(Refusal::Invalid(reason)) => Ok(Imported::LeftBehind(reason)),
            copied => copied,
        }
    }

    async fn copy(self: &Arc<Self>, item: &Item, user: &User) -> Result<Imported, Refusal> {
        let key = key_of(item).map_err(Refusal::Invalid)?;
        let mut existing = self.store.document(&key).await?;
        // Or a version that is private in Seizu would be public here.
        if let Some(report) = existing
            .as_mut()
            .filter(|found| found.is_public() && !found.state["imported"].is_null())
            && item.listed["access"]["scope"] == "private"
            && !item.dry_run
        {
            self.store.set_state(&key, "public", false).await?;
            report.state["public"] = false.into();
        }
        let copied = existing
            .as_ref()
            .and_then(|document| document.state["imported"]["theirs"].as_i64())
            .unwrap_or(-1);
        let fresh = Vec::from_iter(
            item.versions
                .iter()
                .filter(|version| number(version) > copied),
        );
        let Some(newest) = fresh.last() else {
            return Ok(Imported::Unchanged);
        };
        let (name, body) = self.read_version(item, newest).map_err(Refusal::Invalid)?;
        if existing
            .as_ref()
            .is_some_and(|document| copied < 0 && document.body == body)
        {
            return Ok(Imported::Unchanged);
        }
        self.check_room(&key, &name, existing.as_ref()).await?;
        let workflow = (item.kind == Kind::Workflow)
            .then(|| serde_json::from_value::<StoredWorkflow>(body))
            .transpose()
            .map_err(anyhow::Error::from)?;
        if let Some(stored) = &workflow {
            self.planner.check_workflow(&stored.workflow).await?;
        }
        let (base, outcome) = existing
            .as_ref()
            .map_or((0, Imported::Created), |document| {
                (document.version, Imported::Updated)
            });
        if item.dry_run {
            return Ok(outcome);
        }
        let mut versions = Vec::new();
        for version in &fresh {
            // An old version is only ever shown, so one that today's rules refuse is kept as it is.
            let (name, body) = self
                .read_version(item, version)
                .unwrap_or_else(|_| (name.clone(), raw_body(item.kind, version)));
            let (is_new, comment) = (
                base == 0 && versions.is_empty(),
                version["comment"].as_str().map(String::from),
            );
            let author = if is_new {
                &item.listed["created_by"]
            } else {
                &version["created_by"]
            };
            let stamp = Stamp {
                user: self
                    .author(item, author)
                    .await?
                    .unwrap_or_else(|| user.id.clone())
                    .to_actor(),
                at: time(&version["created_at"]),
            };
            versions.push((
                Change {
                    key: key.clone(),
                    is_new,
                    name,
                    body,
                    state: None,
                    comment,
                },
                stamp,
            ));
        }
        if let Some(mut stored) = workflow.filter(|stored| stored.workflow.enabled) {
            stored.set_enabled(false);
            stored.workflow.comment = Some("Paused on import".into());
            versions.push((
                change(&key.id, false, &stored),
                Stamp {
                    user: user.id.to_actor(),
                    at: Utc::now(),
                },
            ));
        }
        let mut state = existing.map_or_else(
            || json!({ "public": item.listed["access"]["scope"] == "public", "pinned": item.listed["pinned"] == true }),
            |document| document.state,
        );
        state["imported"] =
            json!({ "theirs": number(newest), "ours": base + versions.len() as i64 });
        versions
            .iter_mut()
            .for_each(|(change, _)| change.state = Some(state.clone()));
        if item.is_dashboard && self.store.note::<Dashboard>("").await?.0.is_none() {
            self.store
                .set_note("", &Dashboard(Some(key.id.clone())))
                .await?;
        }
        if !self.store.save_stamped(base, &versions).await? {
            return Err(Refusal::Invalid(
                "it was edited in Airlock meanwhile".into(),
            ));
        }
        self.sync_soon(Vec::from_iter(
            (item.kind == Kind::Workflow).then_some(key.id),
        ))
        .await;
        Ok(outcome)
    }

    /// What was made or changed in Airlock is never overwritten.
    async fn check_room(
        &self,
        key: &Key,
        name: &str,
        existing: Option<&Document>,
    ) -> Result<(), Refusal> {
        let has_namesake = matches!(key.kind, Kind::Workflow | Kind::Role)
            && self.store.find(key.kind, name).await?.iter().any(|other| {
                other.key != *key && (key.kind == Kind::Role || other.state["imported"].is_null())
            });
        match existing {
            Some(document) if document.state["imported"]["ours"] != document.version => Err(
                Refusal::Invalid("Airlock has its own version of it, which stays".into()),
            ),
            _ if has_namesake => Err(Refusal::Invalid(
                "Airlock has another of that name, which stays".into(),
            )),
            _ => Ok(()),
        }
    }

    /// Gives the name and the body.
    fn read_version(&self, item: &Item, version: &Value) -> Result<(String, Value), String> {
        let (name, raw) = (
            version["name"].as_str().unwrap_or_default().to_owned(),
            raw_body(item.kind, version),
        );
        check_name(&name)?;
        let body = match item.kind {
            Kind::Report if !raw.is_object() => return Err("its `config` is not an object".into()),
            Kind::Report => raw,
            Kind::Workflow => {
                let mut workflow: Workflow =
                    parse_at(&raw["workflow"]).map_err(|problem| problem.message)?;
                workflow
                    .trigger_workflows
                    .iter_mut()
                    .for_each(|target| *target = workflow_id(target));
                json!(workflow.checked()?)
            }
            kind => self
                .checks()
                .body(kind, version)
                .map_err(|problem| problem.message)?,
        };
        Ok((name, body))
    }

    /// Seizu's user as one of ours, who has no rights until they sign in.
    async fn author(&self, item: &Item, id: &Value) -> anyhow::Result<Option<UserId>> {
        let Some(mut known) = id
            .as_str()
            .and_then(|id| item.users.get(id))
            .filter(|known| item.kind == Kind::Report && known.is_object())
            .cloned()
        else {
            return Ok(None);
        };
        known["role"] = "".into();
        let is_usable = |identity: &Identity| {
            identity.iss != OWN_ISSUER && !json!(identity).to_string().contains(r"\u0000")
        };
        let Some(identity) = serde_json::from_value(known).ok().filter(is_usable) else {
            return Ok(None);
        };
        Ok(Some(
            self.store
                .sign_in(&identity, DateTime::UNIX_EPOCH)
                .await?
                .user_id,
        ))
    }
}

fn key_of(
    Item {
        kind, parent, id, ..
    }: &Item,
) -> Result<Key, String> {
    let is_number = (1..=32).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_digit());
    Ok(match kind {
        Kind::Workflow => kind.key(&workflow_id(id)),
        Kind::Report | Kind::Role => kind.key(&if is_number {
            id.clone()
        } else {
            derived_id(id)
        }),
        Kind::Toolset | Kind::Skillset => check_id(id).map(|()| kind.key(id))?,
        Kind::Tool | Kind::Skill => check_id(id).and(check_id(parent)).map(|()| Key {
            kind: *kind,
            parent: parent.clone(),
            id: id.clone(),
        })?,
    })
}

fn raw_body(kind: Kind, version: &Value) -> Value {
    match kind {
        Kind::Report => version["config"].clone(),
        Kind::Workflow => {
            json!({ "workflow": Value::from_iter(WORKFLOW_FIELDS.into_iter().filter_map(|field| Some((field, version.get(field)?.clone())))) })
        }
        _ => version.clone(),
    }
}
