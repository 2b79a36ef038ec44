use std::any::TypeId;

use schemars::{JsonSchema, schema_for};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::raw::{self, Carried};
use crate::{Input, NoRows, Phase, Result, workflow};

pub(crate) struct Schemas {
    pub parameters: Value,
    pub row: Option<Value>,
    pub output: Value,
}

/// A plugin's manifest and its function. [`plugin!`](crate::plugin) makes one.
pub struct Plugin {
    pub(crate) name: &'static str,
    pub(crate) version: &'static str,
    pub(crate) description: &'static str,
    pub(crate) settings: Vec<&'static str>,
    pub(crate) phases: Vec<Phase>,
    pub(crate) rows_required: bool,
    /// A function, so that runs do not pay for what only `describe` needs.
    pub(crate) schemas: fn() -> Schemas,
    pub(crate) run: Box<dyn Fn(raw::Input) -> Result<raw::Outcome>>,
}

impl Plugin {
    /// A plugin with one phase, `main`, that has no grants.
    pub fn new<Parameters, Row, Output>(
        name: &'static str,
        version: &'static str,
        run: fn(Input<Parameters, Row>) -> Result<Output>,
    ) -> Self
    where
        Parameters: DeserializeOwned + JsonSchema + 'static,
        Row: DeserializeOwned + JsonSchema + 'static,
        Output: Serialize + JsonSchema + 'static,
    {
        Self {
            name,
            version,
            description: "",
            settings: Vec::new(),
            phases: vec![Phase::new("main")],
            rows_required: true,
            schemas: || Schemas {
                parameters: schema_for!(Parameters).into(),
                row: (TypeId::of::<Row>() != TypeId::of::<NoRows>())
                    .then(|| schema_for!(Row).into()),
                output: schema_for!(Output).into(),
            },
            run: Box::new(move |input| {
                let output = serde_json::to_string(&run(typed(input)?)?)?;
                Ok(raw::Outcome {
                    output,
                    problems: workflow::PROBLEMS.take(),
                })
            }),
        }
    }

    /// The activity type, in snake case.
    #[must_use]
    pub fn name(self, name: &'static str) -> Self {
        Self { name, ..self }
    }

    /// What operators read when they choose or approve the plugin.
    #[must_use]
    pub fn description(self, description: &'static str) -> Self {
        Self {
            description,
            ..self
        }
    }

    /// A run starts in the first.
    #[must_use]
    pub fn phases(self, phases: impl IntoIterator<Item = Phase>) -> Self {
        Self {
            phases: phases.into_iter().collect(),
            ..self
        }
    }

    /// The settings that it reads: public ones, and its own `AIRLOCK_PLUGIN_<NAME>_*`.
    #[must_use]
    pub fn settings(self, names: impl IntoIterator<Item = &'static str>) -> Self {
        Self {
            settings: names.into_iter().collect(),
            ..self
        }
    }

    /// Whether a plugin that takes rows must be given an input. It must, by default.
    #[must_use]
    pub fn rows_required(self, rows_required: bool) -> Self {
        Self {
            rows_required,
            ..self
        }
    }
}

fn typed<Parameters: DeserializeOwned, Row: DeserializeOwned>(
    input: raw::Input,
) -> Result<Input<Parameters, Row>> {
    let carried: Option<Carried> = input
        .state
        .map(|state| raw::parse("state", &state))
        .transpose()?;
    let (state, problems) = carried
        .map(|Carried { state, problems }| (state, problems))
        .unzip();
    workflow::PROBLEMS.set(problems.unwrap_or_default());

    let (total, mut rows, mut first_error) = (input.rows.len(), Vec::new(), None);
    workflow::POSITIONS.take();
    for (position, row) in (0..).zip(input.rows) {
        match raw::parse("a row", &row) {
            Ok(row) => {
                rows.push(row);
                workflow::POSITIONS.with_borrow_mut(|positions| positions.push(position));
            }
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    if let Some(error) = first_error {
        workflow::report_problem(format!(
            "{} of {total} rows were malformed and left out ({error})",
            total - rows.len()
        ));
    }
    Ok(Input {
        parameters: raw::parse("parameters", &input.parameters)?,
        rows,
        settings: input.settings,
        state,
    })
}
