//! The SDK inside a component. Only `plugin!` may use this.

use crate::bindings::airlock::types::types;
use crate::bindings::exports::airlock::plugin::plugin as exported;

use crate::{Error, Plugin, raw};

pub trait Source {
    const PLUGIN: fn() -> Plugin;
}

impl<T: Source> exported::Guest for T {
    fn describe() -> exported::Manifest {
        let plugin = T::PLUGIN();
        let schemas = (plugin.schemas)();
        let grant = |grant: crate::Grant| exported::Grant {
            capability: grant.capability.into(),
            action: grant.action.into(),
            targets: grant.targets,
        };
        let phase = |phase: crate::Phase| exported::Phase {
            name: phase.name.into(),
            grants: phase.grants.into_iter().map(grant).collect(),
            next: phase.next.into_iter().map(Into::into).collect(),
        };
        exported::Manifest {
            name: plugin.name.into(),
            version: plugin.version.into(),
            description: plugin.description.into(),
            parameters_schema: schemas.parameters.to_string(),
            rows: schemas.row.map(|schema| exported::RowInput {
                schema: schema.to_string(),
                required: plugin.rows_required,
            }),
            output_schema: schemas.output.to_string(),
            settings: plugin.settings.into_iter().map(Into::into).collect(),
            phases: plugin.phases.into_iter().map(phase).collect(),
        }
    }

    fn run(input: exported::Input) -> Result<types::Outcome, types::Error> {
        let exported::Input {
            parameters,
            rows,
            settings,
            state,
            ..
        } = input;
        let raw::Outcome { output, problems } = (T::PLUGIN().run)(raw::Input {
            parameters,
            rows,
            settings,
            state,
        })?;
        Ok(types::Outcome { output, problems })
    }
}

/// The two enums have the same cases.
macro_rules! convert_error {
    ($from:ty => $to:ty) => {
        impl From<$from> for $to {
            fn from(error: $from) -> Self {
                type Source = $from;
                match error {
                    Source::Denied(reason) => Self::Denied(reason),
                    Source::Invalid(reason) => Self::Invalid(reason),
                    Source::NotFound(reason) => Self::NotFound(reason),
                    Source::Unavailable(reason) => Self::Unavailable(reason),
                    Source::TimedOut(reason) => Self::TimedOut(reason),
                    Source::Cancelled => Self::Cancelled,
                    Source::Failed(reason) => Self::Failed(reason),
                }
            }
        }
    };
}

convert_error!(types::Error => Error);
convert_error!(Error => types::Error);

/// `testing::host` has the same functions. A capability that is never called is never imported.
pub(crate) mod host {
    use crate::bindings::airlock::query::query;
    pub use crate::bindings::airlock::retry::retry::only_rows;
    use crate::bindings::airlock::workflow::workflow;
    pub use crate::bindings::airlock::workflow::workflow::{
        begin_cleanup, cancel, cancel_requested, continue_suggested, discard, progress, release,
        start_acquire, start_timer, wait_any,
    };
    use crate::workflow::Level;
    use crate::{Error, Result, raw};

    pub fn now() -> std::time::SystemTime {
        std::time::SystemTime::now()
    }

    pub fn enter_phase(name: &str) -> Result<()> {
        Ok(workflow::enter_phase(name)?)
    }

    pub fn finish_timer(call: u32) -> Result<()> {
        Ok(workflow::finish_timer(call)?)
    }

    pub fn finish_acquire(call: u32) -> Result<()> {
        Ok(workflow::finish_acquire(call)?)
    }

    pub fn start_child(launch: raw::Launch) -> u32 {
        workflow::start_child(&lower(launch))
    }

    pub fn finish_child(call: u32) -> Result<raw::Outcome> {
        let workflow::Outcome { output, problems } = workflow::finish_child(call)?;
        Ok(raw::Outcome { output, problems })
    }

    pub fn continue_as_new(launch: raw::Launch) -> Error {
        workflow::continue_as_new(&lower(launch)).into()
    }

    pub fn log(level: Level, message: &str) {
        let level = match level {
            Level::Debug => workflow::Level::Debug,
            Level::Info => workflow::Level::Info,
            Level::Warning => workflow::Level::Warning,
            Level::Error => workflow::Level::Error,
        };
        workflow::log(level, message);
    }

    pub fn start_query(cypher: String, parameters: String, max_rows: Option<u32>) -> u32 {
        query::start_read(&query::Request {
            cypher,
            parameters,
            max_rows,
        })
    }

    pub fn finish_query(call: u32) -> Result<(Vec<String>, bool)> {
        let query::Rows { rows, truncated } = query::finish_read(call)?;
        Ok((rows, truncated))
    }

    fn lower(launch: raw::Launch) -> workflow::Launch {
        let raw::Launch {
            parameters,
            rows,
            state,
            phase,
            repositories,
        } = launch;
        workflow::Launch {
            parameters,
            rows,
            state,
            phase,
            repositories,
            handles: Vec::new(),
        }
    }
}
