//! One row of the input.

use airlock_sdk::dependencies::Report;
use airlock_sdk::{Row, Value};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One advisory for one package of one repository.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[schemars(
    description = "`ecosystem`, `default_branch`, `patched_version`, `vulnerable_version_range`, \
        `severity`, `cve_id`, `ghsa_id`, `advisory_id` and `alert_state` are used too. All of it reaches an agent."
)]
pub struct Advisory {
    /// `owner/name`, `host/path` or a URL
    #[schemars(regex(pattern = r"\S"))]
    repo: String,
    #[schemars(regex(pattern = r"\S"))]
    package: String,
    #[serde(flatten)]
    rest: Row,
}

impl Advisory {
    pub fn repo(&self) -> &str {
        self.repo.trim()
    }

    pub fn package(&self) -> &str {
        self.package.trim()
    }

    pub fn ecosystem(&self) -> Option<String> {
        self.text("ecosystem")
    }

    pub fn default_branch(&self) -> Option<String> {
        self.text("default_branch")
    }

    pub fn patched_version(&self) -> Option<String> {
        self.text("patched_version")
    }

    pub fn cve_id(&self) -> Option<String> {
        self.text("cve_id")
    }

    /// Gives the state of its alert, if that is closed.
    pub fn closed_as(&self) -> Option<String> {
        let state = self.text("alert_state")?.to_ascii_lowercase();
        matches!(state.as_str(), "fixed" | "dismissed" | "auto_dismissed").then_some(state)
    }

    /// Lists the names that it has for its flaw.
    pub fn ids(&self) -> Vec<String> {
        let fields = ["advisory_id", "cve_id", "ghsa_id"].into_iter();
        fields.filter_map(|field| self.text(field)).collect()
    }

    /// Gives a word or, failing that, a CVSS score.
    pub fn severity(&self) -> Option<String> {
        self.text("severity").or_else(|| self.text("score"))
    }

    /// Gives what it says of its flaw, for the host.
    pub fn report(&self) -> Report {
        Report {
            ids: self.ids(),
            vulnerable_range: self.text("vulnerable_version_range"),
            patched_version: self.patched_version(),
            severity: self.severity(),
        }
    }

    /// Tells whether YAML took the version for a decimal number, which may have lost a zero.
    pub fn has_decimal_version(&self) -> bool {
        self.rest.get("patched_version").is_some_and(Value::is_f64)
    }

    /// Gives a field's text, unless it is blank. What YAML took for a number counts too.
    fn text(&self, field: &str) -> Option<String> {
        let text = match self.rest.get(field)? {
            Value::String(text) => text.trim().to_owned(),
            Value::Number(number) => number.to_string(),
            _ => return None,
        };
        (!text.is_empty()).then_some(text)
    }
}
