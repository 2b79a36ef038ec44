use airlock_types::names::is_repository;
use anyhow::{Result, ensure};
use serde_json::json;

use crate::output;
use crate::wiring::Parts;

pub async fn run(parts: Parts, repository: Option<&str>, as_json: bool) -> Result<()> {
    ensure!(
        repository.is_none_or(is_repository),
        "--repo must look like owner/name"
    );
    let mut steps = Vec::new();
    let passed = |step: String| {
        output::note(&step);
        steps.push(step);
    };
    parts.sandboxes.smoke(repository, passed).await?;
    output::report(
        as_json,
        &json!({ "status": "passed", "steps": steps }),
        |_| "SMOKE PASS".into(),
    )
}
