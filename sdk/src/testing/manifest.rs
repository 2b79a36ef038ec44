//! A plugin's manifest, as the host would read and judge it.

use airlock_policy::{Grantable, Manifest, PublicSetting, RowInput};
use airlock_types::{Schema, json};
use serde_json::Value;

use crate::action::Action;
use crate::{Grant, Phase, Plugin};

/// Lists the host's settings that any plugin may read.
pub fn public_settings() -> Vec<PublicSetting> {
    serde_json::from_str(include_str!("../../public-settings.json"))
        .expect("the SDK ships this table")
}

/// Lists the actions that this SDK knows. A test of the host checks that they are its own.
pub fn actions() -> Vec<Grantable> {
    let grantable = |action: Action| Grantable {
        id: action.id(),
        power: action.power,
    };
    Action::all().map(grantable).collect()
}

/// A manifest that the host would accept, with the schema of its rows compiled.
pub struct Contract {
    pub manifest: Manifest,
    row_schema: Option<Schema>,
}

impl Contract {
    /// Checks a plugin as the host does when it loads one, or gives the reason to refuse it.
    pub fn of(plugin: &Plugin) -> Result<Self, String> {
        let manifest = manifest_of(plugin);
        manifest.check_form(&public_settings())?;
        manifest.check_grants(&actions())?;
        compile("parameters", &manifest.parameters_schema)?;
        let row_schema = match &manifest.rows {
            Some(rows) => Some(compile("row", &rows.schema)?),
            None => None,
        };
        Ok(Self {
            manifest,
            row_schema,
        })
    }

    /// Says what is wrong with a row of the input, if anything.
    pub fn check_row(&self, row: &mut Value) -> Result<(), String> {
        json::check_nesting(row).map_err(|reason| format!("it {reason}"))?;
        match &self.row_schema {
            Some(schema) => schema.check_row(row),
            None => Ok(()),
        }
    }
}

fn compile(name: &str, schema: &Value) -> Result<Schema, String> {
    Schema::compile(schema).map_err(|reason| format!("its {name} schema is unusable: {reason}"))
}

fn manifest_of(plugin: &Plugin) -> Manifest {
    let schemas = (plugin.schemas)();
    let rows = schemas.row.map(|schema| RowInput {
        schema,
        required: plugin.rows_required,
    });
    Manifest {
        name: plugin.name.into(),
        version: plugin.version.into(),
        description: plugin.description.into(),
        parameters_schema: schemas.parameters,
        rows,
        output_schema: schemas.output,
        settings: plugin.settings.iter().map(ToString::to_string).collect(),
        phases: plugin.phases.iter().map(phase_of).collect(),
    }
}

fn phase_of(phase: &Phase) -> airlock_policy::Phase {
    airlock_policy::Phase {
        name: phase.name.into(),
        grants: phase.grants.iter().map(grant_of).collect(),
        next: phase.next.iter().map(ToString::to_string).collect(),
    }
}

fn grant_of(grant: &Grant) -> airlock_policy::Grant {
    airlock_policy::Grant {
        capability: grant.capability.into(),
        action: grant.action.into(),
        targets: grant.targets.clone(),
    }
}
