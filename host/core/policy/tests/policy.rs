use airlock_policy::evidence::Evidence;
use airlock_policy::gate::Position;
use airlock_policy::names::{is_repository, is_snake, shorten};
use airlock_policy::rows::{Selection, as_rows};
use airlock_policy::{
    Grant, Manifest, Origin, Phase, Prices, Repositories, Role, Secrets, Target, Tokens, User,
    asks_for_more, json,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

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
                    .may_call(&action, targets, &Repositories::default())
                    .is_ok()
            };
            answers.push(may_call(&[]));
            answers.extend(BRANCHES.map(|branch| may_call(&[Target::Named(branch.into())])));
        }
    }
    answers
}

fn selection(parameters: Value) -> Selection {
    Selection::take_from(&mut parameters.as_object().unwrap().clone(), 200, "the cap").unwrap()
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
    fn evidence_stays_in_its_block_and_loses_nothing(text in "(</untrusted_cve_data>|&lt;|[<>&\"\n＜\u{202e}😀a ]){0,20}") {
        let row = json!({ text.clone(): [text] });
        let block = Evidence::Cve(row.clone()).block();
        let [_, inside, _] = Vec::from_iter(block.lines())[..] else { panic!("{block}") };
        prop_assert!(inside.is_ascii() && !inside.contains(['<', '>']));
        let unescaped = inside.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&");
        prop_assert_eq!(unescaped.parse::<Value>().unwrap(), row);
    }

    #[test]
    fn masking_leaves_no_secret(secret in "[ab]{12,14}", around in prop::collection::vec("[ab ]{0,13}", 2..5)) {
        let (secrets, text) = (Secrets::new([secret.clone(), secret.clone() + "b"]), around.join(&secret));
        prop_assert!(secrets.are_in(text.as_bytes()) && !secrets.are_in(secrets.mask(&text).as_bytes()));
    }

    #[test]
    fn a_price_list_is_refused_or_never_pays_back(list in "m=(-|1|0\\.5|/|inf|nan|e9){1,7}", input in 0..9_u64, cache_read in 0..9_u64) {
        let price = Prices::new(&list).ok().map(|prices| prices.of("vendor/M").unwrap());
        let tokens = Tokens { input, cache_read, cache_written: 1, cache_written_long: 0, output: 1 };
        prop_assert!(price.is_none_or(|price| price.of(tokens) >= 0.0));
    }

    #[test]
    fn no_phase_is_left_with_a_call_open(manifest in any_manifest(), open in 1..5_usize) {
        let position = Position { manifest: &manifest, phase: "a" };
        prop_assert!(position.may_enter("b", open).is_err() && position.may_enter("c", open).is_err());
    }

    #[test]
    fn narrowing_never_widens(held in some_of(&["a/x", "a/y", "b/x"]), asked in some_of(&["a/x", "A/Y", "b/x", "c/x"])) {
        let rows: Vec<_> = held.iter().map(|repo| json!({ "repo": repo })).collect();
        let narrowed = Repositories::from_rows(&rows, Origin::Operator, &[]).narrow_to(&asked);
        prop_assert_eq!(narrowed.is_ok(), asked.iter().all(|name| held.contains(&name.to_lowercase())));
    }

    #[test]
    fn snake_names_are_exactly_the_documented_form(name in "[a-z][a-z0-9]{0,5}(_[a-z0-9]{1,5}){0,3}", flaw in "[A-Z é./-]|__", at in any::<prop::sample::Index>()) {
        prop_assert!(is_snake(&name));
        let (head, tail) = name.split_at(at.index(name.len() + 1));
        let flawed = [[head, &flaw, tail].concat(), name.clone() + "_", "_".to_owned() + &name, "9".to_owned() + &name];
        prop_assert!(!flawed.iter().any(|name| is_snake(name)));
    }

    #[test]
    fn a_repository_name_cannot_leave_its_place_in_a_url(name in "[a./_?#@%: -]{0,8}") {
        if is_repository(&name) {
            prop_assert!(name.matches('/').count() == 1 && !name.contains(['?', '#', '@', '%', ':', ' ']));
            prop_assert!(name.split('/').all(|part| !["", ".", ".."].contains(&part)));
        }
    }

    #[test]
    fn shortening_keeps_whole_characters(text in ".{0,20}", limit in 0..30_usize) {
        let short = shorten(&text, limit);
        prop_assert!(short == text || (short.len() <= limit + "…".len() && text.starts_with(short.strip_suffix('…').unwrap())));
    }

    #[test]
    fn every_row_is_kept_or_accounted_for(kinds in prop::collection::vec(0..4_usize, 0..12), max_rows in 1..8_usize) {
        let samples = [json!({ "a": 1 }), json!({ "details": { "a": 1 } }), json!({ "details": null }), json!(7)];
        let rows: Value = kinds.iter().map(|kind| samples[*kind].clone()).collect();
        let selected = selection(json!({ "max_rows": max_rows })).apply(rows, |_| Ok(()));
        let reported: usize = selected.dropped.iter().map(|note| note.split(' ').next().unwrap().parse::<usize>().unwrap()).sum();
        prop_assert_eq!(selected.rows.len() + reported, kinds.len());
        prop_assert!(selected.rows.len() <= max_rows && selected.rows.iter().all(|row| *row == samples[0]));
    }
}

#[test]
fn the_attribute_chooses_where_a_rows_data_is() {
    let rows =
        json!([{ "details": { "a": 1 }, "data": { "a": 2 } }, { "details": "free text", "a": 3 }]);
    let select = |attribute: Value| {
        selection(json!({ "query_return_attribute": attribute })).apply(rows.clone(), |_| Ok(()))
    };

    assert_eq!(
        select(Value::Null).rows,
        [json!({ "a": 1 }), rows[1].clone()]
    );
    assert_eq!(Value::from(select("".into()).rows), rows);
    let named = select("data".into());
    assert_eq!(named.rows, [json!({ "a": 2 })]);
    assert_eq!(
        named.dropped,
        ["1 of 2 rows were malformed and left out (row 2: its `data` is not an object)"]
    );
}

#[test]
fn any_value_reads_as_rows() {
    let cases = [
        (json!(null), json!([])),
        (json!({ "per_repo": [{ "a": 1 }] }), json!([{ "a": 1 }])),
        (json!({ "tags": ["x"] }), json!([{ "tags": ["x"] }])),
        (
            json!({ "total": 1, "found": [{}] }),
            json!([{ "total": 1, "found": [{}] }]),
        ),
        (json!({ "status": "success", "rows": [{}] }), json!([{}])),
        (json!("done"), json!([{ "value": "done" }])),
    ];
    for (value, rows) in cases {
        assert_eq!(Value::from(as_rows(value)), rows);
    }
}

#[test]
fn nesting_is_bounded_exactly() {
    let nested = |levels| "[".repeat(levels) + &"]".repeat(levels);
    assert_eq!(
        [64, 65, 100_000].map(|levels| json::parse(&nested(levels)).is_ok()),
        [true, false, false]
    );
}

#[test]
fn a_malformed_manifest_is_refused_with_the_reason() {
    let phase = |name: &str, next: &[&str]| Phase {
        name: name.into(),
        grants: Vec::new(),
        next: next.iter().map(ToString::to_string).collect(),
    };
    let good = manifest(vec![phase("a", &["a"])]);
    assert_eq!(good.check_form(), Ok(()));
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
        assert!(bad.check_form().unwrap_err().contains(reason), "{reason}");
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
        .check(Some("query:execute"))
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
