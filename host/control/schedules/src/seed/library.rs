//! Seeds the file's toolsets and skillsets, with their members.

use std::collections::BTreeSet;

use airlock_definition::library::{Skill, check_id};
use airlock_policy::gate::matches_any;
use airlock_store::{Change, Key, Kind, Member};
use airlock_types::Refusal;
use serde_json::Value;

use super::Seeding;
use crate::library::name_in;
use crate::{Workflows, checked_body};

impl Seeding<'_> {
    /// Adds the sets of one kind, and their members. The file lists each under its kind's plural.
    pub(super) async fn add_sets(
        &mut self,
        set_kind: Kind,
        member_kind: Kind,
    ) -> Result<(), Refusal> {
        let file = self.file;
        let section = format!("{}s", set_kind.name());
        let members_field = format!("{}s", member_kind.name());
        for set in file.entries(&[&section], file.section(&section))? {
            self.add_document(&[&section, &set.key], set_kind.key(&set.key), set.value)
                .await?;
            let members = &set.value[&members_field];
            for member in file.entries(&[&section, &set.key, &members_field], members)? {
                let path: [&str; 4] = [&section, &set.key, &members_field, &member.key];
                let key = Key {
                    kind: member_kind,
                    parent: set.key.clone(),
                    id: member.key.clone(),
                };
                self.add_document(&path, key, member.value).await?;
            }
        }
        Ok(())
    }

    async fn add_document(&mut self, path: &[&str], key: Key, item: &Value) -> Result<(), Refusal> {
        let label = label_of(&key);
        check_id(&key.id).map_err(|reason| self.file.refusal(path, &label, reason))?;
        let body = checked_body(self.workflows.graph.as_ref(), key.kind, item)
            .map_err(|problem| self.file.refusal(path, &label, problem))?;
        let old = self.workflows.store.document(&key).await?;
        if old.as_ref().is_some_and(|old| old.body == body) {
            self.seeded.unchanged.push(label);
            return Ok(());
        }
        let change = Change {
            key,
            is_new: old.is_none(),
            name: name_in(&body).to_owned(),
            body,
            state: None,
            comment: None,
        };
        self.add(label, change)
    }
}

impl Workflows {
    /// Describes each enabled skill that requires tools which are neither stored nor provided.
    pub(super) async fn missing_tools(&self) -> anyhow::Result<Vec<String>> {
        let skills = self.store.enabled_members(Kind::Skillset).await?;
        let tools = self.store.enabled_members(Kind::Toolset).await?;
        let stored: BTreeSet<&String> = skills
            .iter()
            .chain(&tools)
            .map(|member| &member.full_name)
            .collect();
        let provided = &self.settings.provided_tools;
        let mut lines = Vec::new();
        for Member {
            full_name,
            document,
        } in &skills
        {
            let mut missing = document.read::<Skill>()?.tools_required;
            missing.retain(|tool| !stored.contains(tool) && !matches_any(provided, tool));
            if !missing.is_empty() {
                lines.push(format!("skill {full_name} requires {}", missing.join(", ")));
            }
        }
        Ok(lines)
    }
}

fn label_of(key: &Key) -> String {
    let kind = key.kind.name();
    if key.parent.is_empty() {
        format!("{kind} {}", key.id)
    } else {
        format!("{kind} {}__{}", key.parent, key.id)
    }
}
