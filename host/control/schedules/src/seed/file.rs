//! Reads the configuration file, and names the line of each mistake in it.

use airlock_definition::{ScheduledQuery, StoredWorkflow, Workflow, line_of, parse_yaml};
use airlock_types::Refusal;
use serde_json::{Map, Value};

use crate::{Problem, parse_at};

const USED_SECTIONS: [&str; 7] = [
    "queries",
    "workflows",
    "scheduled_queries",
    "reports",
    "dashboard",
    "toolsets",
    "skillsets",
];

/// A configuration file that is valid YAML. Its sections are checked as they are read.
pub struct SeedFile<'a> {
    text: &'a str,
    sections: Map<String, Value>,
}

/// An item of a list or of a map in the file.
pub struct Entry<'a> {
    /// Its key in a map, or its index in a list.
    pub key: String,
    pub value: &'a Value,
}

/// The section that holds a file's workflows, which decides their form.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WorkflowSection {
    Workflows,
    ScheduledQueries,
}

impl WorkflowSection {
    pub fn name(self) -> &'static str {
        match self {
            Self::Workflows => "workflows",
            Self::ScheduledQueries => "scheduled_queries",
        }
    }
}

impl<'a> SeedFile<'a> {
    pub fn parse(text: &'a str) -> Result<Self, Refusal> {
        let sections: Option<Map<String, Value>> = parse_yaml(text).map_err(Refusal::Invalid)?;
        Ok(Self {
            text,
            sections: sections.unwrap_or_default(),
        })
    }

    /// Gives a section of the file. One that is missing is null.
    pub fn section(&self, name: &str) -> &Value {
        self.sections.get(name).unwrap_or(&Value::Null)
    }

    /// Names the sections that Airlock has no use for.
    pub fn unused_sections(&self) -> Vec<String> {
        self.sections
            .keys()
            .filter(|name| !USED_SECTIONS.contains(&name.as_str()))
            .cloned()
            .collect()
    }

    /// Makes the refusal for a `problem` with the item at `path`, which `label` names.
    pub fn refusal(&self, path: &[&str], label: &str, problem: impl Into<Problem>) -> Refusal {
        let problem: Problem = problem.into();
        let mut place: Vec<String> = path.iter().map(ToString::to_string).collect();
        place.extend(problem.place());
        let reason = format!("{label}: {}; nothing was stored", problem.message);
        match line_of(self.text, &place) {
            Some(line) => Refusal::Invalid(format!("line {line}: {reason}")),
            None => Refusal::Invalid(reason),
        }
    }

    /// Lists the items of `value`, the list or map at `path`. Null has none.
    pub fn entries<'v>(&self, path: &[&str], value: &'v Value) -> Result<Vec<Entry<'v>>, Refusal> {
        match value {
            Value::Null => Ok(Vec::new()),
            Value::Array(items) => Ok(items
                .iter()
                .enumerate()
                .map(|(index, value)| Entry {
                    key: index.to_string(),
                    value,
                })
                .collect()),
            Value::Object(fields) => Ok(fields
                .iter()
                .map(|(key, value)| Entry {
                    key: key.clone(),
                    value,
                })
                .collect()),
            _ => {
                let label = format!("`{}`", path.join("."));
                Err(self.refusal(path, &label, "it must be a list or a map"))
            }
        }
    }

    /// Finds the section with the file's workflows. Only one of the two may hold any.
    pub fn workflow_section(&self) -> Result<WorkflowSection, Refusal> {
        if self.is_empty(WorkflowSection::ScheduledQueries) {
            return Ok(WorkflowSection::Workflows);
        }
        if self.is_empty(WorkflowSection::Workflows) {
            return Ok(WorkflowSection::ScheduledQueries);
        }
        Err(self.refusal(
            &[WorkflowSection::ScheduledQueries.name()],
            "`scheduled_queries`",
            "it cannot be combined with `workflows`",
        ))
    }

    /// Parses and checks one workflow of `section`, with the file's named queries filled in.
    pub fn read_workflow(
        &self,
        section: WorkflowSection,
        item: &Value,
    ) -> Result<StoredWorkflow, Problem> {
        if section == WorkflowSection::ScheduledQueries {
            let mut query: ScheduledQuery = parse_at(item)?;
            self.fill_in_named_query(&mut query.cypher);
            return Ok(query.checked()?);
        }
        let mut workflow: Workflow = parse_at(item)?;
        for stage in &mut workflow.stages {
            for activity in &mut stage.activities {
                if activity.kind == "query"
                    && let Some(Value::String(cypher)) = activity.parameters.get_mut("cypher")
                {
                    self.fill_in_named_query(cypher);
                }
            }
        }
        Ok(workflow.checked()?)
    }

    /// Replaces the name of one of the file's `queries` with its text.
    fn fill_in_named_query(&self, cypher: &mut String) {
        if let Some(text) = self.section("queries")[cypher.as_str()].as_str() {
            *cypher = text.to_owned();
        }
    }

    fn is_empty(&self, section: WorkflowSection) -> bool {
        match self.section(section.name()) {
            Value::Null => true,
            Value::Array(items) => items.is_empty(),
            Value::Object(fields) => fields.is_empty(),
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WORKFLOW: &str = "\
queries:
  everything: MATCH (n) RETURN n
workflows:
  - name: first
    stages:
      - activities:
          - type: query
            output: found
            parameters:
              cypher: everything
";

    /// Reads the first workflow of a file, or gives the text of the refusal.
    fn first_workflow(text: &str) -> Result<Workflow, String> {
        let file = SeedFile::parse(text).unwrap();
        let section = file
            .workflow_section()
            .map_err(|refusal| refusal.to_string())?;
        match file.read_workflow(section, &file.section(section.name())[0]) {
            Ok(stored) => Ok(stored.workflow),
            Err(problem) => Err(file
                .refusal(&[section.name(), "0"], "it", problem)
                .to_string()),
        }
    }

    #[test]
    fn an_empty_file_has_no_entries() {
        let file = SeedFile::parse("# nothing\n").unwrap();
        let entries = file.entries(&["reports"], file.section("reports")).unwrap();
        assert!(entries.is_empty());
    }

    #[test]
    fn unknown_sections_are_named_as_unused() {
        let file = SeedFile::parse("spaces: {}\nreports: {}\ntheme: dark\n").unwrap();
        assert_eq!(file.unused_sections(), ["spaces", "theme"]);
    }

    #[test]
    fn entries_are_keyed_by_index_or_by_name() {
        for (text, expected) in [
            ("reports: [a, b]", ["0", "1"]),
            ("reports: {b: 1, a: 2}", ["b", "a"]),
        ] {
            let file = SeedFile::parse(text).unwrap();
            let entries = file.entries(&["reports"], file.section("reports")).unwrap();
            let keys: Vec<String> = entries.into_iter().map(|entry| entry.key).collect();
            assert_eq!(keys, expected);
        }
    }

    #[test]
    fn a_section_that_is_a_scalar_is_refused_at_its_line() {
        let file = SeedFile::parse("queries: {}\nreports: 3\n").unwrap();
        let refusal = file
            .entries(&["reports"], file.section("reports"))
            .err()
            .unwrap();
        let expected = "line 2: `reports`: it must be a list or a map; nothing was stored";
        assert_eq!(refusal.to_string(), expected);
    }

    #[test]
    fn a_query_is_filled_in_only_if_the_file_names_it() {
        let legacy = "queries: {one: RETURN 1}\nscheduled_queries: [{name: old, cypher: one}]";
        let literal = WORKFLOW.replace("cypher: everything", "cypher: RETURN 2");
        for (text, expected) in [
            (WORKFLOW, "MATCH (n) RETURN n"),
            (legacy, "RETURN 1"),
            (&literal, "RETURN 2"),
        ] {
            let workflow = first_workflow(text).unwrap();
            assert_eq!(
                workflow.stages[0].activities[0].parameters["cypher"],
                expected
            );
        }
    }

    #[test]
    fn an_empty_legacy_section_does_not_count() {
        let text = format!("{WORKFLOW}scheduled_queries: []\n");
        assert_eq!(first_workflow(&text).unwrap().name, "first");
    }

    #[test]
    fn a_mistake_is_refused_at_its_line() {
        for (text, expected) in [
            (
                WORKFLOW.replace("found", "[found]"),
                "line 8: it: stages[0].activities[0].output",
            ),
            (
                format!("{WORKFLOW}    trigger_workflows: [' ']\n"),
                "line 11: it: `trigger_workflows`",
            ),
            (
                format!("{WORKFLOW}scheduled_queries: [{{}}]\n"),
                "line 11: `scheduled_queries`: it cannot",
            ),
        ] {
            let refusal = first_workflow(&text).unwrap_err();
            assert!(refusal.starts_with(expected), "{refusal}");
        }
    }
}
