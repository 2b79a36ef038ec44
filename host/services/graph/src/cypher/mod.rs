//! Decides whether a query only reads. A rollback does not undo everything on every server, and
//! only Neo4j's `EXPLAIN` can be believed, so this check is the guard.

mod escapes;
mod lexer;
mod rules;
mod statement;

use escapes::{DoubleBackslash, unescape};
use lexer::Token;
use statement::Statement;

const MAX_QUERY_BYTES: usize = 100_000;

/// What is wrong with a query, and where.
#[derive(Debug)]
struct Flaw {
    /// Counted in bytes from the query's start.
    offset: usize,
    reason: String,
}

impl Flaw {
    fn describe(&self, query: &str) -> String {
        let line = query[..self.offset].matches('\n').count() + 1;
        format!("line {line} of the query: {}", self.reason)
    }
}

/// Refuses a query that could write or call out, and says why. `more_procedures` are allowed
/// besides the built-in ones: names, or prefixes that end in a dot.
pub fn check_read_only(query: &str, more_procedures: &[String]) -> Result<(), String> {
    if query.len() > MAX_QUERY_BYTES {
        return Err(format!(
            "the query has {} bytes; the limit is {MAX_QUERY_BYTES}, so pass data as parameters",
            query.len()
        ));
    }
    check_text(query, more_procedures)?;
    // Neo4j replaces `\uXXXX` before it reads a query, and others only inside strings. So the query
    // must pass in each way that it can be read.
    if query.contains("\\u") {
        check_text(&unescape(query, DoubleBackslash::Skipped), more_procedures)?;
        check_text(&unescape(query, DoubleBackslash::Ordinary), more_procedures)?;
    }
    Ok(())
}

fn check_text(query: &str, more_procedures: &[String]) -> Result<(), String> {
    let lexemes = lexer::split(query).map_err(|flaw| flaw.describe(query))?;
    let statement = Statement::new(lexemes);
    rules::check_tokens(&statement, more_procedures).map_err(|flaw| flaw.describe(query))?;
    rules::check_opening(&statement)
}

/// Lists the `$names` of a query that was checked.
pub fn parameters(query: &str) -> Vec<String> {
    let statement = Statement::new(lexer::split(query).unwrap_or_default());
    let mut names = Vec::new();
    for index in 0..statement.len() {
        let Some(Token::Parameter(name)) = statement.token(index) else {
            continue;
        };
        // A name in backticks is a token of its own, after a bare `$`.
        let name = match statement.token(index + 1) {
            Some(Token::Quoted(quoted)) if name.is_empty() => quoted,
            _ => name,
        };
        names.push(name.to_owned());
    }
    names
}

#[cfg(test)]
mod tests;
