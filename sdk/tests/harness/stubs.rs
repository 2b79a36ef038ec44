//! The answers that a test gives.

use airlock_sdk::testing::{Harness, Status};
use airlock_sdk::{Error, Value, json};

use crate::{MINUTE, launch, query, sample};

#[test]
#[should_panic(expected = "there is no action `chat.sesion`; the actions are query.read, chat.")]
fn a_stub_for_an_unknown_action_is_refused() {
    let _harness = harness!(|_| Ok(Value::Null)).on("chat.sesion", |_: Value| Ok(()));
}

#[test]
#[should_panic(expected = "there is no action `agent`")]
fn a_duration_for_an_unknown_action_is_refused() {
    let _harness = harness!(|_| Ok(Value::Null)).takes("agent", MINUTE);
}

#[test]
fn a_query_with_no_stub_is_unavailable() {
    let plugin = || sample(|_| Ok(query().run()?.rows.len().into()));
    let unavailable = Error::Unavailable("the harness has no `on_query`".into());
    assert_eq!(Harness::new(plugin).run().error, Some(unavailable));
}

#[test]
fn a_stub_can_stand_in_for_a_child() {
    let child = |_: Value| Ok(json!({ "output": 7, "problems": [] }));
    let report = harness!(|_| Ok(launch(0).start().wait()?.output))
        .on("workflow.start_child", child)
        .run();
    assert_eq!(report.output, 7);
}

#[test]
fn a_stub_can_stand_in_for_a_cancellation() {
    let report = harness!(|_| Ok(query().run()?.rows.len().into()))
        .on_query(|_, _| Err(Error::Cancelled))
        .run();
    assert_eq!(report.status, Status::Cancelled);
}
