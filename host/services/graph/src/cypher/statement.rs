//! Tells keywords from names. Cypher reserves no word, so only a word's neighbours show which it
//! is. A word counts as a keyword unless they rule that out.

use super::lexer::{Lexeme, Token};

/// No clause goes on with one of these.
const SYMBOLS_AFTER_A_NAME: &str = ",)]}.=:<>|&";

/// The tokens of a query, by their index.
pub struct Statement<'a> {
    lexemes: Vec<Lexeme<'a>>,
}

/// A name such as `db.schema.visualization`, without any backticks around its parts.
pub struct DottedName {
    pub text: String,
    /// The index of the token after it.
    pub end: usize,
}

impl<'a> Statement<'a> {
    /// Takes a query's tokens, less one `;` at their end.
    pub fn new(mut lexemes: Vec<Lexeme<'a>>) -> Self {
        lexemes.pop_if(|last| last.token == Token::Symbol(';'));
        Self { lexemes }
    }

    pub fn len(&self) -> usize {
        self.lexemes.len()
    }

    /// Gives the place in the query's text of a token that exists.
    pub fn offset(&self, index: usize) -> usize {
        self.lexemes[index].offset
    }

    pub fn token(&self, index: usize) -> Option<Token<'a>> {
        self.lexemes.get(index).map(|lexeme| lexeme.token)
    }

    pub fn symbol(&self, index: usize) -> Option<char> {
        match self.token(index)? {
            Token::Symbol(symbol) => Some(symbol),
            _ => None,
        }
    }

    /// Gives the word at `index` in upper case. Lowering it first folds look-alikes such as the
    /// Kelvin sign too.
    pub fn word(&self, index: usize) -> Option<String> {
        match self.token(index)? {
            Token::Word(word) => Some(word.to_lowercase().to_uppercase()),
            _ => None,
        }
    }

    /// Gives the word at `index` in upper case, unless its neighbours show that no clause starts
    /// there.
    pub fn keyword(&self, index: usize) -> Option<String> {
        if self.is_preceded_as_a_name(index) || self.is_followed_as_a_name(index) {
            return None;
        }
        self.word(index)
    }

    /// Tells whether the token before `index` is this keyword.
    pub fn follows_keyword(&self, index: usize, keyword: &str) -> bool {
        index > 0 && self.keyword(index - 1).as_deref() == Some(keyword)
    }

    /// Tells whether a name and a dot come before `index`.
    pub fn continues_a_name(&self, index: usize) -> bool {
        self.before(index, 1) == Some(Token::Symbol('.'))
            && self.before(index, 2).and_then(Token::name).is_some()
    }

    /// Reads the name that starts at `index`. It is empty if none does.
    pub fn dotted_name(&self, mut index: usize) -> DottedName {
        let mut text = String::new();
        while let Some(token) = self.token(index)
            && let Some(part) = token.name()
        {
            text.push_str(part);
            index += 1;
            // Two backticks in a row stand for one inside a name.
            if token.is_quoted() && self.token(index).is_some_and(Token::is_quoted) {
                text.push('`');
                break;
            }
            if self.symbol(index) != Some('.') {
                break;
            }
            text.push('.');
            index += 1;
        }
        DottedName { text, end: index }
    }

    /// Gives the token that is `distance` places before `index`.
    fn before(&self, index: usize, distance: usize) -> Option<Token<'a>> {
        self.token(index.checked_sub(distance)?)
    }

    fn is_preceded_as_a_name(&self, index: usize) -> bool {
        let Some(Token::Symbol(previous)) = self.before(index, 1) else {
            return false;
        };
        let before_that = self.before(index, 2);
        match previous {
            // A label, a type, or a value in a map.
            ':' | '|' | '&' => true,
            // A property, unless the dot ends a number such as `1.`.
            '.' => before_that != Some(Token::Number),
            // A label's negation, and not the end of a type such as `INTEGER!`.
            '!' => matches!(
                before_that,
                Some(Token::Symbol(':' | '|' | '&' | '(' | '!'))
            ),
            _ => false,
        }
    }

    fn is_followed_as_a_name(&self, index: usize) -> bool {
        match self.token(index + 1) {
            None => true,
            Some(Token::Symbol(next)) => SYMBOLS_AFTER_A_NAME.contains(next),
            Some(_) => false,
        }
    }
}
