use airlock_sdk::http::{self, Request};
use airlock_sdk::{Input, NoParameters, Phase, Result, Row, Value, json, plugin};

plugin! {
    run: fetch,
    phases: [Phase::new("fetch")
        .grant(http::grant(http::GET, ["127.0.0.1:*", "localhost:*", "secret:desk", "secret:*"]))
        .grant(http::grant(http::POST, ["127.0.0.1:*"]))],
}

/// Each row is a request. Gives each response, or its error as text.
fn fetch(input: Input<NoParameters, Row>) -> Result<Vec<Value>> {
    let send = |row: Row| {
        let text = |key: &str| row.get(key).and_then(Value::as_str).map(String::from);
        let method = match text("method").as_deref() {
            Some("POST") => http::POST,
            Some("DELETE") => http::DELETE,
            _ => http::GET,
        };
        let request = Request::new(method, text("url").unwrap_or_default())
            .header(&text("header").unwrap_or("accept".into()), "x");
        Request {
            secret: text("secret"),
            idempotency_key: text("key"),
            ..request
        }
        .send()
    };
    Ok(input
        .rows
        .into_iter()
        .map(|row| {
            send(row).map_or_else(|error| json!(error.to_string()), |response| json!(response))
        })
        .collect())
}
