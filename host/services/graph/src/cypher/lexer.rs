//! Splits Cypher into words and symbols. Whatever two servers might split differently is an error.

use super::Flaw;

const SYMBOLS: &str = "()[]{}<>=+-*/%^.,:;|&!~?";
/// Some servers end a `//` comment at one of these, and others do not.
const UNUSUAL_LINE_BREAKS: [char; 6] = ['\r', '\x0B', '\x0C', '\u{85}', '\u{2028}', '\u{2029}'];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Token<'a> {
    Word(&'a str),
    /// A name in backticks, which is never a keyword.
    Quoted(&'a str),
    Number,
    String,
    /// What follows a `$`. It is empty if the name is in backticks.
    Parameter(&'a str),
    /// The `..` of a range.
    Range,
    Symbol(char),
}

impl<'a> Token<'a> {
    /// Gives the text of a word, or of a name in backticks.
    pub fn name(self) -> Option<&'a str> {
        match self {
            Self::Word(name) | Self::Quoted(name) => Some(name),
            _ => None,
        }
    }

    pub fn is_quoted(self) -> bool {
        matches!(self, Self::Quoted(_))
    }
}

/// A token, with its place in the query.
pub struct Lexeme<'a> {
    pub offset: usize,
    pub token: Token<'a>,
}

/// Splits a query into its tokens, and leaves out its comments.
pub fn split(query: &str) -> Result<Vec<Lexeme<'_>>, Flaw> {
    let mut lexemes = Vec::new();
    let mut rest = query.trim_start();
    while !rest.is_empty() {
        let offset = query.len() - rest.len();
        let piece = first_piece(rest).map_err(|reason| Flaw {
            offset,
            reason: reason.into(),
        })?;
        if let Some(token) = piece.token {
            lexemes.push(Lexeme { offset, token });
        }
        rest = rest[piece.length..].trim_start();
    }
    Ok(lexemes)
}

/// A token or a comment, at the start of a text.
struct Piece<'a> {
    length: usize,
    token: Option<Token<'a>>,
}

impl<'a> Piece<'a> {
    fn token(token: Token<'a>, length: usize) -> Self {
        let token = Some(token);
        Self { length, token }
    }

    fn comment(length: usize) -> Self {
        let token = None;
        Self { length, token }
    }
}

fn first_piece(text: &str) -> Result<Piece<'_>, &'static str> {
    let mut characters = text.chars();
    let first = characters.next().unwrap_or_default();
    let second = characters.next().unwrap_or_default();
    Ok(match [first, second] {
        ['/', '/'] => Piece::comment(line_comment_length(text)?),
        ['/', '*'] => Piece::comment(block_comment_length(text)?),
        ['\'' | '"', _] => Piece::token(Token::String, string_length(text, first)?),
        ['`', _] => {
            let name = quoted_name(text)?;
            Piece::token(Token::Quoted(name), name.len() + "``".len())
        }
        ['$', _] => {
            let name = leading_word(&text[1..]);
            if second.is_ascii_digit() {
                check_number(name)?;
            }
            Piece::token(Token::Parameter(name), "$".len() + name.len())
        }
        ['.', '.'] => Piece::token(Token::Range, "..".len()),
        ['0'..='9', _] | ['.', '0'..='9'] => Piece::token(Token::Number, number_length(text)?),
        _ if is_word_character(first) => {
            let word = leading_word(text);
            Piece::token(Token::Word(word), word.len())
        }
        _ if SYMBOLS.contains(first) => Piece::token(Token::Symbol(first), 1),
        _ => return Err("this character is allowed only in a string, a comment or backticks"),
    })
}

fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

fn leading_word(text: &str) -> &str {
    let end = text.find(|character| !is_word_character(character));
    &text[..end.unwrap_or(text.len())]
}

fn quoted_name(text: &str) -> Result<&str, &'static str> {
    let (name, _) = text[1..]
        .split_once('`')
        .ok_or("a backtick is not closed")?;
    if name.ends_with('\\') {
        return Err("a name in backticks may not end in a backslash");
    }
    Ok(name)
}

fn line_comment_length(text: &str) -> Result<usize, &'static str> {
    let length = text.find('\n').unwrap_or(text.len());
    if text[..length].trim_end().contains(UNUSUAL_LINE_BREAKS) {
        return Err("a comment holds an unusual line break; end lines with LF or CRLF");
    }
    Ok(length)
}

fn block_comment_length(text: &str) -> Result<usize, &'static str> {
    let inside = &text["/*".len()..];
    let end = inside.find("*/").ok_or("a comment is not closed")?;
    // The closing star is included, since `/*/` both opens and closes.
    if inside[..=end].contains("/*") {
        return Err("comments may not nest");
    }
    Ok("/*".len() + end + "*/".len())
}

fn string_length(text: &str, quote: char) -> Result<usize, &'static str> {
    let mut characters = text.char_indices().skip(1);
    while let Some((index, character)) = characters.next() {
        if character == quote {
            return Ok(index + 1);
        }
        if character == '\\' {
            characters.next();
        }
    }
    Err("a string is not closed")
}

/// Measures a number that starts with a digit or a dot. A later dot starts another token.
fn number_length(text: &str) -> Result<usize, &'static str> {
    let after_dot = text.strip_prefix('.').unwrap_or(text);
    let literal = leading_word(after_dot);
    check_number(literal)?;
    let dot_length = text.len() - after_dot.len();
    Ok(dot_length + literal.len())
}

/// Refuses a number that has letters attached. `1CREATE` is one bad token to some servers and two
/// good ones to others.
fn check_number(literal: &str) -> Result<(), &'static str> {
    let literal = literal.to_ascii_lowercase();
    let is_valid = match literal.split_at_checked(2) {
        Some(("0x", digits)) => are_digits(digits, 16),
        Some(("0o", digits)) => are_digits(digits, 8),
        _ => literal.splitn(2, 'e').all(|part| are_digits(part, 10)),
    };
    if !is_valid {
        return Err("a number runs into a word; put a space between them");
    }
    Ok(())
}

fn are_digits(text: &str, radix: u32) -> bool {
    text.chars()
        .all(|character| character.is_digit(radix) || character == '_')
}
