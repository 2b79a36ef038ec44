use std::str::FromStr;

use airlock_types::Repository;
use anyhow::{Result, bail};
use serde_json::json;

use crate::output;
use crate::wiring::Parts;

pub async fn run(parts: Parts, repository: Option<&str>, as_json: bool) -> Result<()> {
    let Ok(repository) = repository.map(Repository::from_str).transpose() else {
        bail!("--repo must look like owner/name");
    };
    let mut steps = Vec::new();
    let passed = |step: String| {
        output::note(&step);
        steps.push(step);
    };
    parts.sandboxes.smoke(repository.as_ref(), passed).await?;
    output::report(
        as_json,
        &json!({ "status": "passed", "steps": steps }),
        |_| "SMOKE PASS".into(),
    )
}
