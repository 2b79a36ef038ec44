//! A plugin that the host would refuse fails its test.

use airlock_sdk::testing::{Harness, Status};
use airlock_sdk::{Input, NoParameters, Phase, Plugin, github, sandbox};
use schemars::JsonSchema;
use serde::Deserialize;

fn idle() -> Plugin {
    Plugin::new("sample", "1", |_: Input<NoParameters>| Ok(()))
}

#[test]
#[should_panic(expected = "may read only public settings")]
fn it_may_not_read_a_secret_setting() {
    Harness::new(|| idle().settings(["NEO4J_PASSWORD"])).run();
}

#[test]
#[should_panic(expected = "both an agent (sandbox.agent) and a repository write (github.fork)")]
fn an_agent_may_not_share_a_phase_with_a_repository_write() {
    let plugin = || idle().phases([Phase::new("both").grant(sandbox::AGENT).grant(github::FORK)]);
    Harness::new(plugin).run();
}

#[test]
fn a_repository_write_may_follow_an_agent() {
    let plugin = || {
        idle().phases([
            Phase::new("agent").grant(sandbox::AGENT).then("push"),
            Phase::new("push").grant(github::FORK),
        ])
    };
    assert_eq!(Harness::new(plugin).run().status, Status::Completed);
}

#[derive(Deserialize, JsonSchema)]
struct Tree {
    branches: Vec<Tree>,
}

#[test]
#[should_panic(expected = "its row schema is unusable: the reference \"#\" is recursive")]
fn its_row_may_not_be_recursive() {
    let plugin = || {
        Plugin::new("sample", "1", |input: Input<NoParameters, Tree>| {
            Ok(input.rows[0].branches.len())
        })
    };
    Harness::new(plugin).run();
}
