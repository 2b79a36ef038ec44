//! The arguments and replies are spelled out as JSON, since history holds them in this shape.

use airlock_engine::testing::Harness;
use tempfile::TempDir;

use super::*;

struct Run {
    harness: Harness<State>,
    _folder: TempDir,
}

impl Run {
    /// Makes a run whose plugin has these keys, each with the value `1`.
    async fn with(keys: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&folder.path().join("airlock.db"))
            .await
            .unwrap();
        let mut run = Self {
            harness: Harness::new(State { store }),
            _folder: folder,
        };
        for key in keys {
            run.call("write", json!({ "key": key, "value": "1" })).await;
        }
        run
    }

    async fn call(&mut self, action: &str, arguments: Value) -> Value {
        self.harness.call(action, arguments).await.unwrap().value
    }

    async fn swap(&mut self, expected: Option<&str>, value: Option<&str>) -> Value {
        let swap = json!({ "key": "a", "expected": expected, "value": value });
        self.call("compare_and_set", swap).await
    }

    async fn read(&mut self) -> Value {
        self.call("read", json!("a")).await
    }

    async fn list(&mut self, prefix: &str, after: Option<&str>) -> Value {
        self.call("list", json!({ "prefix": prefix, "after": after }))
            .await
    }
}

fn page(keys: &[&str], more: bool) -> Value {
    let items: Vec<_> = keys
        .iter()
        .map(|key| json!({ "key": key, "value": "1" }))
        .collect();
    json!({ "items": items, "more": more })
}

#[tokio::test]
async fn a_read_gives_what_was_written() {
    assert_eq!(Run::with(&["a"]).await.read().await, "1");
}

#[tokio::test]
async fn a_plugin_does_not_see_the_keys_of_another() {
    let mut run = Run::with(&["a"]).await;
    run.harness.entry.plugin = Some("other".into());
    assert_eq!(run.read().await, Value::Null);
    assert_eq!(run.list("", None).await, page(&[], false));
}

#[tokio::test]
async fn only_the_first_of_two_claims_on_an_absent_key_is_applied() {
    let mut run = Run::with(&[]).await;
    assert_eq!(run.swap(None, Some("1")).await, "Applied");
    assert_eq!(run.swap(None, Some("2")).await, json!({ "Found": "1" }));
    assert_eq!(run.read().await, "1");
}

#[tokio::test]
async fn values_are_compared_as_json_and_not_as_text() {
    let mut run = Run::with(&[]).await;
    run.swap(None, Some(r#"{"x":1,"y":2}"#)).await;
    assert_eq!(
        run.swap(Some(r#"{ "y": 2, "x": 1 }"#), None).await,
        "Applied"
    );
    assert_eq!(run.read().await, Value::Null);
}

#[tokio::test]
async fn a_stored_null_is_not_an_absent_key() {
    let mut run = Run::with(&[]).await;
    run.swap(None, Some("null")).await;
    assert_eq!(run.swap(None, Some("1")).await, json!({ "Found": "null" }));
}

#[tokio::test]
async fn a_swap_that_is_repeated_after_a_crash_is_not_applied_twice() {
    let mut run = Run::with(&[]).await;
    run.swap(None, Some("1")).await;
    run.swap(Some("1"), None).await;
    run.harness.entry.call_number = 0;
    assert_eq!(run.swap(None, Some("1")).await, "Applied");
    assert_eq!(run.read().await, Value::Null);
}

#[tokio::test]
async fn a_prefix_is_text_and_no_pattern() {
    let mut run = Run::with(&["a%2", "ab", "a%1", "A%3", "b"]).await;
    assert_eq!(run.list("a%", None).await, page(&["a%1", "a%2"], false));
}

#[tokio::test]
async fn a_page_ends_at_the_limit_on_a_result_and_the_next_goes_on_from_there() {
    let mut run = Run::with(&["c", "b", "a"]).await;
    run.harness.result_bytes = 4;
    assert_eq!(run.list("", None).await, page(&["a", "b"], true));
    assert_eq!(run.list("", Some("b")).await, page(&["c"], false));
}

#[tokio::test]
async fn bad_arguments_are_refused_with_the_limit() {
    let mut run = Run::with(&[]).await;
    let large = "1".repeat(20_000);
    let cases = [
        ("read", json!(""), "1 to 512 bytes"),
        ("list", json!({ "prefix": "\0", "after": null }), "one line"),
        ("write", json!({ "key": "a", "value": "{" }), "not JSON"),
        ("write", json!({ "key": "a", "value": large }), "16384"),
        (
            "compare_and_set",
            json!({ "key": "a", "expected": "{", "value": null }),
            "the expected value is not JSON",
        ),
    ];
    for (action, arguments, expected) in cases {
        let error = run.harness.call(action, arguments).await.unwrap_err();
        assert!(
            matches!(&error, CallError::Invalid(reason) if reason.contains(expected)),
            "{error}"
        );
    }
}

#[tokio::test]
async fn a_store_that_is_down_has_the_call_tried_again() {
    let mut run = Run::with(&[]).await;
    run.harness.capability.store.close().await;
    let setback = run.harness.attempt("read", "a").await.unwrap_err();
    assert_eq!(setback.next_attempt, airlock_types::NextAttempt::Soon);
}
