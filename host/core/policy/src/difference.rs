use std::collections::BTreeSet;

use crate::Manifest;

/// What `update` asks for that `approved` did not, one line each. Empty if it asks for no more.
pub fn asks_for_more(approved: &Manifest, update: &Manifest) -> Vec<String> {
    requests(update)
        .difference(&requests(approved))
        .cloned()
        .collect()
}

fn requests(manifest: &Manifest) -> BTreeSet<String> {
    let mut lines = BTreeSet::from([format!("start in phase {}", manifest.first_phase())]);
    lines.extend(
        manifest
            .settings
            .iter()
            .map(|name| format!("setting {name}")),
    );
    for phase in &manifest.phases {
        let name = &phase.name;
        lines.extend(
            phase
                .next
                .iter()
                .map(|next| format!("phase edge {name} -> {next}")),
        );
        for grant in &phase.grants {
            let id = grant.id();
            lines.insert(format!("grant {id} in phase {name}"));
            lines.extend(
                grant
                    .targets
                    .iter()
                    .map(|target| format!("target {target} for {id} in phase {name}")),
            );
        }
    }
    lines
}
