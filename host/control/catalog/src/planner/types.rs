//! The activity types that a definition can use.

use airlock_definition::{BuiltIn, InputUse};
use anyhow::Result;
use serde_json::{Value, json};

use crate::{Contract, Planner, State};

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

impl ActivityType {
    fn of_built_in(built_in: &dyn BuiltIn) -> Self {
        Self {
            name: built_in.name().into(),
            description: built_in.description().into(),
            input: built_in.input(),
            is_plugin: false,
            parameters_schema: built_in.schema().source().clone(),
            input_schema: json!({}),
            output_schema: json!({}),
        }
    }

    fn of_plugin(contract: &Contract) -> Self {
        let manifest = contract.manifest.clone();
        let input_schema = match manifest.rows {
            Some(rows) => json!({ "type": "array", "items": rows.schema }),
            None => json!({}),
        };
        Self {
            name: manifest.name,
            description: manifest.description,
            input: contract.input(),
            is_plugin: true,
            parameters_schema: manifest.parameters_schema,
            input_schema,
            output_schema: manifest.output_schema,
        }
    }
}

impl Planner {
    /// Lists the built-ins, and then the plugins that can run now.
    pub async fn activity_types(&self) -> Result<Vec<ActivityType>> {
        let mut types: Vec<_> = self
            .built_ins
            .iter()
            .map(ActivityType::of_built_in)
            .collect();
        for entry in self.catalog.list().await? {
            if entry.state == State::Ready
                && let Some(digest) = &entry.digest
            {
                let contract = self.components.contract(digest).await?;
                types.retain(|other| other.name != contract.manifest.name);
                types.push(ActivityType::of_plugin(&contract));
            }
        }
        Ok(types)
    }
}
