//! Decides whether a query only reads. A rollback does not undo everything on every server, and
//! only Neo4j's `EXPLAIN` can be believed, so this reading is the guard.

mod lexer;

use airlock_types::names::shorten;

use lexer::Token;

const MAX_QUERY_BYTES: usize = 100_000;

/// Schema and administration commands are ruled out by not starting with one of these.
const OPENING_CLAUSES: [&str; 6] = ["MATCH", "OPTIONAL", "WITH", "UNWIND", "RETURN", "CALL"];
const REFUSED_CLAUSES: [&str; 14] = [
    "ALTER",
    "CREATE",
    "DELETE",
    "DETACH",
    "DROP",
    "FOREACH",
    "INSERT",
    "MERGE",
    "NODETACH",
    "REMOVE",
    "SET",
    "SHOW",
    "TERMINATE",
    "USE",
];
/// These run text as a query, or call out. The last two are ArcadeDB's.
const REFUSED_FUNCTIONS: [&str; 6] = ["apoc.cypher.", "gds.", "ai.", "genai.", "cypher.", "sql."];
const PROCEDURES: [&str; 7] = [
    "db.labels",
    "db.relationshipTypes",
    "db.propertyKeys",
    "db.ping",
    "db.schema.visualization",
    "db.schema.nodeTypeProperties",
    "db.schema.relTypeProperties",
];

/// `more_procedures` are names, or prefixes that end in a dot.
pub fn check_read_only(query: &str, more_procedures: &[String]) -> Result<(), String> {
    if query.len() > MAX_QUERY_BYTES {
        return Err(format!(
            "the query has {} bytes; the limit is {MAX_QUERY_BYTES}, so pass data as parameters",
            query.len()
        ));
    }
    check_reading(query, more_procedures)?;
    if query.contains("\\u") {
        // Neo4j replaces `\uXXXX` before it reads a query, and others only inside strings.
        check_reading(&unescape(query, true), more_procedures)?;
        check_reading(&unescape(query, false), more_procedures)?;
    }
    Ok(())
}

/// The `$names` of a query that was checked.
pub fn parameters(query: &str) -> Vec<String> {
    let tokens = lexer::tokens(query).unwrap_or_default();
    let name =
        |(index, (_, token)): (usize, &(usize, Token<'_>))| match (token, tokens.get(index + 1)) {
            (Token::Parameter(""), Some((_, Token::Quoted(name))))
            | (Token::Parameter(name), _) => Some((*name).to_owned()),
            _ => None,
        };
    tokens.iter().enumerate().filter_map(name).collect()
}

fn check_reading(query: &str, more_procedures: &[String]) -> Result<(), String> {
    let at = |offset: usize, reason: &str| {
        format!(
            "line {} of the query: {reason}",
            query[..offset].matches('\n').count() + 1
        )
    };
    let (offsets, mut tokens): (Vec<_>, Vec<_>) = lexer::tokens(query)
        .map_err(|(offset, reason)| at(offset, reason))?
        .into_iter()
        .unzip();
    tokens.pop_if(|last| *last == Token::Symbol(';'));
    let reading = Reading {
        tokens,
        more_procedures,
    };
    for (index, offset) in offsets.iter().enumerate().take(reading.tokens.len()) {
        reading
            .check(index)
            .map_err(|reason| at(*offset, &reason))?;
    }
    if !reading
        .keyword(0)
        .is_some_and(|first| OPENING_CLAUSES.contains(&first.as_str()))
    {
        return Err(format!(
            "queries are read-only, and must start with one of {}",
            OPENING_CLAUSES.join(", ")
        ));
    }
    Ok(())
}

struct Reading<'a> {
    tokens: Vec<Token<'a>>,
    more_procedures: &'a [String],
}

impl Reading<'_> {
    fn check(&self, index: usize) -> Result<(), String> {
        if self.symbol(index) == Some(';') {
            return Err("only one statement is allowed".into());
        }
        match self.keyword(index).as_deref() {
            Some(clause) if REFUSED_CLAUSES.contains(&clause) => Err(format!(
                "{clause} is refused, as queries are read-only; if it is a name, put it in backticks"
            )),
            Some("LOAD")
                if self.word(index + 1).as_deref() == Some("CSV")
                    || self.word(index + 2).as_deref() == Some("FROM") =>
            {
                Err("LOAD CSV is refused, and so is loading any other format".into())
            }
            Some("CALL") if !matches!(self.symbol(index + 1), Some('{' | '(')) => {
                self.check_procedure(&self.dotted_name(index + 1).0)
            }
            _ => self.check_function(index),
        }
    }

    fn check_procedure(&self, name: &str) -> Result<(), String> {
        let lower = name.to_lowercase();
        let allows = |allowed: &str| match allowed.to_lowercase() {
            prefix if prefix.ends_with('.') => lower.starts_with(&prefix),
            whole => lower == whole,
        };
        if PROCEDURES
            .into_iter()
            .chain(self.more_procedures.iter().map(String::as_str))
            .any(allows)
        {
            return Ok(());
        }
        Err(format!(
            "the procedure {:?} is refused; if it only reads, add it to QUERY_VALIDATOR_ALLOWED_PROCEDURES",
            shorten(name, 100)
        ))
    }

    fn check_function(&self, index: usize) -> Result<(), String> {
        let previous = index.wrapping_sub(1);
        let continues_a_name =
            self.symbol(previous) == Some('.') && self.name(index.wrapping_sub(2)).is_some();
        if continues_a_name
            || self
                .keyword(previous)
                .is_some_and(|keyword| keyword == "CALL")
        {
            return Ok(());
        }
        let (name, end) = self.dotted_name(index);
        let lower = name.to_lowercase();
        if self.symbol(end) == Some('(')
            && REFUSED_FUNCTIONS
                .iter()
                .any(|prefix| lower.starts_with(prefix))
        {
            return Err(format!("the function {:?} is refused", shorten(&name, 100)));
        }
        Ok(())
    }

    /// The word at `index` in upper case, unless its neighbours show that no clause starts there.
    fn keyword(&self, index: usize) -> Option<String> {
        let word = self.word(index)?;
        let before = |distance: usize| index.wrapping_sub(distance);
        let follows_as_a_name = match self.symbol(before(1)) {
            Some(':' | '|' | '&') => true,
            Some('.') => self.tokens.get(before(2)) != Some(&Token::Number),
            // A label's negation, and not the end of a type such as `INTEGER!`.
            Some('!') => matches!(self.symbol(before(2)), Some(':' | '|' | '&' | '(' | '!')),
            _ => false,
        };
        let is_followed_as_a_name = index + 1 == self.tokens.len()
            || self
                .symbol(index + 1)
                .is_some_and(|next| ",)]}.=:<>|&".contains(next));
        (!follows_as_a_name && !is_followed_as_a_name).then_some(word)
    }

    fn word(&self, index: usize) -> Option<String> {
        match self.tokens.get(index)? {
            Token::Word(word) => Some(word.to_lowercase().to_uppercase()),
            _ => None,
        }
    }

    fn name(&self, index: usize) -> Option<&str> {
        match self.tokens.get(index)? {
            Token::Word(name) | Token::Quoted(name) => Some(name),
            _ => None,
        }
    }

    fn symbol(&self, index: usize) -> Option<char> {
        match self.tokens.get(index)? {
            Token::Symbol(symbol) => Some(*symbol),
            _ => None,
        }
    }

    /// The name that starts at `index`, and the index after it.
    fn dotted_name(&self, mut index: usize) -> (String, usize) {
        let mut dotted = String::new();
        while let Some(part) = self.name(index) {
            dotted.push_str(part);
            index += 1;
            match self.tokens.get(index) {
                Some(Token::Symbol('.')) => {
                    dotted.push('.');
                    index += 1;
                }
                // Two backticks in a row stand for one inside a name.
                Some(Token::Quoted(_)) if matches!(self.tokens[index - 1], Token::Quoted(_)) => {
                    return (dotted + "`", index);
                }
                _ => break,
            }
        }
        (dotted, index)
    }
}

/// Replaces `\uXXXX`, either skipping over `\\` or not.
fn unescape(query: &str, skips_pairs: bool) -> String {
    let (mut text, mut rest) = (String::new(), query);
    while let Some((before, after)) = rest.split_once('\\') {
        text.push_str(before);
        let digits = after.trim_start_matches('u');
        let escaped = digits
            .get(..4)
            .filter(|_| digits.len() < after.len())
            .and_then(|hex| u32::from_str_radix(hex, 16).ok());
        rest = match escaped {
            Some(code) => {
                text.push(char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER));
                &digits[4..]
            }
            None if skips_pairs && after.starts_with('\\') => {
                text.push_str(r"\\");
                &after[1..]
            }
            None => {
                text.push('\\');
                after
            }
        };
    }
    text + rest
}

#[cfg(test)]
mod tests;
