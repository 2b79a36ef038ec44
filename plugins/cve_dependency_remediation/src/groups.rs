//! From rows to groups, each with its target version and its branch.

use std::collections::{BTreeMap, BTreeSet};

use airlock_sdk::dependencies::{Ecosystem, Goal, Severity, Version, patched_versions};
use airlock_sdk::names::{check_branch, is_hosted_repository, is_repository, shorten};
use serde::{Deserialize, Serialize};

use crate::BRANCH_PREFIX;
use crate::advisory::Advisory;
use crate::trailer::KEY_DIGITS;

/// Stands for an ecosystem that no row states, and for a name that has no letter or digit.
const UNKNOWN: &str = "dep";

/// The advisories of one package in one repository, which one pull request fixes.
#[derive(Clone, Serialize, Deserialize)]
pub struct Group {
    /// Where its rows are among the input's. Only the first run knows.
    #[serde(skip)]
    pub row_indexes: Vec<usize>,
    pub repo: String,
    pub package: String,
    pub ecosystem: String,
    /// The branch to upgrade, if a row names one.
    pub base: Option<String>,
    /// The highest version that a row calls patched.
    pub version: Option<String>,
    /// The branch for the upgrade, named as Seizu names it. Two packages can have the same.
    pub branch: String,
    /// Tells this package from the others with that branch.
    pub key: String,
    /// Whether another group of this run has the better claim to that branch.
    pub yields: bool,
    /// The state of its alert, if all of its rows are of closed ones.
    pub closed_as: Option<String>,
    /// The advisories that the repository's owners ignore.
    pub ignored: Vec<String>,
    pub rows: Vec<Advisory>,
    /// The advisories of the rows that were left out. Only the first run knows.
    #[serde(skip)]
    pub dropped_ids: Vec<String>,
}

/// What the rows of one group have in common, however each spells it. Groups sort by it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Identity {
    repo: String,
    package: String,
    ecosystem: String,
    base: Option<String>,
}

/// What some row says of a package, and so stands for the rows that do not say.
#[derive(Default)]
struct Stated {
    ecosystem: Option<String>,
    base: Option<String>,
}

/// A package of a repository, as one row spells it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Mention {
    repo: String,
    package: String,
}

impl Mention {
    fn of(row: &Advisory) -> Self {
        Self {
            repo: row.repo().to_ascii_lowercase(),
            package: row.package().to_owned(),
        }
    }
}

/// The rows that a group is made of.
#[derive(Default)]
struct Members {
    indexes: Vec<usize>,
    rows: Vec<Advisory>,
}

/// Groups the rows. The groups are sorted by repository and package.
pub fn of(rows: Vec<Advisory>) -> Vec<Group> {
    let stated = first_stated(&rows);
    let mut by_identity = BTreeMap::<Identity, Members>::new();
    for (index, row) in rows.into_iter().enumerate() {
        let members = by_identity.entry(identify(&row, &stated)).or_default();
        members.indexes.push(index);
        members.rows.push(row);
    }
    let mut groups: Vec<Group> = by_identity
        .into_iter()
        .map(|(identity, members)| Group::new(&identity, members))
        .collect();
    settle_branches(&mut groups);
    groups
}

/// Finds the first ecosystem and the first base that any row states for each package.
fn first_stated(rows: &[Advisory]) -> BTreeMap<Mention, Stated> {
    let mut all = BTreeMap::<Mention, Stated>::new();
    for row in rows {
        let stated = all.entry(Mention::of(row)).or_default();
        stated.ecosystem = stated.ecosystem.take().or_else(|| row.ecosystem());
        stated.base = stated.base.take().or_else(|| row.default_branch());
    }
    all
}

/// Tells which group a row belongs to.
fn identify(row: &Advisory, stated: &BTreeMap<Mention, Stated>) -> Identity {
    let mention = Mention::of(row);
    let stated = &stated[&mention];
    let written = row.ecosystem().or_else(|| stated.ecosystem.clone());
    let written = written.unwrap_or(UNKNOWN.into());
    let ecosystem = Ecosystem::named(&written);
    Identity {
        base: row.default_branch().or_else(|| stated.base.clone()),
        repo: mention.repo,
        package: ecosystem.canonical_name(&mention.package),
        ecosystem: match ecosystem {
            Ecosystem::Other => written.to_ascii_lowercase(),
            known => known.github_name().to_owned(),
        },
    }
}

/// Decides which group gets a branch that several would have. A package whose name is in the
/// branch unchanged has the better claim, and after that the earlier group.
fn settle_branches(groups: &mut [Group]) {
    let is_unchanged = |group: &&mut Group| name_slug(&group.package) == group.package;
    let (better, worse): (Vec<_>, Vec<_>) = groups.iter_mut().partition(is_unchanged);
    let mut claimed = BTreeSet::new();
    for group in better.into_iter().chain(worse) {
        let branch_in_repo = (group.repo.to_ascii_lowercase(), group.branch.clone());
        let is_first_claim = claimed.insert(branch_in_repo);
        group.yields = !is_first_claim;
    }
}

impl Group {
    fn new(identity: &Identity, members: Members) -> Self {
        let rows = members.rows;
        let package = rows[0].package().to_owned();
        let ecosystem = rows
            .iter()
            .find_map(Advisory::ecosystem)
            .unwrap_or(UNKNOWN.into());
        let mut group = Self {
            row_indexes: members.indexes,
            repo: rows[0].repo().to_owned(),
            package,
            ecosystem,
            base: rows.iter().find_map(Advisory::default_branch),
            version: None,
            branch: String::new(),
            key: hash(
                &format!("{}\n{}", identity.ecosystem, identity.package),
                KEY_DIGITS,
            ),
            yields: false,
            closed_as: None,
            ignored: Vec::new(),
            dropped_ids: Vec::new(),
            rows,
        };
        group.drop_rows(|row| row.closed_as().is_some());
        group.closed_as = group.rows[0].closed_as();
        group
    }

    /// Leaves rows out, unless none would be left, and names the branch after the rest.
    pub fn drop_rows(&mut self, is_dropped: impl Fn(&Advisory) -> bool) {
        if !self.rows.iter().all(&is_dropped) {
            let dropped = self.rows.iter().filter(|row| is_dropped(row));
            self.dropped_ids.extend(dropped.flat_map(Advisory::ids));
            self.rows.retain(|row| !is_dropped(row));
        }
        let named = named_versions(&self.ecosystem, &self.rows).into_iter();
        // The text breaks a tie, so the order of the rows does not matter.
        let highest = named.max_by_key(|version| (version.clone(), version.to_string()));
        self.version = highest.map(|version| version.to_string());
        let label = match &self.version {
            Some(version) => version_slug(version),
            None => hash_of_cves(&self.rows),
        };
        self.branch = self.stem() + &label;
    }

    /// Gives what its branch begins with, whatever the version.
    fn stem(&self) -> String {
        format!(
            "{BRANCH_PREFIX}{}-{}-",
            name_slug(&self.ecosystem),
            name_slug(&self.package)
        )
    }

    /// Gives the version in the name of one of this package's branches. In that of a package with
    /// a longer name, something other than a number comes before the first dot.
    pub fn label_in<'a>(&self, branch: &'a str) -> Option<&'a str> {
        let label = self.without_key(branch).strip_prefix(&self.stem())?;
        let (major, _) = label.split_once('.')?;
        major.parse::<u64>().is_ok().then_some(label)
    }

    /// Gives a branch's name without the key that it may end in.
    pub fn without_key<'a>(&self, branch: &'a str) -> &'a str {
        let plain = branch.split(&self.key).next().unwrap_or_default();
        plain.trim_end_matches('-')
    }

    /// Gives the highest severity that a row states.
    pub fn severity(&self) -> Severity {
        let words = self.rows.iter().filter_map(Advisory::severity);
        words
            .map(|word| Severity::read(&word))
            .max()
            .unwrap_or_default()
    }

    /// Describes what a fix must achieve, for the host.
    pub fn goal(&self) -> Goal {
        Goal {
            ecosystem: self.rows.iter().find_map(Advisory::ecosystem),
            package: self.package.clone(),
            reports: self.rows.iter().map(Advisory::report).collect(),
            ignored: self.ignored.clone(),
        }
    }

    /// Checks the values that go into the prompt as trusted text, and into git's names.
    pub fn check(&self) -> Result<(), String> {
        if !is_repository(&self.repo) && !is_hosted_repository(&self.repo) {
            return Err("`repo` must look like owner/name or host/owner/name, or be a URL".into());
        }
        check_word("package", &self.package, "@/._:+-", 214)?;
        check_word("ecosystem", &self.ecosystem.replace(' ', "-"), "._-", 32)?;
        if self.rows.iter().any(Advisory::has_decimal_version) {
            return Err(
                "`patched_version` is a decimal number, in which 1.10 is 1.1; put it in quotes"
                    .into(),
            );
        }
        for version in named_versions(&self.ecosystem, &self.rows) {
            check_version(version.as_str())?;
        }
        if let Some(base) = &self.base {
            check_branch(base)?;
        }
        check_branch(&self.branch)
    }
}

/// Lists the patched versions that the rows name.
fn named_versions(ecosystem: &str, rows: &[Advisory]) -> Vec<Version> {
    let ecosystem = Ecosystem::named(ecosystem);
    let cells = rows.iter().filter_map(Advisory::patched_version);
    cells
        .flat_map(|cell| patched_versions(ecosystem, &cell))
        .collect()
}

pub fn check_version(version: &str) -> Result<(), String> {
    check_word("patched_version", version, "._+!-", 64)
}

/// Checks that a field holds only letters, digits and `marks`, and cannot pass for an option or a
/// path.
fn check_word(field: &str, text: &str, marks: &str, max_length: usize) -> Result<(), String> {
    let is_plain = text
        .chars()
        .all(|character| character.is_ascii_alphanumeric() || marks.contains(character));
    if is_plain && text.len() <= max_length && !text.starts_with('-') && !text.contains("..") {
        return Ok(());
    }
    let shown = shorten(text, 100);
    Err(format!(
        "`{field}` is {shown:?}; it may hold {max_length} letters, digits and `{marks}`, \
         with no `..` and no dash first"
    ))
}

fn name_slug(name: &str) -> String {
    slug(name, "").unwrap_or(UNKNOWN.into())
}

fn version_slug(version: &str) -> String {
    slug(version, ".").unwrap_or("0".into())
}

/// Makes text fit for a branch's name, or gives None if nothing is left of it. Whatever is not a
/// letter, a digit or one of `kept_marks` becomes a dash, and no mark is repeated.
fn slug(text: &str, kept_marks: &str) -> Option<String> {
    let mut slug = String::new();
    for character in text.to_lowercase().chars() {
        if character.is_ascii_alphanumeric() {
            slug.push(character);
            continue;
        }
        let is_kept = kept_marks.contains(character);
        let mark = if is_kept { character } else { '-' };
        if !slug.ends_with(mark) {
            slug.push(mark);
        }
    }
    let slug = slug.trim_matches(['-', '.']);
    (!slug.is_empty()).then(|| slug.to_owned())
}

/// Stands for a set of advisories in a branch's name, where they name no fixed version.
fn hash_of_cves(rows: &[Advisory]) -> String {
    let id_of = |row: &Advisory| row.cve_id().or_else(|| row.ids().into_iter().next());
    let mut ids: Vec<String> = rows.iter().filter_map(id_of).collect();
    ids.sort();
    ids.dedup();
    hash(&ids.join("\n"), 10)
}

/// Gives the first digits of the text's SHA-1, because Seizu's branches are named by that.
pub fn hash(text: &str, digits: usize) -> String {
    let digest = sha1_smol::Sha1::from(text).digest().to_string();
    digest[..digits].to_owned()
}
