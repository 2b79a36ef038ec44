//! What one large request can make the host hold.

use crate::support::*;

/// 31 MB, which is within the limit on a request.
fn millions_of_objects() -> String {
    format!("[{}]", vec![r#"{"a":0}"#; 3_900_000].join(","))
}

#[test]
#[ignore = "slow"]
fn millions_of_rows_cost_little_more_than_their_text() {
    let host = Host::new().started();
    host.drop_in("row_count", &built_plugin("row_count"));
    let body = format!(r#"{{"type":"row_count","rows":{}}}"#, millions_of_objects());
    let (_, started) = host.api().send_text("POST /runs", Some(body));

    let run = host.wait(started["workflow_id"].as_str().unwrap());
    assert_mentions(&run["error"], &["3899800 of 3900000 rows were cut"]);
    assert!(host.peak_megabytes() < 300, "{} MB", host.peak_megabytes());
}

#[test]
#[ignore = "slow"]
fn millions_of_values_that_would_all_be_kept_are_refused_before_they_are_read() {
    let host = Host::new().started();
    host.drop_in("row_count", &built_plugin("row_count"));
    for place in [r#""rows":[{"a":*}]"#, r#""parameters":{"a":*}"#] {
        let body = format!(
            r#"{{"type":"row_count",{}}}"#,
            place.replace('*', &millions_of_objects())
        );
        let (_, refusal) = host.api().send_text("POST /runs", Some(body));
        assert_mentions(refusal, &["more than 1000000 values"]);
    }
    assert!(host.peak_megabytes() < 300, "{} MB", host.peak_megabytes());
}
