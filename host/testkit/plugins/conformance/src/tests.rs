use std::collections::BTreeSet;
use std::time::Duration;

use airlock_sdk::testing::{Harness, Report, Status};
use airlock_sdk::{Result, Value, json};

use crate::expectations::{Ending, Expectations};
use crate::{cases, plugin};

/// Answers the plugin's one query as a graph would.
fn unwind_numbers(_cypher: &str, parameters: &Value) -> Result<Vec<Value>> {
    let numbers = parameters["numbers"].as_array().unwrap();
    Ok(numbers.iter().map(|n| json!({ "n": n })).collect())
}

fn ending_of(report: Report) -> Ending {
    let status = match report.status {
        Status::Completed => "completed",
        Status::CompletedWithErrors => "completed_with_errors",
        Status::Failed => "failed",
        Status::Cancelled => "cancelled",
    };
    let errors = match report.error {
        Some(error) => vec![error.to_string()],
        None => report.problems,
    };
    Ending {
        status: status.into(),
        output: report.output,
        errors,
        logs: report.logs.into_iter().map(|(_, line)| line).collect(),
    }
}

#[test]
fn every_case_ends_as_expected_in_the_harness() {
    let expectations = Expectations::read();
    expectations.assert_all(|name, case| {
        let mut harness = Harness::new(plugin)
            .parameters(case.parameters(name))
            .rows(case.rows.clone())
            .on_query(unwind_numbers);
        for (name, value) in &expectations.settings {
            harness = harness.setting(name, value);
        }
        if case.cancel {
            harness = harness.cancel_after(Duration::from_secs(1));
        }
        ending_of(harness.run())
    });
}

#[test]
fn every_function_has_an_expectation() {
    let mut unused: BTreeSet<&str> = cases::ALL.iter().map(|case| case.name).collect();
    for (name, case) in &Expectations::read().cases {
        unused.remove(case.parameters(name)["case"].as_str().unwrap());
    }
    assert_eq!(unused, BTreeSet::new());
}
