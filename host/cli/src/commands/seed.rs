use std::path::Path;

use airlock_definition::MAX_DEFINITION_BYTES;
use airlock_schedules::Seeded;
use anyhow::{Context, Result};
use serde_json::json;

use crate::client::Client;
use crate::files;
use crate::output::{changes, report};

pub async fn run(client: &Client, file: &Path, paused: bool, as_json: bool) -> Result<()> {
    let request =
        json!({ "yaml": files::read_text(file, MAX_DEFINITION_BYTES)?, "paused": paused });
    let seeded: Seeded = client
        .post(&["seed"], &request)
        .await
        .with_context(|| file.display().to_string())?;
    report(
        as_json,
        &seeded,
        |Seeded {
             created,
             updated,
             unchanged,
             paused,
             unused,
             missing_tools,
         }| {
            let more = [
                ("paused", paused),
                ("not used", unused),
                ("missing tools", missing_tools),
            ];
            changes([created, updated, unchanged], &more)
        },
    )
}
