//! `cases.yaml`, read. The harness's test and the host's both include this file.

use std::collections::BTreeMap;

use airlock_sdk::{Value, json};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Expectations {
    /// The operator's settings, for all cases.
    pub settings: BTreeMap<String, String>,
    /// By name, which is that of the function to run unless `function` gives another.
    pub cases: BTreeMap<String, Case>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    function: Option<String>,
    #[serde(default)]
    pub rows: Value,
    max_rows: Option<u32>,
    /// Whether the test cancels the run, once that has logged a line and waits.
    #[serde(default)]
    pub cancel: bool,
    pub expect: Ending,
}

/// All that is compared of a run.
#[derive(Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Ending {
    pub status: String,
    pub output: Value,
    /// Why it failed, or else its problems and what was left out.
    pub errors: Vec<String>,
    /// The log lines of the run and of all that it launched.
    pub logs: Vec<String>,
}

impl Default for Ending {
    fn default() -> Self {
        Self {
            status: "completed".into(),
            output: Value::Null,
            errors: Vec::new(),
            logs: Vec::new(),
        }
    }
}

impl Expectations {
    pub fn read() -> Self {
        serde_saphyr::from_str(include_str!("../cases.yaml")).unwrap()
    }

    /// Asserts that each case ends as expected, and shows all that do not.
    pub fn assert_all(&self, mut ending_of: impl FnMut(&str, &Case) -> Ending) {
        let mut differences = Vec::new();
        for (name, case) in &self.cases {
            let expected = &case.expect;
            let found = ending_of(name, case);
            if found != *expected {
                differences.push(format!(
                    "{name}\n  expected {expected:?}\n  found {found:?}"
                ));
            }
        }
        assert!(differences.is_empty(), "\n{}", differences.join("\n"));
    }
}

impl Case {
    /// Gives the parameters of the case that has this name.
    pub fn parameters(&self, name: &str) -> Value {
        let function = self.function.as_deref().unwrap_or(name);
        json!({ "case": function, "max_rows": self.max_rows })
    }
}
