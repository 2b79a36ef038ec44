//! Gathers a session's tools, and tells which required ones it lacks.

use std::collections::BTreeSet;

use airlock_definition::Schema;
use airlock_definition::library::{self, Skill, schema_of};
use airlock_policy::gate::matches_any;
use airlock_store::Kind as Stored;
use airlock_types::names::shorten;
use airlock_types::{CallError, Permission};
use serde_json::{Value, json};

use super::{Kind, Tool, ToolSettings, Toolbox, graph, reports};
use crate::opening::{SKILL_PERMISSIONS, parse};

/// The most that OpenAI takes in one request.
const MAX_OFFERED: usize = 128;
const SUBMIT_ROWS: &str = "submit_rows";

impl ToolSettings {
    /// Patterns for the tools that are not stored. An MCP server is not asked: it may be down for now.
    pub fn provided(&self) -> Vec<String> {
        let built_in = graph::tools()
            .into_iter()
            .chain(reports::tools())
            .map(|(name, _)| name.to_owned());
        built_in
            .chain(
                self.mcp_servers
                    .keys()
                    .map(|server| format!("ext__{server}__*")),
            )
            .collect()
    }
}

impl Toolbox<'_> {
    /// `required` are the tools of the session's skill.
    pub async fn stock(&mut self, required: &[String]) -> Result<(), CallError> {
        let store = &self.chat.store;
        let mut named_by_skills = BTreeSet::new();
        for (name, document) in store
            .enabled_members(Stored::Skillset)
            .await
            .map_err(CallError::store)?
        {
            let skill: Skill = document.read().map_err(CallError::store)?;
            // What no offered skill would unlock must not be hidden.
            if matches_any(&self.call.patterns, &name) {
                named_by_skills.extend(skill.tools_required.iter().cloned());
            }
            let description = format!(
                "Loads a skill: its instructions, and the tools that it needs. {}",
                skill.about.description
            );
            let schema = schema_of(&skill.parameters);
            self.tools.insert(
                name,
                Tool {
                    description,
                    schema,
                    permissions: &SKILL_PERMISSIONS,
                    mutates: false,
                    kind: Kind::Skill(skill),
                },
            );
        }
        for (name, document) in store
            .enabled_members(Stored::Toolset)
            .await
            .map_err(CallError::store)?
        {
            let tool: library::Tool = document.read().map_err(CallError::store)?;
            let (description, schema) =
                (tool.about.description.clone(), schema_of(&tool.parameters));
            self.tools.insert(
                name,
                Tool {
                    description,
                    schema,
                    permissions: &[Permission::ToolsCall],
                    mutates: false,
                    kind: Kind::Stored(tool),
                },
            );
        }
        self.stock_external().await;
        for (name, tool) in graph::tools().into_iter().chain(reports::tools()) {
            named_by_skills.remove(name);
            self.tools.insert(name.to_owned(), tool);
        }
        if let Some(schema) = &self.request.row_schema {
            self.tools.insert(
                SUBMIT_ROWS.into(),
                submit_rows(parse("the schema of the rows", schema)?)?,
            );
        }
        if self.chat.settings.tools.progressive_disclosure {
            named_by_skills.retain(|name| !self.request.prompt.contains(name));
            self.state.get_mut().hidden = named_by_skills;
        }
        self.unlock(required);
        Ok(())
    }

    async fn stock_external(&mut self) {
        for server in self.chat.servers.iter() {
            let prefix = format!("ext__{}__", server.name);
            let may_fit = |pattern: &String| {
                let fixed = pattern.split(['*', '?']).next().unwrap_or_default();
                prefix.starts_with(fixed) || fixed.starts_with(&prefix)
            };
            if !self.call.patterns.iter().any(may_fit) {
                continue;
            }
            let shortfalls = &mut self.state.get_mut().outcome.shortfalls;
            let listed = server
                .tools()
                .await
                .map_err(|reason| shortfalls.insert(reason));
            for (name, tool) in listed.unwrap_or_default() {
                if self.tools.contains_key(&name) {
                    shortfalls.insert(format!(
                        "two tools would be named {name}, so only the first is offered"
                    ));
                }
                self.tools.entry(name).or_insert(tool);
            }
        }
    }

    pub(super) fn is_granted(&self, name: &str, tool: &Tool) -> bool {
        match tool.kind {
            Kind::SubmitRows(_) => true,
            Kind::Stored(_) if matches_any(&self.call.patterns, &format!("stored:{name}")) => true,
            _ => matches_any(&self.call.patterns, name),
        }
    }

    /// Shows the model the tools that a skill requires, and gives those that it cannot have.
    pub(super) fn unlock(&self, required: &[String]) -> Vec<String> {
        let mut state = self.state.lock();
        state.hidden.retain(|name| !required.contains(name));
        let is_lacking = |name: &&String| {
            self.tools
                .get(*name)
                .is_none_or(|tool| !self.is_granted(name, tool))
        };
        let lacking = Vec::from_iter(required.iter().filter(is_lacking).cloned());
        if !lacking.is_empty() {
            let names = shorten(&lacking.join(", "), 500);
            state.outcome.shortfalls.insert(format!(
                "a skill requires tools that are missing or not granted: {names}"
            ));
        }
        lacking
    }

    pub fn offered(&self) -> Vec<genai::chat::Tool> {
        let mut state = self.state.lock();
        let mut shown =
            Vec::from_iter(self.tools.iter().filter(|(name, tool)| {
                self.is_granted(name, tool) && !state.hidden.contains(*name)
            }));
        if shown.len() > MAX_OFFERED {
            state
                .outcome
                .shortfalls
                .insert(format!("the model was shown only {MAX_OFFERED} tools; narrow the `tools` of the MCP servers"));
            shown.sort_by_key(|(_, tool)| matches!(tool.kind, Kind::External { .. }));
        }
        let described = |(name, tool): (&String, &Tool)| {
            genai::chat::Tool::new(name.as_str())
                .with_description(&tool.description)
                .with_schema(tool.schema.clone())
        };
        shown.into_iter().take(MAX_OFFERED).map(described).collect()
    }
}

fn submit_rows(mut row: Value) -> Result<Tool, CallError> {
    let checked = Schema::compile(&row).map_err(|reason| {
        CallError::Invalid(format!("the schema of the rows is unusable: {reason}"))
    })?;
    // References start from the top, so what they point to moves there.
    let mut schema = json!({ "type": "object", "required": ["rows"] });
    for key in ["$schema", "$defs", "definitions"] {
        if let Some(moved) = row
            .as_object_mut()
            .and_then(|row| row.shift_remove(key))
            .filter(Value::is_object)
        {
            schema[key] = moved;
        }
    }
    schema["properties"] = json!({ "rows": { "type": "array", "items": row } });
    let description =
        "Hands in the result as rows. Call it once, with all of them, before your final answer."
            .into();
    Ok(Tool {
        description,
        schema,
        permissions: &[],
        mutates: false,
        kind: Kind::SubmitRows(checked),
    })
}
