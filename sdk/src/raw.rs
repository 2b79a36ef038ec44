//! What crosses between the SDK and its host, whether that is Airlock or the test harness.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Error, Result};

#[derive(Default)]
pub(crate) struct Input {
    pub parameters: String,
    pub rows: Vec<String>,
    pub settings: Vec<(String, String)>,
    pub state: Option<String>,
}

pub(crate) struct Outcome {
    pub output: String,
    pub problems: Vec<String>,
}

pub(crate) struct Launch {
    pub parameters: String,
    pub rows: Vec<String>,
    pub state: String,
    pub phase: Option<String>,
    pub repositories: Option<Vec<String>>,
}

/// A launch's state: the author's own, and the problems that a continuation must not lose.
#[derive(Serialize, Deserialize)]
pub(crate) struct Carried {
    pub state: Value,
    pub problems: Vec<String>,
}

/// An error names `what`, and the field.
pub(crate) fn parse<T: DeserializeOwned>(what: &str, json: &str) -> Result<T> {
    // Tracking the path costs time, so it is done only once there is an error to explain.
    serde_json::from_str(json).or_else(|_| {
        let tracked =
            serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json));
        tracked.map_err(|error| Error::Invalid(format!("{what}: {error}")))
    })
}
