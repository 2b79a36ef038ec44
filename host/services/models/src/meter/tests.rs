use futures::FutureExt;
use serde_json::{Value, json};

use super::*;
use crate::Prices;

/// Begins a request that is estimated at 100 tokens. Each costs a dollar, and cached ones nothing.
async fn begin(meter: &Arc<Meter>) -> Option<Reading> {
    let price = Prices::new("m=1e6/1e6/0").unwrap().of("m").unwrap();
    meter.begin(price, 400).await
}

/// Meters a stream that arrives in chunks of seven bytes.
async fn cost_of(stream: &str) -> f64 {
    let meter = Meter::new(1e9);
    let mut reading = begin(&meter).await.unwrap();
    for chunk in stream.as_bytes().chunks(7) {
        reading.see_events(chunk);
    }
    drop(reading);
    meter.total_usd().await
}

fn event(json: Value) -> String {
    format!("data: {json}\n\n")
}

fn message_start() -> String {
    let usage = json!({ "input_tokens": 10, "cache_read_input_tokens": 90, "output_tokens": 1 });
    event(json!({ "type": "message_start", "message": { "usage": usage } }))
}

fn completion_usage() -> Value {
    json!({
        "prompt_tokens": 100,
        "prompt_tokens_details": { "cached_tokens": 90 },
        "completion_tokens": 5,
    })
}

#[tokio::test]
async fn anthropics_two_reports_are_merged() {
    let end = "data: {\"usage\":{\"output_tokens\":5}}\r\n\r\n";
    assert_eq!(cost_of(&(message_start() + end)).await, 15.0);
}

#[tokio::test]
async fn openais_completion_is_read() {
    let stream = event(json!({ "usage": completion_usage() })) + "data: [DONE]\n\n";
    assert_eq!(cost_of(&stream).await, 15.0);
}

#[tokio::test]
async fn openais_response_is_read() {
    let usage = json!({ "input_tokens": 10, "output_tokens": 5 });
    let stream = event(json!({ "response": { "usage": usage } }));
    assert_eq!(cost_of(&stream).await, 15.0);
}

#[tokio::test]
async fn a_count_in_both_forms_is_charged_once() {
    let mut usage = completion_usage();
    usage["cache_read_input_tokens"] = 90.into();
    let stream = event(json!({ "usage": usage })) + "data: [DONE]\n\n";
    assert_eq!(cost_of(&stream).await, 15.0);
}

#[tokio::test]
async fn a_write_to_the_cache_has_its_surcharge() {
    let usage = json!({
        "cache_creation_input_tokens": 12,
        "cache_creation": { "ephemeral_1h_input_tokens": 8 },
    });
    assert_eq!(cost_of(&event(json!({ "usage": usage }))).await, 21.0);
}

#[tokio::test]
async fn the_rest_of_a_reply_that_was_cut_short_is_estimated() {
    let stream = format!("{}data:{}\n", message_start(), "x".repeat(79));
    assert_eq!(cost_of(&stream).await, 31.0);
}

#[tokio::test]
async fn a_request_with_no_reply_costs_its_estimate() {
    assert_eq!(cost_of("").await, 100.0);
}

#[tokio::test]
async fn a_waived_request_costs_nothing() {
    let meter = Meter::new(1e9);
    begin(&meter).await.unwrap().waive();
    assert_eq!(meter.total_usd().await, 0.0);
}

#[tokio::test]
async fn an_open_request_counts_against_the_budget() {
    let meter = Meter::new(100.0);
    let _open = begin(&meter).await.unwrap();
    assert!(begin(&meter).await.is_none());
}

#[tokio::test]
async fn the_meter_is_exhausted_only_once_it_refuses() {
    let meter = Meter::new(1.0);
    begin(&meter).await.unwrap();
    assert!(!meter.exhausted.is_cancelled());
    begin(&meter).await;
    assert!(meter.exhausted.is_cancelled());
}

#[tokio::test]
async fn a_request_waits_while_too_many_are_open() {
    let meter = Meter::new(1e9);
    let mut open = Vec::new();
    for _ in 0..MAX_OPEN_REQUESTS {
        open.push(begin(&meter).await.unwrap());
    }
    assert!(begin(&meter).now_or_never().is_none());
    open.pop();
    assert!(begin(&meter).await.is_some());
}
