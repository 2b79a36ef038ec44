//! SARIF. It has no place for a package, so each scanner names that in a way of its own.

use std::collections::HashMap;

use airlock_findings::Facts;
use airlock_types::packages::Severity;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Component, Report, image_name, items, or_empty};
use crate::purl;
use crate::rows::read_value;

#[derive(Deserialize)]
struct Log<'a> {
    #[serde(borrow, deserialize_with = "or_empty")]
    runs: Vec<Run<'a>>,
}

/// Its long lists stay text, and each entry is read when it is needed.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Run<'a> {
    tool: Tool,
    /// It is missing if the tool did not get to run.
    #[serde(borrow)]
    results: Option<Vec<&'a RawValue>>,
    #[serde(default)]
    artifacts: Vec<Artifact>,
    #[serde(default)]
    invocations: Vec<Invocation>,
    #[serde(default)]
    automation_details: Value,
    #[serde(default)]
    properties: Value,
}

#[derive(Deserialize)]
struct Tool {
    driver: Driver,
}

#[derive(Deserialize)]
struct Driver {
    name: String,
    #[serde(default, deserialize_with = "or_empty")]
    rules: Vec<Rule>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Rule {
    id: String,
    deprecated_ids: Vec<String>,
    short_description: Message,
    help: Message,
    help_uri: Option<String>,
    properties: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    text: String,
}

#[derive(Deserialize)]
struct Artifact {
    #[serde(default)]
    properties: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Invocation {
    execution_successful: bool,
}

/// One result, with the parts of its run that it refers to.
struct Described<'a> {
    result: &'a Value,
    rule: &'a Rule,
    artifact: Option<&'a Artifact>,
}

pub fn read(text: &str, report: &mut Report) -> Result<(), String> {
    let Log { runs } = crate::parse(text)?;
    match runs.first() {
        Some(first) => {
            report.tool = Some(first.name());
            report.image = first.properties["imageName"].as_str().and_then(image_name);
        }
        None => report.doubt("it has no run".into()),
    }
    let mut unnamed = 0;
    for run in &runs {
        let has_failed = run.invocations.iter().any(|one| !one.execution_successful);
        if has_failed || run.results.is_none() {
            report.doubt("its tool did not finish".into());
        }
        unnamed += run.read_results(report)?;
    }
    if unnamed > 0 && report.survey.sightings.is_empty() {
        return Err(
            "none of its results names a package; it must be from a scan of dependencies".into(),
        );
    }
    if unnamed > 0 {
        report.doubt(format!(
            "{unnamed} of its results name no package and were left out"
        ));
    }
    Ok(())
}

impl Run<'_> {
    /// Names its tool, with the category that tells it from that tool's other logs.
    fn name(&self) -> String {
        let id = self.automation_details["id"].as_str().unwrap_or_default();
        match id.rsplit_once('/') {
            Some((category, _)) => format!("{}:{category}", self.tool.driver.name),
            None => self.tool.driver.name.clone(),
        }
    }

    /// Adds its results to a report, and counts those that name no package.
    fn read_results(&self, report: &mut Report) -> Result<usize, String> {
        let rules = &self.tool.driver.rules;
        let by_id: HashMap<&str, &Rule> = rules.iter().map(|rule| (&*rule.id, rule)).collect();
        let no_rule = Rule::default();
        let mut unnamed = 0;
        for text in self.results.iter().flatten() {
            let result = read_value(text.get()).map_err(|reason| format!("a result {reason}"))?;
            if !is_a_finding(&result) {
                continue;
            }
            let rule = result["ruleId"]
                .as_str()
                .and_then(|id| by_id.get(id).copied());
            let rule = rule.or_else(|| item_at(rules, &result["ruleIndex"]));
            let described = Described {
                artifact: item_at(&self.artifacts, &place_of(&result)["index"]),
                rule: rule.unwrap_or(&no_rule),
                result: &result,
            };
            match described.component() {
                Some(component) => report.add(component, described.facts())?,
                None => unnamed += 1,
            }
        }
        Ok(unnamed)
    }
}

fn is_a_finding(result: &Value) -> bool {
    let is_in_force = |suppression: &Value| {
        !matches!(
            suppression["status"].as_str(),
            Some("rejected" | "underReview")
        )
    };
    let mut suppressions = result["suppressions"].as_array().into_iter().flatten();
    !matches!(result["kind"].as_str(), Some("pass" | "notApplicable"))
        && result["baselineState"] != "absent"
        && !suppressions.any(is_in_force)
}

fn item_at<'a, T>(list: &'a [T], index: &Value) -> Option<&'a T> {
    list.get(usize::try_from(index.as_u64()?).ok()?)
}

fn place_of(result: &Value) -> &Value {
    &result["locations"][0]["physicalLocation"]["artifactLocation"]
}

/// Finds a package URL among some properties, or in a list among them.
fn component_in(properties: &Value) -> Option<Component> {
    let values = properties.as_object()?.values();
    let mut texts = values.filter_map(|value| value.as_str().or(value[0].as_str()));
    texts.find_map(|text| purl::read(text).filter(|_| text.starts_with("pkg:")))
}

impl Described<'_> {
    fn message(&self) -> &str {
        self.result["message"]["text"].as_str().unwrap_or_default()
    }

    /// Gives the rest of the first line that begins with a label. Trivy has such lines in the
    /// message, and Grype in the rule's help.
    fn labelled(&self, labels: &[&str]) -> Option<&str> {
        let lines = self
            .message()
            .lines()
            .chain(self.rule.help.text.lines().take(20));
        let mut values =
            lines.filter_map(|line| labels.iter().find_map(|label| line.strip_prefix(label)));
        values.next().map(str::trim)
    }

    fn component(&self) -> Option<Component> {
        component_in(&self.result["properties"])
            .or_else(|| self.labelled_component())
            .or_else(|| self.quoted_component())
            .or_else(|| component_in(&self.artifact?.properties))
    }

    fn labelled_component(&self) -> Option<Component> {
        let name = self.labelled(&["Package:"])?;
        // Grype's rule has only the version of its first result.
        let (_, found) = self.message().split_once(", version ").unwrap_or_default();
        let found = found.split_once(" was found").map(|(version, _)| version);
        let version = found.or(self.labelled(&["Installed Version:", "Version:"]))?;
        let ecosystem = self.labelled(&["Type:"]).unwrap_or_default();
        let url = self.rule.properties["purls"][0]
            .as_str()
            .unwrap_or_default();
        Some(Component::new(ecosystem, name, version).refined_by(url))
    }

    /// Reads OSV-Scanner's `Package 'name@version' is vulnerable to …`.
    fn quoted_component(&self) -> Option<Component> {
        let (quoted, _) = self.message().strip_prefix("Package '")?.split_once('\'')?;
        let (name, version) = quoted.rsplit_once('@')?;
        Some(Component::new("", name, version))
    }

    fn facts(&self) -> Facts {
        let own = &self.result["properties"];
        let rule_id = self.result["ruleId"].as_str().unwrap_or(&self.rule.id);
        // Grype's rules have the package in their IDs too.
        let is_start_of_id = |name: &&str| !name.is_empty() && rule_id.starts_with(name);
        let stated = self.labelled(&["Vulnerability "]).filter(is_start_of_id);
        let aliases = self.rule.deprecated_ids.iter().map(String::as_str);
        let word = own["severity"].as_str().or(self.labelled(&["Severity:"]));
        let fixed = own["fixed_version"].as_str();
        let fixed = fixed.or(self.labelled(&["Fixed Version:", "Fix Version:"]));
        let score = self.rule.properties["security-severity"].as_str();
        let score = score.and_then(|score| score.parse().ok());
        let summary = Some(&*self.rule.short_description.text).filter(|text| !text.is_empty());
        Facts {
            severity: Severity::read(word.unwrap_or_default()),
            has_no_fix: fixed == Some(""),
            fixed_versions: items(fixed.unwrap_or_default()),
            files: Vec::from_iter(place_of(self.result)["uri"].as_str().map(str::to_owned)),
            summary: Some(summary.unwrap_or(self.message()).to_owned()),
            url: self.rule.help_uri.clone(),
            cvss: score.or(own["cvssv3_baseScore"].as_f64()),
            ..Facts::named(std::iter::once(stated.unwrap_or(rule_id)).chain(aliases))
        }
    }
}
