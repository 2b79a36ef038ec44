//! What must hold of any branch name, patch and manifest. `make fuzz` tries many more.

use airlock_policy::names::check_branch;
use airlock_policy::patch::{Change, PatchPolicy};
use airlock_policy::{Grant, Manifest, Phase, asks_for_more};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

fn allows(path: String, link_target: Option<String>) -> bool {
    let policy = PatchPolicy {
        max_bytes: 1,
        max_files: 1,
        allowed: Vec::new(),
    };
    policy
        .check(&Change {
            path,
            link_target,
            is_submodule: false,
        })
        .is_ok()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn git_takes_every_branch_name_that_passes(name in r"([a-c./\-_ ~^:?*\[@{\\\n]|\.lock|é){0,8}|(a|/|\.|-|\.lock|@){1,5}") {
        let asks_git = || std::process::Command::new("git").args(["check-ref-format", "--branch", &name]).output().unwrap();
        prop_assert!(check_branch(&name).is_err() || asks_git().status.success());
    }

    #[test]
    fn no_spelling_reaches_the_workflows_or_gits_folder(path in "((?:\\.[gG]it\u{200c}?[hH]ub)[. ]{0,2}/[wW]orkflow[sS][. ]{0,2}|([a-z]{1,3}/){0,2}(?:\\.[gG]\u{feff}?i[tT]|[gG]it~1)[. ]{0,2})/[a-z.]{1,5}") {
        prop_assert!(!allows(path, None));
    }

    #[test]
    fn a_link_that_passes_stays_in_the_tree(depth in 0..3_usize, parts in prop::collection::vec("\\.\\.|\\.|a|\\.git|", 1..5)) {
        let passes = allows("d/".repeat(depth) + "link", Some(parts.join("/")));
        // At worst `a` is itself a link to the top.
        let step = |level: usize, part: &String| match part.as_str() {
            ".." => level.checked_sub(1),
            "a" => Some(0),
            ".git" => None,
            _ => Some(level),
        };
        let is_absolute = parts[0].is_empty() && parts.len() > 1;
        prop_assert!(!passes || !is_absolute && parts.iter().try_fold(depth, step).is_some());
    }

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
        prop_assert!(manifest.check_form().is_err() || (shown.bytes().all(|byte| (b' '..=b'~').contains(&byte)) && !shown.contains("NEO4J")));
    }
}
