use airlock_policy::gate::{Position, Request};
use airlock_policy::{Grant, Manifest, Phase, Role, Target, User, asks_for_more};
use airlock_types::{Permission, Repositories};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

const PHASES: [&str; 3] = ["a", "b", "c"];
const ACTIONS: [&str; 2] = ["read", "write"];
const BRANCHES: [&str; 3] = ["main", "bot/x", "bot/y"];

fn manifest(phases: Vec<Phase>) -> Manifest {
    Manifest {
        name: "plugin".into(),
        version: "1".into(),
        description: String::new(),
        parameters_schema: json!({}),
        rows: None,
        output_schema: json!({}),
        settings: Vec::new(),
        phases,
    }
}

fn some_of(all: &'static [&'static str]) -> impl Strategy<Value = Vec<String>> {
    prop::sample::subsequence(all, 0..=all.len())
        .prop_map(|some| some.into_iter().map(String::from).collect())
}

fn any_manifest() -> impl Strategy<Value = Manifest> {
    let grant = (
        prop::sample::select(&ACTIONS[..]),
        some_of(&["main", "bot/*", "bot/x"]),
    )
        .prop_map(|(action, targets)| Grant {
            capability: "git".into(),
            action: action.into(),
            targets,
        });
    let phase = (prop::collection::vec(grant, 0..3), some_of(&PHASES)).boxed();
    [phase.clone(), phase.clone(), phase].prop_map(|phases| {
        manifest(
            PHASES
                .into_iter()
                .zip(phases)
                .map(|(name, (grants, next))| Phase {
                    name: name.into(),
                    grants,
                    next,
                })
                .collect(),
        )
    })
}

/// The gate's answer to every question that these manifests can be asked.
fn answers(manifest: &Manifest) -> Vec<bool> {
    let mut answers = Vec::new();
    for phase in PHASES {
        let position = Position { manifest, phase };
        answers.extend(PHASES.map(|next| position.may_enter(next, 0).is_ok()));
        for action in ACTIONS.map(|action| format!("git.{action}")) {
            let may_call = |targets: &[Target]| {
                position
                    .may_call(
                        Request {
                            action: &action,
                            targets,
                            sdk_grant: None,
                        },
                        &Repositories::default(),
                    )
                    .is_ok()
            };
            answers.push(may_call(&[]));
            answers.extend(BRANCHES.map(|branch| may_call(&[Target::Named(branch.into())])));
        }
    }
    answers
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn an_update_that_can_do_more_always_shows_it(approved in any_manifest(), other in any_manifest(), changed in 0..3_usize) {
        let mut update = approved.clone();
        update.phases[changed] = other.phases[changed].clone();
        let can_do_more = answers(&approved).into_iter().zip(answers(&update)).any(|(before, after)| after && !before);
        prop_assert!(!can_do_more || !asks_for_more(&approved, &update).is_empty());
        prop_assert!(asks_for_more(&update, &update).is_empty());
    }

    #[test]
    fn no_phase_is_left_with_a_call_open(manifest in any_manifest(), open in 1..5_usize) {
        let position = Position { manifest: &manifest, phase: "a" };
        prop_assert!(position.may_enter("b", open).is_err() && position.may_enter("c", open).is_err());
    }
}

#[test]
fn a_malformed_manifest_is_refused_with_the_reason() {
    let phase = |name: &str, next: &[&str]| Phase {
        name: name.into(),
        grants: Vec::new(),
        next: next.iter().map(ToString::to_string).collect(),
    };
    let good = manifest(vec![phase("a", &["a"])]);
    assert_eq!(good.check_form(&[]), Ok(()));
    for (bad, reason) in [
        (manifest(Vec::new()), "1 to 64 phases"),
        (
            manifest(vec![phase("a", &[]), phase("a", &[])]),
            "declared twice",
        ),
        (manifest(vec![phase("a", &["b"])]), "not declared"),
        (
            Manifest {
                name: "../x".into(),
                ..good.clone()
            },
            "snake case",
        ),
        (
            Manifest {
                version: "1\nready".into(),
                ..good.clone()
            },
            "visible ASCII",
        ),
        (
            Manifest {
                settings: vec!["AIRLOCK_PLUGIN_PLUGINS_X".into()],
                ..good.clone()
            },
            "may read only",
        ),
        (
            Manifest {
                parameters_schema: json!({ "properties": { "max_rows": {} } }),
                ..good.clone()
            },
            "belongs to the host",
        ),
        (
            Manifest {
                description: "x".repeat(300_000),
                ..good.clone()
            },
            "the limit is",
        ),
    ] {
        assert!(
            bad.check_form(&[]).unwrap_err().contains(reason),
            "{reason}"
        );
    }
}

#[test]
fn roles_add_up_and_an_unknown_one_grants_nothing() {
    let may_query = |role: &str| {
        User {
            id: "u".into(),
            role: Role::new(role, Vec::new()),
            archived: false,
            role_age: None,
        }
        .check(Some(Permission::QueryExecute))
        .is_ok()
    };
    assert_eq!(
        ["seizu-viewer", "seizu-editor", "seizu-admin", "root"].map(may_query),
        [false, true, true, false]
    );
}

#[test]
fn a_stored_role_cannot_replace_a_built_in_one_and_gets_the_legacy_names() {
    let custom = || vec!["scheduled_queries:write".to_owned()];
    assert_eq!(
        Vec::from_iter(Role::new("operator", custom()).permissions),
        ["scheduled_queries:write", "workflows:write"]
    );
    assert!(
        !Role::new("seizu-viewer", custom())
            .permissions
            .contains("workflows:write")
    );
}
