//! All that a tree is affected by.

use std::collections::BTreeSet;

use airlock_advisories::{Known, Span};
use airlock_lockfiles::{Inventory, Lock};
use airlock_types::packages::{Ecosystem, Severity};
use serde::Serialize;

/// One advisory that affects one version in one lock file.
#[derive(Debug, Clone, Serialize)]
pub struct Finding {
    pub ecosystem: Ecosystem,
    pub package: String,
    pub version: String,
    pub file: String,
    /// The packages from a direct dependency down to this one, as far as the lock file says.
    pub path: Vec<String>,
    pub is_direct: bool,
    pub is_development: bool,
    pub advisory: String,
    pub aliases: Vec<String>,
    pub severity: Severity,
    /// The lowest later version that the advisory calls fixed.
    pub fixed_version: Option<String>,
    /// The versions that the advisory calls affected.
    #[serde(skip)]
    pub spans: Vec<Span>,
}

/// Lists the ecosystems that a tree has lock files of.
pub fn ecosystems_of(inventory: &Inventory) -> BTreeSet<Ecosystem> {
    inventory.locks.iter().map(Lock::ecosystem).collect()
}

/// Lists the findings, the most severe first.
pub fn findings_of(inventory: &Inventory, known: &Known) -> Vec<Finding> {
    let mut findings = Vec::new();
    for lock in &inventory.locks {
        let ecosystem = lock.ecosystem();
        for package in lock.distinct() {
            for advisory in known.affecting(ecosystem, &package.name, &package.version) {
                let fix = advisory.fix_for(ecosystem, &package.version);
                findings.push(Finding {
                    ecosystem,
                    package: package.name.clone(),
                    version: package.version.clone(),
                    file: lock.path.clone(),
                    path: lock.path_to(package),
                    is_direct: package.is_direct,
                    is_development: package.is_development,
                    advisory: advisory.id,
                    aliases: advisory.aliases,
                    severity: advisory.severity,
                    spans: advisory.spans,
                    fixed_version: fix.map(|version| version.to_string()),
                });
            }
        }
    }
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    findings
}
