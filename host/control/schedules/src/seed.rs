//! Loads Seizu's configuration file: all of it, or nothing. It never deletes.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use airlock_definition::library::{Skill, check_id, check_name, check_report};
use airlock_definition::{ScheduledQuery, StoredWorkflow, Workflow, line_of, parse_yaml};
use airlock_policy::User;
use airlock_policy::gate::matches_any;
use airlock_store::{Change, Dashboard, Key, Kind, new_id};
use airlock_types::{Permission, Refusal};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::saving::{change, check_triggers};
use crate::{Problem, Workflows, parse_at};

const USED_KEYS: [&str; 7] = [
    "queries",
    "workflows",
    "scheduled_queries",
    "reports",
    "dashboard",
    "toolsets",
    "skillsets",
];

/// Each line is a kind and a name.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Seeded {
    pub created: Vec<String>,
    pub updated: Vec<String>,
    pub unchanged: Vec<String>,
    /// With the reason.
    pub paused: Vec<String>,
    pub unused: Vec<String>,
    /// Each skill that requires tools which this host lacks, with their names.
    #[serde(default)]
    pub missing_tools: Vec<String>,
}

struct Seeding<'a> {
    workflows: &'a Workflows,
    user: &'a User,
    text: &'a str,
    /// Whether new and changed workflows are stored paused.
    paused: bool,
    file: Map<String, Value>,
    changes: Vec<Change>,
    seeded: Seeded,
}

impl Workflows {
    pub async fn seed(
        self: &Arc<Self>,
        text: &str,
        paused: bool,
        user: &User,
    ) -> Result<Seeded, Refusal> {
        let file: Option<_> = parse_yaml(text).map_err(Refusal::Invalid)?;
        let mut seeding = Seeding {
            workflows: self,
            user,
            text,
            paused,
            file: file.unwrap_or_default(),
            changes: Vec::new(),
            seeded: Seeded::default(),
        };
        seeding.seeded.unused = seeding
            .file
            .keys()
            .filter(|key| !USED_KEYS.contains(&key.as_str()))
            .cloned()
            .collect();
        seeding.add_workflows().await?;
        let dashboard = seeding.add_reports().await?;
        seeding
            .add_sets("toolsets", Kind::Toolset, "tools", Kind::Tool)
            .await?;
        seeding
            .add_sets("skillsets", Kind::Skillset, "skills", Kind::Skill)
            .await?;

        let Seeding {
            changes,
            mut seeded,
            ..
        } = seeding;
        if !self.store.save_by_name(&changes, &user.id).await? {
            return Err(Refusal::Conflict(
                "something was edited meanwhile, so nothing was stored; seed again".into(),
            ));
        }
        seeded.missing_tools = self.missing_tools().await?;
        if dashboard.is_some() {
            self.store.set_note("", &Dashboard(dashboard)).await?;
        }
        self.sync_soon(
            changes
                .into_iter()
                .filter(|change| change.key.kind == Kind::Workflow)
                .map(|change| change.key.id)
                .collect(),
        )
        .await;
        Ok(seeded)
    }

    async fn missing_tools(&self) -> anyhow::Result<Vec<String>> {
        let (skills, tools) = (
            self.store.enabled_members(Kind::Skillset).await?,
            self.store.enabled_members(Kind::Toolset).await?,
        );
        let stored = BTreeSet::from_iter(skills.iter().chain(&tools).map(|(name, _)| name));
        let mut lines = Vec::new();
        for (name, skill) in &skills {
            let mut lacking = skill.read::<Skill>()?.tools_required;
            lacking.retain(|tool| {
                !stored.contains(tool) && !matches_any(&self.settings.provided_tools, tool)
            });
            lines.extend(
                (!lacking.is_empty())
                    .then(|| format!("skill {name} requires {}", lacking.join(", "))),
            );
        }
        Ok(lines)
    }
}

impl Seeding<'_> {
    fn refuse(&self, path: &[&str], what: &str, problem: impl Into<Problem>) -> Refusal {
        let problem: Problem = problem.into();
        let steps = Vec::from_iter(path.iter().map(ToString::to_string).chain(problem.steps()));
        let line = line_of(self.text, &steps)
            .map(|line| format!("line {line}: "))
            .unwrap_or_default();
        Refusal::Invalid(format!(
            "{line}{what}: {}; nothing was stored",
            problem.message
        ))
    }

    /// The items of a list by position, or of a map by key.
    fn entries(
        &self,
        path: &[&str],
        value: Option<&Value>,
    ) -> Result<Vec<(String, Value)>, Refusal> {
        match value.cloned().unwrap_or_default() {
            Value::Null => Ok(Vec::new()),
            Value::Array(items) => Ok(items
                .into_iter()
                .enumerate()
                .map(|(index, item)| (index.to_string(), item))
                .collect()),
            Value::Object(fields) => Ok(fields.into_iter().collect()),
            _ => Err(self.refuse(
                path,
                &format!("`{}`", path.join(".")),
                "it must be a list or a map".to_owned(),
            )),
        }
    }

    /// `old` is the stored body, if there is one.
    fn add(&mut self, label: String, old: Option<&Value>, change: Change) -> Result<(), Refusal> {
        if old == Some(&change.body) {
            self.seeded.unchanged.push(label);
            return Ok(());
        }
        self.user
            .check(Some(change.key.kind.write_permission()))
            .map_err(Refusal::Denied)?;
        if old.is_some() {
            &mut self.seeded.updated
        } else {
            &mut self.seeded.created
        }
        .push(label);
        self.changes.push(change);
        Ok(())
    }

    fn read_workflow(&self, section: &str, item: &Value) -> Result<StoredWorkflow, Problem> {
        let named_query = |text: &str| {
            self.file
                .get("queries")
                .and_then(|queries| queries[text].as_str())
                .unwrap_or(text)
                .to_owned()
        };
        if section == "scheduled_queries" {
            let mut query: ScheduledQuery = parse_at(item)?;
            query.cypher = named_query(&query.cypher);
            return Ok(query.checked()?);
        }
        let mut workflow: Workflow = parse_at(item)?;
        for activity in workflow
            .stages
            .iter_mut()
            .flat_map(|stage| &mut stage.activities)
            .filter(|activity| activity.kind == "query")
        {
            if let Some(Value::String(cypher)) = activity.parameters.get_mut("cypher") {
                *cypher = named_query(cypher);
            }
        }
        Ok(workflow.checked()?)
    }

    async fn add_workflows(&mut self) -> Result<(), Refusal> {
        let is_filled = |key| {
            self.file
                .get(key)
                .is_some_and(|items| ![json!(null), json!([]), json!({})].contains(items))
        };
        let section = if is_filled("scheduled_queries") {
            "scheduled_queries"
        } else {
            "workflows"
        };
        if section != "workflows" && is_filled("workflows") {
            return Err(self.refuse(
                &[section],
                "`scheduled_queries`",
                "it cannot be combined with `workflows`".to_owned(),
            ));
        }
        let mut all = self.workflows.all().await?;
        let mut ids: HashMap<String, Vec<String>> = HashMap::new();
        all.iter().for_each(|(id, stored)| {
            ids.entry(stored.workflow.name.clone())
                .or_default()
                .push(id.clone())
        });
        let (mut names, mut added) = (BTreeSet::new(), Vec::new());
        for (place, item) in self.entries(&[section], self.file.get(section))? {
            let label = format!(
                "workflow {}",
                item.get("name")
                    .map_or("without a name".into(), Value::to_string)
            );
            let refuse = |problem: Problem| self.refuse(&[section, &place], &label, problem);
            let mut stored = self.read_workflow(section, &item).map_err(refuse)?;
            let id = match ids
                .get(&stored.workflow.name)
                .map_or(&[][..], Vec::as_slice)
            {
                _ if !names.insert(stored.workflow.name.clone()) => {
                    Err("its `name` is used twice in this file")
                }
                [] => Ok(new_id()),
                [id] => Ok(id.clone()),
                _ => Err("several stored workflows have its `name`; rename or delete all but one"),
            };
            let id = id.map_err(|reason| refuse(reason.to_owned().into()))?;
            // One that was resumed, and has not changed since, stays so.
            if self.paused && all.get(&id).is_none_or(|old| json!(old) != json!(stored)) {
                stored.set_enabled(false);
            }
            match self
                .workflows
                .planner
                .check_workflow(&stored.workflow)
                .await
            {
                Ok(unavailable) => self
                    .seeded
                    .paused
                    .extend(unavailable.map(|reason| format!("{label}: {reason}"))),
                Err(Refusal::Invalid(mistake)) => return Err(refuse(mistake.into())),
                Err(fault) => return Err(fault),
            }
            let old = all.insert(id.clone(), stored.clone()).map(|old| json!(old));
            self.add(
                label.clone(),
                old.as_ref(),
                change(&id, old.is_none(), &stored),
            )?;
            added.push((id, place, label));
        }
        added.iter().try_for_each(|(id, place, label)| {
            check_triggers(id, &all).map_err(|reason| self.refuse(&[section, place], label, reason))
        })
    }

    /// Gives the ID of the dashboard, if the file names one.
    async fn add_reports(&mut self) -> Result<Option<String>, Refusal> {
        let (mut ids, mut names) = (HashMap::new(), BTreeSet::new());
        for (place, item) in self.entries(&["reports"], self.file.get("reports"))? {
            let (label, name) = (
                format!("report {place:?}"),
                item["name"].as_str().unwrap_or_default().to_owned(),
            );
            let refuse = |problem: Problem| self.refuse(&["reports", &place], &label, problem);
            let mut config: Map<String, Value> = parse_at(&item).map_err(refuse)?;
            let is_unique = if names.insert(name.clone()) {
                Ok(())
            } else {
                Err("its `name` is used twice in this file".to_owned())
            };
            check_name(&name)
                .and(is_unique)
                .and_then(|()| check_report(&config))
                .map_err(|reason| refuse(reason.into()))?;
            let [pinned, space, _] = ["pinned", "space", "subspace"]
                .map(|key| config.shift_remove(key).unwrap_or_default());
            self.seeded
                .unused
                .extend((!space.is_null()).then(|| format!("the space of {label}")));

            // Someone else's private report is not this user's to see, let alone to publish.
            let named = self.workflows.store.find(Kind::Report, &name).await?;
            let old = named
                .into_iter()
                .find(|report| report.is_visible_to(&self.user.id));
            let id = old
                .as_ref()
                .map_or_else(new_id, |report| report.key.id.clone());
            let state = json!({ "public": true, "pinned": pinned == true });
            let old_body = old.as_ref().map(|report| {
                if report.state == state {
                    &report.body
                } else {
                    &Value::Null
                }
            });
            let change = Change {
                key: Kind::Report.key(&id),
                is_new: old.is_none(),
                name,
                body: config.into(),
                state: Some(state),
                comment: None,
            };
            self.add(label, old_body, change)?;
            ids.insert(place, id);
        }
        let Some(key) = self.file.get("dashboard").filter(|key| !key.is_null()) else {
            return Ok(None);
        };
        self.user
            .check(Some(Permission::ReportsSetDashboard))
            .map_err(Refusal::Denied)?;
        let id = key.as_str().and_then(|key| ids.remove(key));
        id.map(Some).ok_or_else(|| {
            self.refuse(
                &["dashboard"],
                "`dashboard`",
                "it must be the key of one of the `reports`".to_owned(),
            )
        })
    }

    async fn add_sets(
        &mut self,
        section: &str,
        set_kind: Kind,
        members: &str,
        member_kind: Kind,
    ) -> Result<(), Refusal> {
        for (set_id, set) in self.entries(&[section], self.file.get(section))? {
            self.add_document(&[section, &set_id], set_kind.key(&set_id), &set)
                .await?;
            for (id, member) in self.entries(&[section, &set_id, members], set.get(members))? {
                self.add_document(
                    &[section, &set_id, members, &id],
                    Key {
                        kind: member_kind,
                        parent: set_id.clone(),
                        id: id.clone(),
                    },
                    &member,
                )
                .await?;
            }
        }
        Ok(())
    }

    async fn add_document(&mut self, path: &[&str], key: Key, item: &Value) -> Result<(), Refusal> {
        let label = format!(
            "{} {}{}{}",
            key.kind.name(),
            key.parent,
            if key.parent.is_empty() { "" } else { "__" },
            key.id
        );
        let checked = check_id(&key.id)
            .map_err(Problem::from)
            .and_then(|()| self.workflows.checks().body(key.kind, item));
        let body = checked.map_err(|problem| self.refuse(path, &label, problem))?;
        let old = self
            .workflows
            .store
            .document(&key)
            .await?
            .map(|document| document.body);
        let name = body["name"].as_str().unwrap_or_default().to_owned();
        self.add(
            label,
            old.as_ref(),
            Change {
                key,
                is_new: old.is_none(),
                name,
                body,
                state: None,
                comment: None,
            },
        )
    }
}
