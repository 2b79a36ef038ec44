//! Compares an update of a plugin with the version that was approved.

use std::collections::BTreeSet;

use crate::Manifest;

/// Lists what `update` asks for that `approved` did not, one line each.
///
/// The list is empty if it asks for no more.
pub fn asks_for_more(approved: &Manifest, update: &Manifest) -> Vec<String> {
    let before = requests(approved);
    let after = requests(update);
    after.difference(&before).cloned().collect()
}

/// Describes everything that a manifest asks for, in the lines that an approver sees.
fn requests(manifest: &Manifest) -> BTreeSet<String> {
    let mut lines = BTreeSet::new();
    lines.insert(format!("start in phase {}", manifest.first_phase()));
    for setting in &manifest.settings {
        lines.insert(format!("setting {setting}"));
    }
    for phase in &manifest.phases {
        let name = &phase.name;
        for next in &phase.next {
            lines.insert(format!("phase edge {name} -> {next}"));
        }
        for grant in &phase.grants {
            let id = grant.id();
            lines.insert(format!("grant {id} in phase {name}"));
            for target in &grant.targets {
                lines.insert(format!("target {target} for {id} in phase {name}"));
            }
        }
    }
    lines
}
