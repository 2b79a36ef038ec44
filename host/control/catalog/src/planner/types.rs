use airlock_definition::InputUse;
use anyhow::Result;
use serde_json::{Value, json};

use crate::{Planner, State};

/// A built-in or a plugin, as a form for it needs it.
pub struct ActivityType {
    pub name: String,
    pub description: String,
    pub input: InputUse,
    pub is_plugin: bool,
    pub parameters_schema: Value,
    pub input_schema: Value,
    pub output_schema: Value,
}

impl Planner {
    /// Those that can run now.
    pub async fn activity_types(&self) -> Result<Vec<ActivityType>> {
        let mut types = Vec::from_iter(self.built_ins.iter().map(|built_in| ActivityType {
            name: built_in.name().into(),
            description: built_in.description().into(),
            input: built_in.input(),
            is_plugin: false,
            parameters_schema: built_in.schema().source().clone(),
            input_schema: json!({}),
            output_schema: json!({}),
        }));
        for entry in self.catalog.list().await? {
            let Some(digest) = entry.digest.filter(|_| entry.state == State::Ready) else {
                continue;
            };
            let contract = self.components.contract(&digest).await?;
            let manifest = contract.manifest.clone();
            types.push(ActivityType {
                name: entry.name,
                description: manifest.description,
                input: contract.input(),
                is_plugin: true,
                parameters_schema: manifest.parameters_schema,
                input_schema: manifest.rows.map_or(
                    json!({}),
                    |rows| json!({ "type": "array", "items": rows.schema }),
                ),
                output_schema: manifest.output_schema,
            });
        }
        Ok(types)
    }
}
