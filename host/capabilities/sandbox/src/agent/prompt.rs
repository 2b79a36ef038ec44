//! What the agent is told.

use airlock_models::Evidence;
use airlock_types::{CallError, json};

use crate::host::wit;

/// Puts a task's evidence, escaped and below a warning, before the plugin's own prompt.
pub fn compose(task: &wit::Task) -> Result<String, CallError> {
    let mut paragraphs = Vec::new();
    if !task.evidence.is_empty() {
        paragraphs.push(Evidence::BOUNDARY.to_owned());
    }
    for record in &task.evidence {
        let evidence = match record {
            wit::Evidence::Ci(text) => Evidence::Ci(text.clone()),
            wit::Evidence::Cve(text) => {
                let value = json::parse(text)
                    .map_err(|reason| CallError::Invalid(format!("the evidence {reason}")))?;
                Evidence::Cve(value)
            }
        };
        paragraphs.push(evidence.block());
    }
    paragraphs.push(task.prompt.clone());
    Ok(paragraphs.join("\n\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn prompt_with(evidence: Vec<wit::Evidence>) -> Result<String, CallError> {
        compose(&wit::Task {
            sandbox: 0,
            prompt: "Fix it".into(),
            evidence,
            timeout_seconds: 1,
            total_budget_usd: None,
        })
    }

    #[test]
    fn a_prompt_without_evidence_is_left_alone() {
        assert_eq!(prompt_with(Vec::new()).unwrap(), "Fix it");
    }

    #[test]
    fn evidence_comes_between_the_warning_and_the_prompt() {
        let prompt = prompt_with(vec![wit::Evidence::Ci("red".into())]).unwrap();
        let block = Evidence::Ci("red".into()).block();
        assert_eq!(prompt, [Evidence::BOUNDARY, &block, "Fix it"].join("\n\n"));
    }

    #[test]
    fn an_advisory_must_be_json() {
        let refused = prompt_with(vec![wit::Evidence::Cve("{".into())]);
        assert!(matches!(refused, Err(CallError::Invalid(_))));
    }
}
