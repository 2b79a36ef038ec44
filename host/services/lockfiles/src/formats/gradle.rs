//! `gradle.lockfile`. It does not say which package needs which.

use super::Input;
use crate::Package;
use crate::link::Graph;

pub fn read(input: Input<'_>) -> Result<Graph, String> {
    let mut graph = Graph::default();
    for (index, line) in input.text.lines().map(str::trim).enumerate() {
        if line.is_empty() || line.starts_with('#') || line.starts_with("empty=") {
            continue;
        }
        let (coordinates, configurations) = line.split_once('=').unwrap_or((line, ""));
        let Some((name, version)) = coordinates
            .rsplit_once(':')
            .filter(|(name, _)| name.contains(':'))
        else {
            return Err(format!("line {} is not group:name:version", index + 1));
        };
        let is_for_tests = |name: &str| name.starts_with("test") || name.contains("Test");
        graph.packages.push(Package {
            is_development: configurations.split(',').all(is_for_tests),
            ..Package::new(name, version)
        });
    }
    Ok(graph)
}
