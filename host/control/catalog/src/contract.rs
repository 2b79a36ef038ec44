//! What a plugin takes, checked against what it is given.

use std::sync::Arc;

use airlock_definition::{BuiltIns, InputUse, Schema};
use airlock_engine::{Engine, Invalid};
use airlock_policy::Manifest;
use airlock_protocol::Activity;
use airlock_types::json;
use airlock_types::rows::Selection;
use serde_json::{Map, Value};

/// A manifest with its schemas compiled.
pub struct Contract {
    pub manifest: Manifest,
    parameters: Schema,
    pub(crate) row: Option<Schema>,
}

impl Contract {
    /// Checks all that can be checked of a component by itself, and gives its contract.
    pub async fn inspect(
        engine: &Arc<Engine>,
        built_ins: &BuiltIns,
        component: Arc<[u8]>,
    ) -> Result<Self, Invalid> {
        let manifest = engine.inspect(component).await?;
        let namesake = built_ins.get(&manifest.name);
        if namesake.is_some_and(|built_in| !built_in.yields_to_plugin()) {
            return Err(Invalid(format!(
                "`{}` is the name of a built-in activity; rename the plugin",
                manifest.name
            )));
        }
        Self::new(manifest)
    }

    pub(crate) fn new(manifest: Manifest) -> Result<Self, Invalid> {
        let compile = |name, source| {
            Schema::compile(source)
                .map_err(|reason| Invalid(format!("its {name} schema is unusable: {reason}")))
        };
        let parameters = compile("parameters", &manifest.parameters_schema)?;
        let row = match &manifest.rows {
            Some(rows) => Some(compile("row", &rows.schema)?),
            None => None,
        };
        Ok(Self {
            manifest,
            parameters,
            row,
        })
    }

    pub(crate) fn input(&self) -> InputUse {
        match &self.manifest.rows {
            None => InputUse::None,
            Some(rows) if rows.required => InputUse::Required,
            Some(_) => InputUse::Optional,
        }
    }

    /// Checks how the plugin is called, and takes the host's own parameters out.
    pub(crate) fn check_use(
        &self,
        parameters: &mut Map<String, Value>,
        has_input: bool,
        max_rows: usize,
    ) -> Result<Selection, String> {
        self.input().check(has_input)?;
        let selection =
            Selection::take_from(parameters, max_rows, "TEMPORAL_WORKFLOW_MAX_RESULT_ROWS")?;
        for parameter in parameters.values() {
            json::check_nesting(parameter).map_err(|reason| format!("a parameter {reason}"))?;
        }
        self.parameters.check_parameters(parameters)?;
        Ok(selection)
    }

    /// Checks that an activity of a definition fits the plugin.
    pub(crate) fn check_activity(
        &self,
        activity: &Activity,
        max_rows: usize,
    ) -> Result<(), String> {
        let mut parameters = activity.parameters.clone();
        self.check_use(&mut parameters, activity.input.is_some(), max_rows)?;
        Ok(())
    }
}
