//! A TOML document whose values know their places in its text.

use std::ops;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::Declared;
use crate::formats::describe_toml_error;
use crate::{Dialect, Range};

/// A value of a document, or the lack of one.
#[derive(Clone, Copy)]
pub struct Node<'a>(Option<&'a Spanned<DeValue<'a>>>);

pub fn parse(text: &str) -> Result<Spanned<DeValue<'_>>, String> {
    let table = DeTable::parse(text).map_err(|error| describe_toml_error(&error, text))?;
    let span = table.span();
    Ok(Spanned::new(span, DeValue::Table(table.into_inner())))
}

impl<'a> Node<'a> {
    pub fn of(value: &'a Spanned<DeValue<'a>>) -> Self {
        Self(Some(value))
    }

    /// Follows keys that are joined by dots.
    pub fn at(self, keys: &str) -> Self {
        let step = |node: Self, key| Self(node.value().and_then(|value| value.get(key)));
        keys.split('.').fold(self, step)
    }

    pub fn text(self) -> Option<&'a str> {
        self.value()?.as_str()
    }

    pub fn exists(self) -> bool {
        self.0.is_some()
    }

    /// Lists a table's keys and values.
    pub fn entries(self) -> impl Iterator<Item = (&'a str, Self)> {
        let table = self.value().and_then(DeValue::as_table);
        let entries = table.into_iter().flatten();
        entries.map(|(key, value)| (key.get_ref().as_ref(), Self::of(value)))
    }

    /// Lists an array's values.
    pub fn items(self) -> impl Iterator<Item = Self> {
        let array = self.value().and_then(DeValue::as_array);
        array.into_iter().flatten().map(Self::of)
    }

    /// Gives where a string is in the document, without its quotes.
    pub fn span(self, document: &str) -> Option<ops::Range<usize>> {
        let quoted = self.0?.span();
        let quotes = document[quoted.clone()].len()
            - document[quoted.clone()]
                .trim_start_matches(['"', '\''])
                .len();
        (quotes == 1).then(|| quoted.start + 1..quoted.end - 1)
    }

    /// Reads an entry that is a range, or a table that may have one as its `version`.
    pub fn declare(self, file: &str, document: &str, name: &str, dialect: Dialect) -> Declared {
        let version = if self.text().is_some() {
            self
        } else {
            self.at("version")
        };
        let unversioned = Declared::unversioned(file, name);
        match version.text() {
            Some(range) => Declared {
                range: Range::new(dialect, range),
                span: version.span(document),
                ..unversioned
            },
            None => unversioned,
        }
    }

    fn value(self) -> Option<&'a DeValue<'a>> {
        self.0.map(Spanned::get_ref)
    }
}
