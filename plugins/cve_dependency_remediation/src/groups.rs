//! From rows to groups, each with its target version and its branch.

use std::collections::{BTreeMap, BTreeSet};

use airlock_sdk::names::{check_branch, is_repository, shorten};
use airlock_sdk::{Row, Value};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::versions::{ecosystem_of, highest, name_in};
use crate::{BRANCH_PREFIX, Remediation};

/// `ecosystem`, `default_branch`, `patched_version` and `cve_id` are used too. All of it reaches the agent.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Advisory {
    /// `owner/name`
    #[schemars(regex(pattern = r"\S"))]
    repo: String,
    #[schemars(regex(pattern = r"\S"))]
    package: String,
    #[serde(flatten)]
    rest: Row,
}

impl Advisory {
    /// What YAML took for a number counts too.
    fn text(&self, field: &str) -> Option<String> {
        let text = match self.rest.get(field)? {
            Value::String(text) => text.trim().to_owned(),
            Value::Number(number) => number.to_string(),
            _ => return None,
        };
        Some(text).filter(|text| !text.is_empty())
    }
}

#[derive(Serialize, Deserialize)]
pub struct Group {
    /// Of its rows among the run's.
    #[serde(skip)]
    pub positions: Vec<usize>,
    pub repo: String,
    pub package: String,
    pub ecosystem: String,
    pub base: Option<String>,
    pub version: Option<String>,
    /// Under Seizu's name. Two packages can have the same.
    pub branch: String,
    /// Tells this package from the others with that branch.
    pub key: String,
    /// Another group of this run has the better claim to that branch.
    pub yields: bool,
    pub rows: Vec<Advisory>,
}

/// Sorted by repository and package.
pub fn of(rows: Vec<Advisory>) -> Vec<Group> {
    let place = |row: &Advisory| {
        (
            row.repo.trim().to_ascii_lowercase(),
            row.package.trim().to_owned(),
        )
    };
    let mut stated = BTreeMap::new();
    for (row, ecosystem) in rows
        .iter()
        .filter_map(|row| Some((row, row.text("ecosystem")?)))
    {
        stated.entry(place(row)).or_insert(ecosystem);
    }
    let mut grouped = BTreeMap::<_, (Vec<usize>, Vec<Advisory>)>::new();
    for (position, row) in rows.into_iter().enumerate() {
        let ecosystem = ecosystem_of(
            &row.text("ecosystem")
                .or(stated.get(&place(&row)).cloned())
                .unwrap_or("dep".into()),
        );
        let (repo, package) = place(&row);
        grouped
            .entry((repo, name_in(&ecosystem, &package), ecosystem))
            .or_default()
            .extend([(position, row)]);
    }
    let mut groups = Vec::from_iter(grouped.into_iter().map(
        |((_, name, ecosystem), (positions, rows))| Group {
            positions,
            ..Group::new(&ecosystem, &name, rows)
        },
    ));
    let (mut claimants, mut claimed) = (Vec::from_iter(&mut groups), BTreeSet::new());
    claimants.sort_by_key(|group| slug(&group.package, "", "dep") != group.package);
    for group in claimants {
        group.yields = !claimed.insert((group.repo.to_ascii_lowercase(), group.branch.clone()));
    }
    groups
}

impl Group {
    fn new(rules: &str, name: &str, rows: Vec<Advisory>) -> Self {
        let all = |field| Vec::from_iter(rows.iter().filter_map(|row| row.text(field)));
        let (package, ecosystem) = (
            rows[0].package.trim().to_owned(),
            all("ecosystem").into_iter().next().unwrap_or("dep".into()),
        );
        let version = highest(
            rules,
            &Vec::from_iter(all("patched_version").iter().map(String::as_str)),
        )
        .map(str::to_owned);
        let label = match &version {
            Some(version) => slug(version, ".", "0"),
            None => hash(
                &Vec::from_iter(BTreeSet::from_iter(all("cve_id"))).join("\n"),
                10,
            ),
        };
        Self {
            positions: Vec::new(),
            repo: rows[0].repo.trim().to_owned(),
            base: all("default_branch").into_iter().next(),
            branch: format!(
                "{BRANCH_PREFIX}{}-{}-{label}",
                slug(&ecosystem, "", "dep"),
                slug(&package, "", "dep")
            ),
            key: hash(&format!("{rules}\n{name}"), 8),
            yields: false,
            package,
            ecosystem,
            version,
            rows,
        }
    }

    /// These values go into the prompt as trusted text, and into git's names.
    pub fn check(&self) -> Result<(), String> {
        if !is_repository(&self.repo) {
            return Err("`repo` must look like owner/name".into());
        }
        check_word("package", &self.package, "@/._:+-", 214)?;
        check_word("ecosystem", &self.ecosystem.replace(' ', "-"), "._-", 32)?;
        if self
            .rows
            .iter()
            .any(|row| row.rest.get("patched_version").is_some_and(Value::is_f64))
        {
            return Err(
                "`patched_version` is a decimal number, in which 1.10 is 1.1; put it in quotes"
                    .into(),
            );
        }
        let mut versions = self
            .rows
            .iter()
            .filter_map(|row| row.text("patched_version"));
        versions.try_for_each(|version| check_word("patched_version", &version, "._+!-", 64))?;
        self.base
            .iter()
            .chain([&self.branch])
            .try_for_each(|name| check_branch(name))
    }

    pub fn blank_result(&self) -> Remediation {
        Remediation {
            repo: shorten(&self.repo, 250),
            package: shorten(&self.package, 250),
            ecosystem: shorten(&self.ecosystem, 50),
            target_version: self.version.as_ref().map(|version| shorten(version, 100)),
            base_branch: shorten(self.base.as_deref().unwrap_or_default(), 250),
            branch_name: shorten(&self.branch, 400),
            ..Remediation::default()
        }
    }
}

fn check_word(field: &str, text: &str, marks: &str, max_length: usize) -> Result<(), String> {
    let is_plain = text
        .chars()
        .all(|character| character.is_ascii_alphanumeric() || marks.contains(character));
    if is_plain && text.len() <= max_length && !text.starts_with('-') && !text.contains("..") {
        return Ok(());
    }
    Err(format!(
        "`{field}` is {:?}; it may hold {max_length} letters, digits and `{marks}`, with no `..` and no dash first",
        shorten(text, 100)
    ))
}

fn slug(text: &str, kept: &str, if_empty: &str) -> String {
    let mut slug = String::new();
    for character in text.to_lowercase().chars() {
        let character = if character.is_ascii_alphanumeric() || kept.contains(character) {
            character
        } else {
            '-'
        };
        if character.is_ascii_alphanumeric() || !slug.ends_with(character) {
            slug.push(character);
        }
    }
    Some(slug.trim_matches(['-', '.']))
        .filter(|slug| !slug.is_empty())
        .unwrap_or(if_empty)
        .to_owned()
}

/// SHA-1, because Seizu's branches are named by it.
fn hash(text: &str, digits: usize) -> String {
    sha1_smol::Sha1::from(text).digest().to_string()[..digits].to_owned()
}
