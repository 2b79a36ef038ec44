//! `airlock:plugin/plugin@1.0.0`.

use airlock_policy::{Grant, Manifest, Phase, RowInput};
use airlock_types::{CallError, json};
use async_trait::async_trait;
use serde_json::Value;
use wasmtime::Store;

use super::{DescribeError, Export, ExportVersion};
use crate::{Guest, Input, types};
use exports::airlock::plugin::plugin as wit;

wasmtime::component::bindgen!({
    path: "../../../wit",
    inline: "package airlock:engine;
        world exported {
            export airlock:plugin/plugin@1.0.0;
        }",
    world: "airlock:engine/exported",
    imports: { default: async | trappable },
    exports: { default: async },
    with: { "airlock:types/types": crate::types },
});

pub(super) const VERSION: ExportVersion = ExportVersion {
    interface: "airlock:plugin/plugin@1.0.0",
    bind: |linked| Ok(Box::new(ExportedPre::new(linked)?)),
};

#[async_trait]
impl Export for ExportedPre<Guest> {
    async fn describe(&self, store: &mut Store<Guest>) -> Result<Manifest, DescribeError> {
        let instantiated = self.instantiate_async(&mut *store).await;
        let instance = instantiated.map_err(DescribeError::Instantiating)?;
        let described = instance.airlock_plugin_plugin().call_describe(store).await;
        let manifest = described.map_err(DescribeError::Calling)?;
        read_manifest(manifest).map_err(DescribeError::Unreadable)
    }

    async fn run(
        &self,
        store: &mut Store<Guest>,
        input: Input,
    ) -> wasmtime::Result<Result<types::Outcome, CallError>> {
        let input = write_input(input);
        let instance = self.instantiate_async(&mut *store).await?;
        let returned = instance
            .airlock_plugin_plugin()
            .call_run(store, &input)
            .await?;
        Ok(returned.map_err(CallError::from))
    }
}

fn write_input(input: Input) -> wit::Input {
    wit::Input {
        parameters: input.parameters.to_string(),
        rows: input.rows.iter().map(Value::to_string).collect(),
        settings: input.settings.into_iter().collect(),
        state: input.state.map(|state| state.to_string()),
        handles: input.handles,
    }
}

fn read_manifest(manifest: wit::Manifest) -> Result<Manifest, String> {
    Ok(Manifest {
        name: manifest.name,
        version: manifest.version,
        description: manifest.description,
        parameters_schema: read_schema("parameters", &manifest.parameters_schema)?,
        rows: manifest.rows.map(read_rows).transpose()?,
        output_schema: read_schema("output", &manifest.output_schema)?,
        settings: manifest.settings,
        phases: manifest.phases.into_iter().map(read_phase).collect(),
    })
}

fn read_schema(name: &str, text: &str) -> Result<Value, String> {
    json::parse(text).map_err(|reason| format!("its {name} schema {reason}"))
}

fn read_rows(rows: wit::RowInput) -> Result<RowInput, String> {
    Ok(RowInput {
        schema: read_schema("row", &rows.schema)?,
        required: rows.required,
    })
}

fn read_phase(phase: wit::Phase) -> Phase {
    let read_grant = |grant: wit::Grant| Grant {
        capability: grant.capability,
        action: grant.action,
        targets: grant.targets,
    };
    Phase {
        name: phase.name,
        grants: phase.grants.into_iter().map(read_grant).collect(),
        next: phase.next,
    }
}
