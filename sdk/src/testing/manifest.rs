//! A plugin's manifest, as the host would read and judge it.

use airlock_policy::{Manifest, PublicSetting, RowInput};

use crate::{Grant, Phase, Plugin};

/// Lists the host's settings that any plugin may read.
pub fn public_settings() -> Vec<PublicSetting> {
    serde_json::from_str(include_str!("../../public-settings.json"))
        .expect("the SDK ships this table")
}

/// Gives the plugin's manifest.
///
/// # Panics
/// If the host would refuse it.
pub fn checked_manifest(plugin: &Plugin) -> Manifest {
    let manifest = manifest_of(plugin);
    if let Err(reason) = manifest.check_form(&public_settings()) {
        panic!("Airlock would refuse this plugin: {reason}");
    }
    manifest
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
