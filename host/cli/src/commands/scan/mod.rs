//! `scan`: the vulnerable dependencies of a folder, or of repositories on a forge.

mod packages;
mod sarif;

use std::path::Path;
use std::process::ExitCode;

use airlock_advisories::Database;
use airlock_git::{Folder, Revision};
use airlock_ledger::to_csv;
use airlock_lockfiles::{Inventory, Unreadable};
use airlock_proof::{Finding, ecosystems_of, findings_of, inventory_of_folder};
use airlock_types::Secrets;
use anyhow::{Context, Result, bail};
use serde::Serialize;
use serde_json::json;

use super::IdleHost;
use super::data::home_folder;
use crate::arguments::{self, ScanFormat};
use crate::environment::Environment;
use crate::output::{self, Format, note, table_of};
use crate::settings::DependencySettings;
use packages::Listing;

const HEADINGS: [&str; 7] = [
    "SEVERITY", "PACKAGE", "VERSION", "FIXED IN", "ADVISORY", "FILE", "PATH",
];
const CSV_COLUMNS: [&str; 11] = [
    "repo",
    "ecosystem",
    "package",
    "version",
    "advisory",
    "aliases",
    "severity",
    "fixed_version",
    "file",
    "path",
    "is_development",
];

/// What some trees' lock files are affected by.
#[derive(Default, Serialize)]
pub struct Scan {
    pub lock_files: usize,
    pub packages: usize,
    pub findings: Vec<Placed<Finding>>,
    pub unreadable: Vec<Placed<Unreadable>>,
    /// What the advisories lack, and the repositories that could not be read.
    pub gaps: Vec<String>,
}

/// Something of a tree, with its repository unless the tree is a folder.
#[derive(Serialize)]
pub struct Placed<T> {
    #[serde(skip_serializing_if = "Option::is_none")]
    repo: Option<String>,
    #[serde(flatten)]
    pub item: T,
}

impl<T> Placed<T> {
    fn all<'a>(
        repo: Option<&'a str>,
        items: impl IntoIterator<Item = T> + 'a,
    ) -> impl Iterator<Item = Self> + 'a {
        let repo = repo.map(str::to_owned);
        items.into_iter().map(move |item| Self {
            repo: repo.clone(),
            item,
        })
    }

    /// Gives its cells for a table, after its repository if it has one.
    fn cells<const COLUMNS: usize>(&self, own: [String; COLUMNS]) -> Vec<String> {
        self.repo.iter().cloned().chain(own).collect()
    }
}

impl std::fmt::Display for Placed<Unreadable> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.repo {
            Some(repo) => write!(formatter, "in {repo}, {}", self.item),
            None => self.item.fmt(formatter),
        }
    }
}

/// Lays out things of trees, with a column for their repositories if they have any.
fn placed_table<T, const COLUMNS: usize>(
    headings: [&str; COLUMNS],
    items: &[Placed<T>],
    row_of: fn(&T) -> [String; COLUMNS],
) -> String {
    let has_repos = items.iter().any(|placed| placed.repo.is_some());
    let header = has_repos
        .then_some("REPOSITORY")
        .into_iter()
        .chain(headings);
    let mut rows = vec![header.map(str::to_owned).collect()];
    rows.extend(
        items
            .iter()
            .map(|placed| placed.cells(row_of(&placed.item))),
    );
    table_of(rows)
}

impl Scan {
    /// Adds a tree.
    pub async fn add(&mut self, repo: Option<&str>, inventory: &Inventory, database: &Database) {
        let known = database.known(ecosystems_of(inventory)).await;
        self.lock_files += inventory.locks.len();
        self.packages += inventory
            .locks
            .iter()
            .map(|lock| lock.released().count())
            .sum::<usize>();
        self.findings
            .extend(Placed::all(repo, findings_of(inventory, &known)));
        self.unreadable
            .extend(Placed::all(repo, inventory.unreadable.clone()));
        for gap in known.gaps {
            if !self.gaps.contains(&gap) {
                self.gaps.push(gap);
            }
        }
    }

    /// Tells whether it has looked at everything, so that no findings means none.
    pub fn is_complete(&self) -> bool {
        self.unreadable.is_empty() && self.gaps.is_empty()
    }

    fn unchecked(&self) -> impl Iterator<Item = String> {
        let unreadable = self.unreadable.iter().map(ToString::to_string);
        unreadable.chain(self.gaps.iter().cloned())
    }

    /// Says on stderr how much was found, against what, and what was not checked.
    pub fn announce(&self, environment: &Environment) {
        let findings = self.findings.len();
        note(&format!(
            "lock files: {}, packages: {}, findings: {findings}",
            self.lock_files, self.packages
        ));
        if environment.is_set(airlock_advisories::SETTING) {
            note("only the advisories that AIRLOCK_ADVISORIES names were used");
        }
        for reason in self.unchecked() {
            note(&format!("not checked: {reason}"));
        }
    }

    fn print(&self, format: ScanFormat) -> Result<()> {
        match format {
            ScanFormat::Table if self.findings.is_empty() => Ok(()),
            ScanFormat::Table => Format::Text.print(self, |scan| {
                placed_table(HEADINGS, &scan.findings, finding_row)
            }),
            ScanFormat::Json => Format::Json.print(self, |_| String::new()),
            ScanFormat::Csv => output::write(&to_csv(
                &CSV_COLUMNS,
                self.findings.iter().map(|one| json!(one)),
            )?),
            ScanFormat::Sarif => Format::Json.print(&sarif::log_of(self), |_| String::new()),
        }
    }
}

/// Prints the findings. It exits with 2 if one is bad enough, or if something could not be checked.
pub async fn run(
    arguments: arguments::Scan,
    environment: &Environment,
    format: Format,
) -> Result<ExitCode> {
    let data = home_folder(&arguments.home, environment)?;
    let database = Database::new(DependencySettings::read(environment)?.advisories(&data));
    let mut scan = Scan::default();
    let mut listing = Listing::default();
    let take = async |repo: Option<&str>, inventory: Inventory| {
        if arguments.packages {
            listing.add(repo, &inventory);
        } else {
            scan.add(repo, &inventory, &database).await;
        }
    };
    let failures = read_trees(&arguments, environment, &data, take).await?;

    let format = match format {
        Format::Json => ScanFormat::Json,
        Format::Text => arguments.format,
    };
    if arguments.packages {
        return listing.print(format, &failures);
    }
    scan.gaps.extend(failures);
    scan.findings
        .sort_by_key(|finding| std::cmp::Reverse(finding.item.severity));
    scan.print(format)?;
    scan.announce(environment);
    let is_bad_enough = |finding: &Placed<Finding>| finding.item.severity >= arguments.fail_on;
    Ok(exit_code(
        scan.is_complete() && !scan.findings.iter().any(is_bad_enough),
    ))
}

/// Hands what each tree locks to `take`, and gives a note for each repository that was not read.
async fn read_trees(
    arguments: &arguments::Scan,
    environment: &Environment,
    data: &Path,
    mut take: impl AsyncFnMut(Option<&str>, Inventory),
) -> Result<Vec<String>> {
    if !arguments.all && arguments.target.exists() {
        let folder = Folder::open(&arguments.target, &Secrets::default()).await?;
        take(None, inventory_of_folder(&folder).await?).await;
        return Ok(Vec::new());
    }

    let host = IdleHost::new(environment, data, Vec::new())?;
    let scanner = &host.parts.scanner;
    let asked = Vec::from_iter((!arguments.all).then(|| arguments.target.display().to_string()));
    if let [name] = &asked[..] {
        let named = scanner.reach.name_of(name);
        let named = named.with_context(|| {
            format!("there is no folder {name}, and that is no repository's name or URL")
        })?;
        host.settings.forges.check_can_reach(&named)?;
    }
    let found = scanner.find(&asked).await?;
    let mut failures = found.failures;
    for listed in found.repositories.values() {
        let repository = &listed.repository;
        let read = async {
            match scanner.head_of(listed).await? {
                Some(head) => scanner.inventory(repository, Revision::Commit(head)).await,
                None => Ok(Inventory::default()),
            }
        };
        match read.await {
            Ok(inventory) => take(Some(repository.as_str()), inventory).await,
            Err(setback) if found.repositories.len() == 1 => bail!("{repository}: {setback}"),
            Err(setback) => failures.push(format!("{repository} was not scanned: {setback}")),
        }
    }
    Ok(failures)
}

pub fn exit_code(is_clean: bool) -> ExitCode {
    ExitCode::from(if is_clean { 0 } else { 2 })
}

fn finding_row(finding: &Finding) -> [String; 7] {
    [
        finding.severity.to_string(),
        finding.package.clone(),
        finding.version.clone(),
        finding.fixed_version.clone().unwrap_or("-".into()),
        finding.advisory.clone(),
        finding.file.clone(),
        finding.path.join(" > "),
    ]
}
