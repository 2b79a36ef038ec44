//! JSON that comes from a plugin, a row or the graph.

use serde_json::Value;

/// How deep lists and objects may nest.
///
/// It is half of what the parser accepts, so a value still loads inside the messages that carry it.
pub const MAX_NESTING: usize = 64;

/// Reads JSON that nests no deeper than [`MAX_NESTING`]. An error reads on from the value's name.
pub fn parse(text: &str) -> Result<Value, String> {
    let value =
        serde_json::from_str(text).map_err(|error| format!("is not JSON: {}", plainly(error)))?;
    check_nesting(&value)?;
    Ok(value)
}

/// Words a parser's error, with Airlock's limit in place of the parser's own word for nesting.
pub fn plainly(error: impl ToString) -> String {
    error
        .to_string()
        .replace("recursion limit exceeded", &too_deep())
}

/// Says that a file or a value is past [`MAX_NESTING`].
pub fn too_deep() -> String {
    format!("it is nested more than {MAX_NESTING} deep")
}

/// Refuses a value that nests deeper than [`MAX_NESTING`].
pub fn check_nesting(value: &Value) -> Result<(), String> {
    if !nested_within(value, MAX_NESTING) {
        return Err(format!("is nested more than {MAX_NESTING} deep"));
    }
    Ok(())
}

fn nested_within(value: &Value, levels: usize) -> bool {
    let fits = |inner| nested_within(inner, levels - 1);
    match value {
        Value::Array(items) => levels > 0 && items.iter().all(fits),
        Value::Object(fields) => levels > 0 && fields.values().all(fits),
        _ => true,
    }
}

/// Writes a value for a person: text as it is, null as nothing, and the rest as JSON.
pub fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// Counts the bytes of the value's compact form.
pub fn size(value: &Value) -> usize {
    value.to_string().len()
}

/// Gives the words to add to a refusal of `value`, if it is a number or a boolean in quotes.
pub(crate) fn advice_on_quotes(value: &Value) -> &'static str {
    let unquoted = value.as_str().and_then(|text| text.parse().ok());
    match unquoted {
        Some(Value::Number(_) | Value::Bool(_)) => "; the quotes make it text, so leave them out",
        _ => "",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn nested(levels: usize) -> String {
        "[".repeat(levels) + &"]".repeat(levels)
    }

    #[test]
    fn nesting_is_bounded_exactly() {
        assert!(parse(&nested(64)).is_ok());
        assert!(parse(&nested(65)).is_err());
        assert!(parse(&nested(100_000)).is_err());
    }
}
