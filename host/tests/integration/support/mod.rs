mod host;
mod inside;

use serde_json::{Value, json};

pub use airlock_testkit::{Scripted, Server, built_plugin, eventually};
pub use host::Host;

pub fn probe(action: &str, label: &str) -> Value {
    json!({ "probe": { "action": action, "label": label } })
}

/// A call whose effect lasts until `Host::open(label)`.
pub fn held(action: &str, label: &str) -> Value {
    json!({ "probe": { "action": action, "label": label, "until": label } })
}

#[track_caller]
pub fn assert_mentions(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in: {text}");
    }
}

#[track_caller]
pub fn assert_denied(result: &Value, reason: &str) {
    assert_mentions(result, &["Denied", reason]);
}
