//! What must hold of any manifest. `make fuzz` tries many more.

use airlock_policy::{Grant, Manifest, Phase, asks_for_more};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_manifest_that_passes_shows_an_approver_only_plain_text(texts in prop::array::uniform5("[ab]{1,2}|[ab_\n\u{202e}\u{1b}é]{0,3}"), setting in "(AIRLOCK_PLUGIN_A_|NEO4J_)[A-Z\n]{0,2}") {
        let [name, version, phase, next, target] = texts;
        let grants = vec![Grant { capability: "http".into(), action: "get".into(), targets: vec![target] }];
        let manifest = Manifest {
            name, version, description: String::new(), parameters_schema: json!({}), rows: None, output_schema: json!({}),
            settings: vec![setting], phases: vec![Phase { name: phase, grants, next: vec![next] }],
        };
        let nothing = Manifest { settings: Vec::new(), phases: Vec::new(), ..manifest.clone() };
        let shown = asks_for_more(&nothing, &manifest).concat() + &manifest.name + &manifest.version;
        prop_assert!(manifest.check_form(&[]).is_err() || (shown.bytes().all(|byte| (b' '..=b'~').contains(&byte)) && !shown.contains("NEO4J")));
    }
}
