//! The rows that `scan` and `findings` give.

use airlock_definition::{Produced, QUERY_ROWS_SETTING};
use airlock_ledger::{Ledger, Unit, Wanted};
use airlock_types::CallError;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

/// Leaves room for the fields beside the rows.
const RESERVED_BYTES: usize = 1000;

/// How much of the backlog a definition asks for.
#[derive(Deserialize, JsonSchema)]
pub struct Portion {
    /// How many rows to give. The rest is left for later runs
    max_rows: Option<usize>,
    /// What is never split between runs. Use `repository` with a `group_by` of that name
    #[serde(default)]
    keep_together: Unit,
    /// Adds a row, once, for each fixed or accepted finding whose pull request may still be open
    #[serde(default)]
    with_closed: bool,
}

/// The host's own limits on a built-in's rows.
pub struct Caps {
    pub rows: usize,
    pub bytes: usize,
}

impl Portion {
    /// Gives the wanted findings whose turn it is.
    ///
    /// To leave some for later is no error if the definition itself has asked for fewer.
    pub async fn take(
        &self,
        ledger: &Ledger,
        wanted: Wanted,
        caps: Caps,
    ) -> Result<Produced, CallError> {
        let wanted = Wanted {
            unit: self.keep_together,
            with_closed: self.with_closed,
            max_rows: self.max_rows.unwrap_or(usize::MAX).min(caps.rows),
            max_bytes: caps.bytes.saturating_sub(RESERVED_BYTES),
            ..wanted
        };
        let batch = ledger.next_batch(&wanted).await?;
        let mut dropped = Vec::new();
        let is_meant =
            self.max_rows.is_some_and(|asked| asked <= caps.rows) && !batch.is_cut_by_size;
        if batch.left > 0 && !is_meant {
            dropped.push(format!(
                "{} findings are left for later runs ({QUERY_ROWS_SETTING}, WORKFLOW_RESULT_MAX_BYTES); \
                 with a `max_rows` that fits those, that is no error",
                batch.left
            ));
        }
        let output = json!({
            "rows": batch.rows,
            "left_for_later": batch.left,
            "outside_allowlist": batch.out_of_reach,
        });
        Ok(Produced { output, dropped })
    }
}
