use std::time::Duration;

use airlock_sdk::query::{self, Query};
use airlock_sdk::testing::{Harness, Status};
use airlock_sdk::workflow::{self, Launch, Level};
use airlock_sdk::{Error, Input, NoParameters, Phase, Plugin, Result, Row, Value, json};

const MINUTE: Duration = Duration::from_secs(60);

/// A harness for a plugin with the phases `read`, which may query, and then `report`.
macro_rules! harness {
    ($run:expr) => {
        Harness::new(|| {
            let run: fn(Input<NoParameters>) -> Result<Value> = $run;
            Plugin::new("sample", "1", run).phases([Phase::new("read").grant(query::READ).then("report"), Phase::new("report")])
        })
        .on_query(|_, _| Ok(vec![json!({ "n": 1 })]))
    };
}

fn query() -> Query<Row> {
    Query::new("RETURN 1 AS n")
}

fn launch(state: u32) -> Launch {
    Launch::new(&NoParameters {}, &state).unwrap()
}

#[test]
fn a_call_outside_its_phase_is_denied() {
    let report = harness!(|_| {
        query().run()?;
        workflow::enter("report")?;
        Ok(query().run()?.rows.len().into())
    })
    .run();

    assert_eq!(report.error, Some(Error::Denied("the phase `report` of sample has no grant for query.read; its author can add `.grant(query::READ)` to `Phase::new(\"report\")`".into())));
    assert_eq!(
        (report.status, report.phases),
        (Status::Failed, vec!["read".into(), "report".into()])
    );
}

#[test]
fn a_phase_cannot_be_left_until_its_calls_are_awaited_or_dropped() {
    let report = harness!(|_| {
        let pending = query().start();
        let early = workflow::enter("report").is_ok();
        drop(pending);
        Ok(json!([
            early,
            workflow::enter("report").is_ok(),
            workflow::enter("read").is_ok()
        ]))
    })
    .run();

    assert_eq!(
        (report.output, report.denials.len()),
        (json!([false, true, false]), 2)
    );
}

#[test]
fn a_slow_call_loses_its_race_in_virtual_time() {
    let report = harness!(|_| Ok(query().start().wait_at_most(MINUTE)?.rows.len().into()))
        .query_takes(60 * MINUTE)
        .run();

    assert_eq!(
        (report.error, report.elapsed),
        (
            Some(Error::TimedOut("the call took more than 60s".into())),
            MINUTE
        )
    );
}

#[test]
fn children_run_side_by_side_as_far_as_the_semaphore_lets_them() {
    let report = harness!(|input| {
        if let Some(number) = input.state::<u32>()? {
            let _permit = workflow::acquire("slots", 2)?;
            workflow::sleep(MINUTE)?;
            if number == 4 {
                workflow::report_problem("the last one went badly");
            }
            return Ok(number.into());
        }
        let children: Vec<_> = (0..5).map(|number| launch(number).start::<u32>()).collect();
        children
            .into_iter()
            .map(|child| Ok(child.wait()?.output))
            .collect()
    })
    .run();

    assert_eq!(
        (report.output, report.elapsed),
        (json!([0, 1, 2, 3, 4]), 3 * MINUTE)
    );
    assert_eq!(
        (report.status, report.problems),
        (
            Status::CompletedWithErrors,
            vec!["the last one went badly".into()]
        )
    );
}

#[test]
fn a_continuation_keeps_the_problems_so_far() {
    let report = harness!(|input| {
        let round = input.state::<u32>()?.unwrap_or(0);
        workflow::report_problem(round);
        if round < 2 {
            launch(round + 1).continue_as_new()?;
        }
        Ok(round.into())
    })
    .run();

    assert_eq!(
        (report.output, report.problems),
        (json!(2), vec!["0".into(), "1".into(), "2".into()])
    );
}

#[test]
fn a_cancelled_run_cleans_up_for_a_limited_time() {
    let report = harness!(|input| {
        let slept = match input.state::<u32>()? {
            Some(_) => workflow::sleep(600 * MINUTE),
            None => launch(0).start::<Value>().wait().map(drop),
        };
        let refused = query().run().map(drop);
        workflow::begin_cleanup();
        workflow::log(
            Level::Info,
            format!("{slept:?} {refused:?} {:?}", query().run().map(drop)),
        );
        workflow::sleep(600 * MINUTE).map(|()| Value::Null)
    })
    .cancel_after(MINUTE)
    .run();

    assert_eq!(
        (report.status, report.elapsed),
        (Status::Cancelled, 2 * MINUTE)
    );
    assert_eq!(report.logs[0].1, "Err(Cancelled) Err(Cancelled) Ok(())");
}

#[test]
fn a_childs_panic_is_an_error_for_its_parent() {
    let report = harness!(|input| {
        assert!(input.state::<u32>()?.is_none(), "boom");
        Ok(launch(0)
            .start::<Value>()
            .wait()
            .unwrap_err()
            .to_string()
            .into())
    })
    .run();

    assert_eq!(report.output, "the plugin crashed: boom");
}

#[test]
#[should_panic(expected = "deadlock")]
fn a_deadlock_fails_the_test_instead_of_hanging_it() {
    harness!(|_| {
        let _permit = workflow::acquire("slots", 1)?;
        Ok(launch(0).start::<Value>().wait()?.output)
    })
    .run();
}

#[test]
#[should_panic(expected = "may read only public settings")]
fn a_manifest_that_the_host_would_refuse_fails_the_test() {
    Harness::new(|| {
        Plugin::new("sample", "1", |_: Input<NoParameters>| Ok(())).settings(["NEO4J_PASSWORD"])
    })
    .run();
}
