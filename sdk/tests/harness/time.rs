//! Virtual time.

use airlock_sdk::testing::{Report, Status};
use airlock_sdk::workflow::{self, Level};
use airlock_sdk::{Error, Value, json};

use crate::{MINUTE, launch, query};

#[test]
fn a_slow_call_loses_its_race() {
    let report = harness!(|_| Ok(query().start().wait_at_most(MINUTE)?.rows.len().into()))
        .query_takes(60 * MINUTE)
        .run();
    let timed_out = Error::TimedOut("the call took more than 60s".into());
    assert_eq!(report.error, Some(timed_out));
    assert_eq!(report.elapsed, MINUTE);
}

#[test]
fn children_run_side_by_side_as_far_as_the_semaphore_lets_them() {
    let report = harness!(|input| {
        if let Some(number) = input.state::<u32>()? {
            let _permit = workflow::acquire("slots", 2)?;
            workflow::sleep(MINUTE)?;
            return Ok(number.into());
        }
        let children: Vec<_> = (0..5).map(|number| launch(number).start::<u32>()).collect();
        let outputs = children.into_iter().map(|child| Ok(child.wait()?.output));
        outputs.collect()
    })
    .run();
    assert_eq!(report.output, json!([0, 1, 2, 3, 4]));
    assert_eq!(report.elapsed, 3 * MINUTE);
}

/// Cancels a run and its child after a minute. Both log their calls, and never stop cleaning up.
fn endless_cleanup() -> Report {
    harness!(|input| {
        let waited = match input.state::<u32>()? {
            Some(_) => workflow::sleep(600 * MINUTE),
            None => launch(0).start::<Value>().wait().map(|_| ()),
        };
        let before_cleanup = query().run().map(|_| ());
        workflow::begin_cleanup();
        let in_cleanup = query().run().map(|_| ());
        workflow::log(
            Level::Info,
            format!("{waited:?} {before_cleanup:?} {in_cleanup:?}"),
        );
        workflow::sleep(600 * MINUTE)?;
        Ok(Value::Null)
    })
    .cancel_after(MINUTE)
    .run()
}

#[test]
fn a_cancelled_run_makes_calls_only_to_clean_up() {
    let (_, line) = &endless_cleanup().logs[0];
    assert_eq!(line, "Err(Cancelled) Err(Cancelled) Ok(())");
}

#[test]
fn a_cancelled_run_cleans_up_for_a_limited_time() {
    let report = endless_cleanup();
    assert_eq!(report.status, Status::Cancelled);
    assert_eq!(report.elapsed, 2 * MINUTE);
}

#[test]
fn children_that_are_left_open_clean_up_side_by_side() {
    let report = harness!(|input| {
        if input.state::<u32>()?.is_some() {
            workflow::sleep(600 * MINUTE).unwrap_err();
            workflow::begin_cleanup();
        } else {
            std::mem::forget(launch(0).start::<Value>());
            std::mem::forget(launch(1).start::<Value>());
        }
        workflow::sleep(MINUTE / 2)?;
        Ok(Value::Null)
    })
    .run();
    assert_eq!(report.elapsed, MINUTE);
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
