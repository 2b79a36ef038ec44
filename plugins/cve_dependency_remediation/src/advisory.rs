//! One row of the input.

use airlock_sdk::dependencies::Report;
use airlock_sdk::{Row, Value};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One advisory for one package of one repository.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[schemars(
    description = "`ecosystem`, `default_branch`, `patched_version`, `vulnerable_version_range`, \
        `severity`, `cve_id`, `ghsa_id`, `advisory_id`, `alert_state`, `epss` and `is_exploited` are used too. All of it reaches an agent."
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

    /// Ranks how likely it is to be exploited: by EPSS in whole percent, or above that if it is.
    pub fn threat(&self) -> u32 {
        if self.field("is_exploited").is_some_and(|flag| *flag == true) {
            return 1000;
        }
        let epss = self.field("epss").and_then(Value::as_f64);
        (epss.unwrap_or_default().min(1.0) * 100.0) as u32
    }

    /// Tells whether the `findings` or the `scan` built-in gave it.
    pub fn is_from_ledger(&self) -> bool {
        self.rest.contains_key("urgency")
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
        self.field("patched_version").is_some_and(Value::is_f64)
    }

    /// Finds a field by its name, or else as a spreadsheet's heading would spell that.
    fn field(&self, name: &str) -> Option<&Value> {
        let is_alike =
            |(key, _): &(&String, &Value)| key.replace(' ', "_").eq_ignore_ascii_case(name);
        let alike = || self.rest.iter().find(is_alike).map(|(_, value)| value);
        self.rest.get(name).or_else(alike)
    }

    /// Gives a field's text, unless it is blank. What YAML took for a number counts too.
    fn text(&self, field: &str) -> Option<String> {
        let text = match self.field(field)? {
            Value::String(text) => text.trim().to_owned(),
            Value::Number(number) => number.to_string(),
            _ => return None,
        };
        (!text.is_empty()).then_some(text)
    }
}
