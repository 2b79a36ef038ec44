//! The generated bindings, and the one place where their types become the host's.

use airlock_policy::{Grant, Manifest, Phase, RowInput};
use airlock_types::{CallError, json};

wasmtime::component::bindgen!({
    path: "../../../wit",
    inline: "package airlock:engine;
        world core {
            import airlock:workflow/workflow@1.0.0;
            import airlock:retry/retry@1.0.0;
            export airlock:plugin/plugin@1.0.0;
        }",
    world: "airlock:engine/core",
    imports: { default: async | trappable },
    exports: { default: async },
});

pub use airlock::retry::retry;
pub use airlock::types::types;
pub use airlock::workflow::workflow;
pub use exports::airlock::plugin::plugin;

impl From<CallError> for types::Error {
    fn from(error: CallError) -> Self {
        match error {
            CallError::Denied(reason) => Self::Denied(reason),
            CallError::Invalid(reason) => Self::Invalid(reason),
            CallError::NotFound(reason) => Self::NotFound(reason),
            CallError::Unavailable(reason) => Self::Unavailable(reason),
            CallError::TimedOut(reason) => Self::TimedOut(reason),
            CallError::Cancelled => Self::Cancelled,
            CallError::Failed(reason) => Self::Failed(reason),
        }
    }
}

impl From<types::Error> for CallError {
    fn from(error: types::Error) -> Self {
        match error {
            types::Error::Denied(reason) => Self::Denied(reason),
            types::Error::Invalid(reason) => Self::Invalid(reason),
            types::Error::NotFound(reason) => Self::NotFound(reason),
            types::Error::Unavailable(reason) => Self::Unavailable(reason),
            types::Error::TimedOut(reason) => Self::TimedOut(reason),
            types::Error::Cancelled => Self::Cancelled,
            types::Error::Failed(reason) => Self::Failed(reason),
        }
    }
}

impl TryFrom<plugin::Manifest> for Manifest {
    type Error = String;

    fn try_from(manifest: plugin::Manifest) -> Result<Self, String> {
        let schema = |name, text: &str| {
            json::parse(text).map_err(|reason| format!("its {name} schema {reason}"))
        };
        let rows = manifest.rows.map(|rows| {
            schema("row", &rows.schema).map(|schema| RowInput {
                schema,
                required: rows.required,
            })
        });
        let grant = |plugin::Grant {
                         capability,
                         action,
                         targets,
                     }| Grant {
            capability,
            action,
            targets,
        };
        let phase = |plugin::Phase { name, grants, next }| Phase {
            name,
            grants: grants.into_iter().map(grant).collect(),
            next,
        };
        Ok(Self {
            name: manifest.name,
            version: manifest.version,
            description: manifest.description,
            parameters_schema: schema("parameters", &manifest.parameters_schema)?,
            rows: rows.transpose()?,
            output_schema: schema("output", &manifest.output_schema)?,
            settings: manifest.settings,
            phases: manifest.phases.into_iter().map(phase).collect(),
        })
    }
}
