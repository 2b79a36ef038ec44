use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Result;

/// What a run is given. The schemas in the manifest are derived from `Parameters` and `Row`.
#[derive(Debug)]
pub struct Input<Parameters, Row = NoRows> {
    /// The host has already checked them against their schema.
    pub parameters: Parameters,
    /// Unwrapped from `details`. Rows that do not fit `Row` are left out, and show in the status.
    pub rows: Vec<Row>,
    pub(crate) settings: Vec<(String, String)>,
    pub(crate) state: Option<Value>,
}

impl<Parameters, Row> Input<Parameters, Row> {
    /// One of the settings that the manifest lists, if the operator has set it.
    pub fn setting(&self, name: &str) -> Option<&str> {
        self.settings
            .iter()
            .find(|(known, _)| known == name)
            .map(|(_, value)| value.as_str())
    }

    /// What the launching run passed on. None in a first run, so this also tells the two apart.
    pub fn state<State: DeserializeOwned>(&self) -> Result<Option<State>> {
        Ok(self.state.as_ref().map(State::deserialize).transpose()?)
    }
}

/// The parameters of a plugin that takes none.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[schemars(description = "")]
pub struct NoParameters {}

/// The row of a plugin that takes no input.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub enum NoRows {}
