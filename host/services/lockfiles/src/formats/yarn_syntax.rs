//! The text of `yarn.lock`. Yarn 1 writes `key "value"`, and later ones write `key: value`.

use std::ops;

use crate::manifests::span_in;

/// One block of the file. Its parts are slices of the file's text, without their quotes.
#[derive(Default)]
pub struct Entry<'a> {
    /// Each `name@range` that it stands for.
    pub descriptors: Vec<&'a str>,
    pub fields: Vec<Field<'a>>,
    /// Where it is in the text, to the end of its last line.
    pub span: ops::Range<usize>,
}

/// A key and its value, at the top of an entry or in one of its sections.
pub struct Field<'a> {
    /// Empty at the top.
    pub section: &'a str,
    pub key: &'a str,
    pub value: &'a str,
}

impl<'a> Entry<'a> {
    /// Gives the value of a field at the top, which is empty if there is none.
    pub fn get(&self, key: &str) -> &'a str {
        let mut fields = self.section("");
        fields
            .find(|field| field.key == key)
            .map_or("", |field| field.value)
    }

    pub fn section(&self, name: &'a str) -> impl Iterator<Item = &Field<'a>> {
        self.fields
            .iter()
            .filter(move |field| field.section == name)
    }
}

/// Splits a file into its entries.
pub fn parse(text: &str) -> Result<Vec<Entry<'_>>, String> {
    let mut entries: Vec<Entry<'_>> = Vec::new();
    let mut section = "";
    for (index, line) in text.lines().enumerate() {
        let content = line.trim();
        if content.is_empty() || content.starts_with('#') {
            continue;
        }
        let unexpected = || format!("line {} is not part of an entry", index + 1);
        let span = span_in(text, line);
        let indentation = line.len() - line.trim_start().len();
        // YAML marks a very long key with `?`, and begins its first field with `:`.
        let long_key = line.strip_prefix("? ");
        let content = line.strip_prefix(": ").unwrap_or(content);
        if indentation == 0 && !line.starts_with(": ") {
            let header = long_key.or(content.strip_suffix(':'));
            let descriptors = header.ok_or_else(unexpected)?.split(", ");
            entries.push(Entry {
                descriptors: descriptors.map(unquoted).collect(),
                fields: Vec::new(),
                span,
            });
            continue;
        }
        let entry = entries.last_mut().ok_or_else(unexpected)?;
        entry.span.end = span.end;
        let (key, value) = split_field(content);
        if indentation <= 2 {
            section = if value.is_empty() { key } else { "" };
        }
        if indentation == 4 || section.is_empty() {
            entry.fields.push(Field {
                section,
                key,
                value,
            });
        }
    }
    Ok(entries)
}

fn split_field(content: &str) -> (&str, &str) {
    let (key, value) = content.split_once(' ').unwrap_or((content, ""));
    (unquoted(key.trim_end_matches(':')), unquoted(value))
}

fn unquoted(text: &str) -> &str {
    text.trim().trim_matches('"')
}
