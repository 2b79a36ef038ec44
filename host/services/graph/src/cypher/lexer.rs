//! Splits Cypher into words and symbols. Whatever two servers might split differently is an error.

#[derive(Debug, PartialEq, Eq)]
pub enum Token<'a> {
    Word(&'a str),
    /// In backticks, and so never a keyword.
    Quoted(&'a str),
    Number,
    String,
    Parameter(&'a str),
    Symbol(char),
}

/// Each token comes with its offset. So does an error.
pub fn tokens(query: &str) -> Result<Vec<(usize, Token<'_>)>, (usize, &'static str)> {
    let (mut tokens, mut rest) = (Vec::new(), query.trim_start());
    while !rest.is_empty() {
        let offset = query.len() - rest.len();
        let (length, token) = next(rest).map_err(|reason| (offset, reason))?;
        tokens.extend(token.map(|token| (offset, token)));
        rest = rest[length..].trim_start();
    }
    Ok(tokens)
}

/// The length of what `text` starts with, and its token unless it is a comment.
fn next(text: &str) -> Result<(usize, Option<Token<'_>>), &'static str> {
    let mut characters = text.chars();
    let (length, token) = match (
        characters.next().unwrap_or_default(),
        characters.next().unwrap_or_default(),
    ) {
        ('/', '/') => return line_comment(text).map(|length| (length, None)),
        ('/', '*') => return block_comment(text).map(|length| (length, None)),
        (quote @ ('\'' | '"'), _) => (string(text, quote)?, Token::String),
        ('`', _) => {
            let name = text[1..]
                .split_once('`')
                .ok_or("a backtick is not closed")?
                .0;
            if name.ends_with('\\') {
                return Err("a name in backticks may not end in a backslash");
            }
            (name.len() + 2, Token::Quoted(name))
        }
        ('$', '0'..='9') => (
            1 + number(&text[1..])?,
            Token::Parameter(&text[1..=word_length(&text[1..])]),
        ),
        ('$', _) => (
            1 + word_length(&text[1..]),
            Token::Parameter(&text[1..][..word_length(&text[1..])]),
        ),
        ('.', '.') => (2, Token::Symbol('…')),
        ('0'..='9', _) | ('.', '0'..='9') => (number(text)?, Token::Number),
        (first, _) if is_word_character(first) => {
            (word_length(text), Token::Word(&text[..word_length(text)]))
        }
        (symbol, _) if "()[]{}<>=+-*/%^.,:;|&!~?".contains(symbol) => (1, Token::Symbol(symbol)),
        _ => return Err("this character is allowed only in a string, a comment or backticks"),
    };
    Ok((length, Some(token)))
}

fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

fn word_length(text: &str) -> usize {
    text.find(|character| !is_word_character(character))
        .unwrap_or(text.len())
}

fn line_comment(text: &str) -> Result<usize, &'static str> {
    let line = text.split('\n').next().unwrap_or(text);
    if line
        .trim_end()
        .contains(['\r', '\x0B', '\x0C', '\u{85}', '\u{2028}', '\u{2029}'])
    {
        return Err("a comment holds an unusual line break; end lines with LF or CRLF");
    }
    Ok(line.len())
}

fn block_comment(text: &str) -> Result<usize, &'static str> {
    let end = text[2..].find("*/").ok_or("a comment is not closed")? + 2;
    if text[2..=end].contains("/*") {
        return Err("comments may not nest");
    }
    Ok(end + 2)
}

fn string(text: &str, quote: char) -> Result<usize, &'static str> {
    let mut characters = text.char_indices().skip(1);
    while let Some((index, character)) = characters.next() {
        if character == quote {
            return Ok(index + 1);
        } else if character == '\\' {
            characters.next();
        }
    }
    Err("a string is not closed")
}

/// `1CREATE` is one bad token to some servers and two good ones to others.
fn number(text: &str) -> Result<usize, &'static str> {
    let length = 1 + word_length(&text[1..]);
    let literal = text[..length].trim_start_matches('.').to_ascii_lowercase();
    let is_digits = |text: &str, radix| {
        text.chars()
            .all(|character| character.is_digit(radix) || character == '_')
    };
    let is_valid = match literal.split_at_checked(2) {
        Some(("0x", digits)) => is_digits(digits, 16),
        Some(("0o", digits)) => is_digits(digits, 8),
        _ => literal.splitn(2, 'e').all(|part| is_digits(part, 10)),
    };
    if is_valid {
        Ok(length)
    } else {
        Err("a number runs into a word; put a space between them")
    }
}
