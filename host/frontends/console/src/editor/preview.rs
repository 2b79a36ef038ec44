//! Tries a query from the editor.

use airlock_definition::BuiltIn;
use airlock_protocol::{AuditEntry, BuiltInCall, Verdict};
use airlock_store::{Store, new_id};
use airlock_types::UserId;
use serde_json::{Map, Value};

const MAX_ROWS: usize = 10;
const MAX_BYTES: usize = 1 << 20;

/// Gives the first rows of a query, and audits it like any other. The error is for the form.
pub async fn first_rows(
    query: &dyn BuiltIn,
    mut parameters: Map<String, Value>,
    user: &UserId,
    store: &Store,
) -> Result<Value, String> {
    parameters.insert("max_rows".into(), MAX_ROWS.into());
    query.check(&parameters)?;
    let run = format!("preview:{}", new_id());
    let cypher = parameters
        .get("cypher")
        .and_then(Value::as_str)
        .unwrap_or_default();
    let entry = AuditEntry::outside_a_run(&run, user, "query", cypher);
    store
        .record(&entry, &Verdict::Allowed)
        .await
        .map_err(|fault| format!("{fault:#}"))?;
    let call = BuiltInCall {
        workflow: run,
        parameters,
        input: None,
        result_bytes: MAX_BYTES,
        run: entry.root,
    };
    let produced = query.run(call).await.map_err(|error| error.to_string())?;
    Ok(produced.output)
}
