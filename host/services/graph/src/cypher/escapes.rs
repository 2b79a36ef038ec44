//! Reads a query as a server does that replaces `\uXXXX` everywhere.

/// How a server treats `\\` while it looks for escapes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DoubleBackslash {
    /// It passes over both, so `\\u0041` holds no escape.
    Skipped,
    /// The second may begin an escape, like any other backslash.
    Ordinary,
}

/// Replaces each `\uXXXX` with its character.
pub fn unescape(query: &str, double_backslash: DoubleBackslash) -> String {
    let mut text = String::new();
    let mut rest = query;
    while let Some((before, after)) = rest.split_once('\\') {
        text.push_str(before);
        if let Some(escape) = Escape::at_start_of(after) {
            text.push(escape.character);
            rest = escape.rest;
        } else if double_backslash == DoubleBackslash::Skipped && after.starts_with('\\') {
            text.push_str(r"\\");
            rest = &after[1..];
        } else {
            text.push('\\');
            rest = after;
        }
    }
    text + rest
}

struct Escape<'a> {
    character: char,
    /// What follows the escape.
    rest: &'a str,
}

impl<'a> Escape<'a> {
    /// Reads what follows a backslash, if that is one `u` or more and four hexadecimal digits.
    fn at_start_of(text: &'a str) -> Option<Self> {
        let after_u = text.strip_prefix('u')?.trim_start_matches('u');
        let (digits, rest) = after_u.split_at_checked(4)?;
        let code = u32::from_str_radix(digits, 16).ok()?;
        let character = char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER);
        Some(Self { character, rest })
    }
}
