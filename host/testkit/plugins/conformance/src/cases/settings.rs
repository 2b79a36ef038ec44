//! Which of the operator's settings a plugin sees.

use airlock_sdk::{Result, Value, json};

use crate::Run;

pub fn a_run_sees_the_listed_settings_that_have_a_value(run: &Run) -> Result<Value> {
    Ok(json!({
        "own": run.input.setting("AIRLOCK_PLUGIN_CONFORMANCE_TEAM"),
        "own_but_unset": run.input.setting("AIRLOCK_PLUGIN_CONFORMANCE_UNSET"),
        "own_but_unlisted": run.input.setting("AIRLOCK_PLUGIN_CONFORMANCE_UNLISTED"),
        "public": run.input.setting("REMEDIATION_CI_POLL_SECONDS"),
        "public_but_unlisted": run.input.setting("REMEDIATION_TIMEOUT_SECONDS"),
    }))
}

pub fn a_child_sees_the_same_settings(run: &Run) -> Result<Value> {
    if run.is_launched() {
        return Ok(json!(run.input.setting("AIRLOCK_PLUGIN_CONFORMANCE_TEAM")));
    }
    Ok(run.start_child().wait()?.output)
}
