//! `scan --packages`: every locked package.

use std::process::ExitCode;

use airlock_ledger::to_csv;
use airlock_lockfiles::{Inventory, Unreadable};
use anyhow::{Result, bail};
use serde::Serialize;
use serde_json::json;

use super::{Placed, exit_code, placed_table};
use crate::arguments::ScanFormat;
use crate::output::{self, Format, note};

const HEADINGS: [&str; 6] = ["ECOSYSTEM", "PACKAGE", "VERSION", "USE", "FILE", "PATH"];
const CSV_COLUMNS: [&str; 7] = [
    "repo",
    "ecosystem",
    "name",
    "version",
    "file",
    "path",
    "is_development",
];

#[derive(Default, Serialize)]
pub struct Listing {
    packages: Vec<Placed<Locked>>,
    unreadable: Vec<Placed<Unreadable>>,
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

impl Listing {
    /// Adds a tree.
    pub fn add(&mut self, repo: Option<&str>, inventory: &Inventory) {
        self.unreadable
            .extend(Placed::all(repo, inventory.unreadable.clone()));
        for lock in &inventory.locks {
            let packages = lock.distinct().into_iter().map(|package| Locked {
                ecosystem: lock.ecosystem().as_str(),
                name: package.name.clone(),
                version: package.version.clone(),
                file: lock.path.clone(),
                is_direct: package.is_direct,
                is_development: package.is_development,
                path: lock.path_to(package),
            });
            self.packages.extend(Placed::all(repo, packages));
        }
    }

    /// Prints it, and the `failures` of the repositories that were not read.
    pub fn print(&self, format: ScanFormat, failures: &[String]) -> Result<ExitCode> {
        match format {
            ScanFormat::Table => Format::Text.print(self, |listing| {
                placed_table(HEADINGS, &listing.packages, package_row)
            })?,
            ScanFormat::Json => Format::Json.print(self, |_| String::new())?,
            ScanFormat::Csv => output::write(&to_csv(
                &CSV_COLUMNS,
                self.packages.iter().map(|one| json!(one)),
            )?)?,
            ScanFormat::Sarif => bail!("SARIF holds findings; give --packages another format"),
        }
        let unreadable = self.unreadable.iter().map(ToString::to_string);
        unreadable
            .chain(failures.iter().cloned())
            .for_each(|reason| note(&reason));
        Ok(exit_code(self.unreadable.is_empty() && failures.is_empty()))
    }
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
