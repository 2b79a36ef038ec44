//! Edits manifests in place, so that all but the edited ranges stays as it was.

use std::collections::BTreeMap;

use airlock_lockfiles::{Declared, Range};
use airlock_types::packages::Version;
use serde::Serialize;
use serde_json::ser::{PrettyFormatter, Serializer};
use serde_json::{Value, json};

use super::{Task, Texts};
use crate::Obstacle;

impl Task<'_> {
    /// Gives the manifests with each range raised that would exclude its package's new version.
    pub(super) fn raised_manifests(self) -> Texts {
        self.edited_manifests(raised_range)
    }

    /// Gives the manifests with each moving package pinned to its new version.
    pub(super) fn pinned_manifests(self) -> Texts {
        self.edited_manifests(|entry, version| {
            // A catalog or a tag names its versions elsewhere.
            let is_range = entry.range.excludes("0.0.0-0") || entry.range.text == "*";
            is_range.then(|| entry.range.pinned_to(version))
        })
    }

    fn edited_manifests(self, range_for: impl Fn(&Declared, &Version) -> Option<Range>) -> Texts {
        let mut edits = BTreeMap::new();
        for step in &self.plan.moves {
            for entry in step.entries(self.lock) {
                if let (Some(span), Some(range)) = (&entry.span, range_for(entry, &step.to)) {
                    edits.insert((&entry.file, span.start), (span.clone(), range));
                }
            }
        }
        let mut texts = Texts::new();
        // From the end, so that no edit moves the place of another.
        for ((file, _), (span, range)) in edits.into_iter().rev() {
            let text = texts
                .entry(file.clone())
                .or_insert_with(|| self.text(file).to_owned());
            text.replace_range(span, &range.text);
        }
        texts
    }

    /// Adds overrides to the `package.json` beside the lock, in the table that `keys` lead to.
    pub(super) fn add_overrides(
        self,
        texts: &mut Texts,
        keys: &[&str],
        overrides: Vec<(String, Value)>,
    ) -> Result<(), Obstacle> {
        if overrides.is_empty() {
            return Ok(());
        }
        let path = self.beside_lock("package.json");
        let text = texts.get(&path).map_or(self.text(&path), String::as_str);
        let unfit = || Obstacle::Beyond(format!("{path} has no place for an override"));
        let mut manifest: Value = serde_json::from_str(text).map_err(|_| unfit())?;
        let mut table = &mut manifest;
        for key in keys {
            table = table
                .as_object_mut()
                .ok_or_else(unfit)?
                .entry(*key)
                .or_insert(json!({}));
        }
        let table = table.as_object_mut().ok_or_else(unfit)?;
        for (selector, value) in overrides {
            match (table.get_mut(&selector), value) {
                (Some(Value::Object(children)), Value::Object(more)) => children.extend(more),
                (_, value) => drop(table.insert(selector, value)),
            }
        }
        let written = in_the_style_of(text, &manifest).ok_or_else(unfit)?;
        texts.insert(path, written);
        Ok(())
    }
}

/// Gives the range that an entry needs for `version`, unless its own will do.
pub(super) fn raised_range(entry: &Declared, version: &Version) -> Option<Range> {
    let range = &entry.range;
    range
        .excludes(version.as_str())
        .then(|| range.raised_to(version))?
}

/// Writes JSON with the indentation and the ending of `model`, as the package managers do.
fn in_the_style_of(model: &str, value: &Value) -> Option<String> {
    let second_line = model.lines().nth(1).unwrap_or("  ");
    let indentation = &second_line[..second_line.len() - second_line.trim_start().len()];
    let mut bytes = Vec::new();
    let formatter = PrettyFormatter::with_indent(indentation.as_bytes());
    value
        .serialize(&mut Serializer::with_formatter(&mut bytes, formatter))
        .ok()?;
    let ending = &model[model.trim_end().len()..];
    Some(String::from_utf8(bytes).ok()? + ending)
}
