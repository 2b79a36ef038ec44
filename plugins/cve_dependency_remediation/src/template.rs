//! The operator's templates for a pull request's title and a commit's message.

use airlock_sdk::dependencies::{Change, Proof};
use airlock_sdk::names::shorten;

use crate::job::Job;

const NAMES: [&str; 7] = [
    "summary",
    "package",
    "from",
    "to",
    "ecosystem",
    "severity",
    "base",
];

/// What a template's names stand for.
pub struct Facts<'a> {
    /// What the text would be with no template.
    pub summary: &'a str,
    pub job: &'a Job,
    pub proof: &'a Proof,
}

/// Refuses a template that has a name which stands for nothing.
pub fn check(parameter: &str, template: &str) -> Result<(), String> {
    let mut unknown = None;
    fill(template, &mut |name| {
        if !NAMES.contains(&name) {
            unknown = Some(shorten(name, 50));
        }
        String::new()
    });
    match unknown {
        Some(name) => Err(format!(
            "`{parameter}` has {{{name}}}; it may have {{{}}}",
            NAMES.join("}, {")
        )),
        None if template.trim().is_empty() => Err(format!("`{parameter}` is empty; leave it out")),
        None => Ok(()),
    }
}

/// Replaces each `{name}`, in one pass, so that a value is never read as a template.
fn fill(template: &str, value_of: &mut dyn FnMut(&str) -> String) -> String {
    let mut filled = String::new();
    let mut rest = template;
    while let Some((before, after)) = rest.split_once('{')
        && let Some((name, after)) = after.split_once('}')
    {
        filled += before;
        filled += &value_of(name);
        rest = after;
    }
    filled + rest
}

impl Facts<'_> {
    /// Writes the text. A change that is not proved says so in its first line, whatever the template.
    pub fn write(&self, template: Option<&str>) -> String {
        let text = fill(template.unwrap_or("{summary}").trim(), &mut |name| {
            self.value_of(name)
        });
        if self.proof.fixes.iter().all(|fix| fix.doubts.is_empty()) {
            return text;
        }
        let (first_line, rest) = text.split_at(text.find(['\r', '\n']).unwrap_or(text.len()));
        // The host cuts a title at 200 bytes.
        format!("{} (unverified){rest}", shorten(first_line, 180))
    }

    fn value_of(&self, name: &str) -> String {
        let fixes = self.proof.fixes.iter();
        let versions = |side: fn(&Change) -> &Vec<String>| {
            listed(
                fixes
                    .clone()
                    .flat_map(|fix| &fix.changes)
                    .flat_map(side)
                    .collect(),
            )
        };
        match name {
            "package" => listed(fixes.map(|fix| &fix.package).collect()),
            "ecosystem" => listed(fixes.map(|fix| &fix.ecosystem).collect()),
            "from" => versions(|change| &change.before),
            "to" => versions(|change| &change.after),
            "severity" => self.job.severity().to_string(),
            "base" => self.job.base.clone(),
            _ => self.summary.to_owned(),
        }
    }
}

/// Joins words, each once.
fn listed(words: Vec<&String>) -> String {
    let mut distinct: Vec<&str> = Vec::new();
    for word in words {
        if !distinct.contains(&word.as_str()) {
            distinct.push(word);
        }
    }
    if distinct.is_empty() {
        return "unknown".into();
    }
    distinct.join(", ")
}
