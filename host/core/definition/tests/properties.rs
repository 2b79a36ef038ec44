use airlock_definition::library::Skill;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::Map;

const NOISE: &str = r"(\{%|%\}|\$a|\$b|\$|\\| |é|\n|\{% \$a %\}){0,10}";

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn an_argument_is_put_into_a_skill_as_it_is(template in NOISE, argument in NOISE) {
        let render = |text: &str| Skill::unstored(template.clone(), Vec::new(), ["a"].into_iter()).render(&Map::from_iter([("a".into(), text.into())]));
        prop_assert_eq!(render(&argument), render("MARK").map(|rendered| rendered.replace("MARK", &argument)));
    }
}
