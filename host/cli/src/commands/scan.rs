//! `scan`: the vulnerable dependencies of a folder.

use std::process::ExitCode;

use airlock_advisories::Database;
use airlock_git::Folder;
use airlock_lockfiles::{Inventory, Unreadable};
use airlock_proof::{Finding, ecosystems_of, findings_of, inventory_of_folder};
use airlock_types::Secrets;
use anyhow::Result;
use serde::Serialize;

use super::data::home_folder;
use crate::arguments;
use crate::environment::Environment;
use crate::output::{Format, note, table};
use crate::settings::DependencySettings;

const FINDING_COLUMNS: [&str; 7] = [
    "SEVERITY", "PACKAGE", "VERSION", "FIXED IN", "ADVISORY", "FILE", "PATH",
];
const PACKAGE_COLUMNS: [&str; 6] = ["ECOSYSTEM", "PACKAGE", "VERSION", "USE", "FILE", "PATH"];

/// What a tree's lock files are affected by.
#[derive(Serialize)]
pub struct Scan {
    pub lock_files: usize,
    pub packages: usize,
    pub findings: Vec<Finding>,
    pub unreadable: Vec<Unreadable>,
    /// What the advisories lack.
    pub gaps: Vec<String>,
}

#[derive(Serialize)]
struct Listing {
    packages: Vec<Locked>,
    unreadable: Vec<Unreadable>,
}

#[derive(Serialize)]
struct Locked {
    ecosystem: &'static str,
    name: String,
    version: String,
    file: String,
    is_direct: bool,
    is_development: bool,
    path: Vec<String>,
}

impl Scan {
    pub async fn of(inventory: &Inventory, database: &Database) -> Self {
        let known = database.known(ecosystems_of(inventory)).await;
        Self {
            lock_files: inventory.locks.len(),
            packages: inventory
                .locks
                .iter()
                .map(|lock| lock.released().count())
                .sum(),
            findings: findings_of(inventory, &known),
            unreadable: inventory.unreadable.clone(),
            gaps: known.gaps,
        }
    }

    /// Tells whether it has looked at everything, so that no findings means none.
    pub fn is_complete(&self) -> bool {
        self.unreadable.is_empty() && self.gaps.is_empty()
    }

    /// Says on stderr how much was found, and what was not checked.
    pub fn announce(&self) {
        let findings = self.findings.len();
        note(&format!(
            "lock files: {}, packages: {}, findings: {findings}",
            self.lock_files, self.packages
        ));
        let unreadable = self.unreadable.iter().map(ToString::to_string);
        for reason in unreadable.chain(self.gaps.iter().cloned()) {
            note(&format!("not checked: {reason}"));
        }
    }
}

/// Prints the findings. It exits with 2 if there are any, or if something could not be checked.
pub async fn run(
    arguments: arguments::Scan,
    environment: &Environment,
    format: Format,
) -> Result<ExitCode> {
    let settings = DependencySettings::read(environment)?;
    let folder = Folder::open(&arguments.folder, &Secrets::default()).await?;
    let inventory = inventory_of_folder(&folder).await?;
    if arguments.packages {
        return list_packages(&inventory, format);
    }
    let data = home_folder(&arguments.home, environment)?;
    let scan = Scan::of(&inventory, &Database::new(settings.advisories(&data))).await;
    if format == Format::Json || !scan.findings.is_empty() {
        format.print(&scan, |scan| {
            table(FINDING_COLUMNS, scan.findings.iter().map(finding_row))
        })?;
    }
    scan.announce();
    Ok(exit_code(scan.findings.is_empty() && scan.is_complete()))
}

fn list_packages(inventory: &Inventory, format: Format) -> Result<ExitCode> {
    let mut listing = Listing {
        packages: Vec::new(),
        unreadable: inventory.unreadable.clone(),
    };
    for lock in &inventory.locks {
        listing
            .packages
            .extend(lock.distinct().into_iter().map(|package| Locked {
                ecosystem: lock.ecosystem().as_str(),
                name: package.name.clone(),
                version: package.version.clone(),
                file: lock.path.clone(),
                is_direct: package.is_direct,
                is_development: package.is_development,
                path: lock.path_to(package),
            }));
    }
    format.print(&listing, |listing| {
        table(PACKAGE_COLUMNS, listing.packages.iter().map(package_row))
    })?;
    for file in &listing.unreadable {
        note(&file.to_string());
    }
    Ok(exit_code(listing.unreadable.is_empty()))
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

fn package_row(package: &Locked) -> [String; 6] {
    let purpose = if package.is_development {
        "development"
    } else {
        "production"
    };
    [
        package.ecosystem.to_owned(),
        package.name.clone(),
        package.version.clone(),
        purpose.to_owned(),
        package.file.clone(),
        package.path.join(" > "),
    ]
}
