//! The tool with which the model hands in the rows that a plugin asked for.

use airlock_definition::Schema;
use airlock_types::{CallError, json};
use serde_json::{Value, json};

use super::{Handler, Tool, Toolbox};
use crate::parse_json;

const DESCRIPTION: &str =
    "Hands in the result as rows. Call it once, with all of them, before your final answer.";

/// Makes the tool from the plugin's JSON Schema of one row.
pub(super) fn tool(row_schema: &str) -> Result<Tool, CallError> {
    let row = parse_json("the schema of the rows", row_schema)?;
    let compiled = Schema::compile(&row).map_err(|reason| {
        CallError::Invalid(format!("the schema of the rows is unusable: {reason}"))
    })?;
    Ok(Tool {
        name: "submit_rows".into(),
        description: DESCRIPTION.into(),
        schema: schema_of_list(row),
        permissions: &[],
        mutates: false,
        handler: Handler::SubmitRows(compiled),
    })
}

/// Wraps the schema of one row into that of `{"rows": [...]}`.
fn schema_of_list(mut row: Value) -> Value {
    let mut schema = json!({ "type": "object", "required": ["rows"] });
    // References start from the top, so what they point to moves there.
    for key in ["$schema", "$defs", "definitions"] {
        if let Some(fields) = row.as_object_mut()
            && let Some(moved) = fields.shift_remove(key)
            && moved.is_object()
        {
            schema[key] = moved;
        }
    }
    schema["properties"] = json!({ "rows": { "type": "array", "items": row } });
    schema
}

impl Toolbox<'_> {
    /// Says whether the plugin asked for rows that the model has yet to hand in.
    pub fn awaits_rows(&self) -> bool {
        self.request.row_schema.is_some() && self.state.lock().output.rows.is_none()
    }

    /// Keeps the rows for the reply if all of them fit the schema, or else says what is wrong.
    pub(super) fn take_rows(&self, schema: &Schema, rows: &Value) -> Result<Value, String> {
        let list = rows.as_array().ok_or("`rows` must be a list")?;
        let limit = self.call.result_bytes / 2;
        if json::size(rows) > limit {
            return Err(format!(
                "the rows have more than {limit} bytes, half of WORKFLOW_RESULT_MAX_BYTES"
            ));
        }
        for (number, row) in (1..).zip(list) {
            if !row.is_object() {
                return Err(format!("row {number}: it is not an object"));
            }
            schema
                .check(row)
                .map_err(|reason| format!("row {number}: {reason}"))?;
        }
        self.state.lock().output.rows = Some(list.clone());
        Ok(json!({ "accepted": list.len() }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_definitions_of_a_row_move_to_the_top() {
        let row = json!({ "$ref": "#/$defs/row", "$defs": { "row": { "type": "object" } } });
        let expected = json!({
            "type": "object",
            "required": ["rows"],
            "$defs": { "row": { "type": "object" } },
            "properties": { "rows": { "type": "array", "items": { "$ref": "#/$defs/row" } } },
        });
        assert_eq!(schema_of_list(row), expected);
    }
}
