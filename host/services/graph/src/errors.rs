//! Turns a failure of Bolt into an error that names its cause and the setting to check.

use airlock_types::CallError;
use airlock_types::names::shorten;

use crate::GraphSettings;
use crate::bolt::BoltError;

pub fn explain(error: BoltError, settings: &GraphSettings) -> CallError {
    let uri = &settings.uri;
    match error {
        BoltError::Io(error) => CallError::Unavailable(format!(
            "cannot reach the graph at {uri} ({error}); start it, or check NEO4J_URI"
        )),
        BoltError::Protocol(reason) => CallError::Failed(format!("the graph at {uri} {reason}")),
        BoltError::NotARead => CallError::Denied(
            "Neo4j's plan for the query is not read-only; it counts a DBMS procedure as a write"
                .into(),
        ),
        BoltError::Parameter(reason) => CallError::Invalid(reason),
        BoltError::TimedOut => timed_out(settings),
        BoltError::Server { code, message } => explain_server_error(&code, &message, settings),
    }
}

/// Explains a failure whose code has the form `Neo.ClientError.Statement.SyntaxError`.
fn explain_server_error(code: &str, message: &str, settings: &GraphSettings) -> CallError {
    let uri = &settings.uri;
    if code.contains("TransactionTimedOut") {
        return timed_out(settings);
    }
    // Of a login, the server's own words are left out, as they may repeat what was sent.
    if code.contains(".TransientError.Security.") {
        return CallError::Unavailable(format!(
            "the graph at {uri} could not check the login ({code})"
        ));
    }
    if code.contains(".Security.") {
        return CallError::Failed(format!(
            "the graph at {uri} refused access ({code}); check NEO4J_USER and NEO4J_PASSWORD"
        ));
    }
    let reason = format!("the graph answered {code}: {}", shorten(message, 1000));
    let classification = code.split('.').nth(1);
    match classification {
        Some("TransientError") => CallError::Unavailable(reason),
        Some("ClientError") => CallError::Invalid(reason),
        _ => CallError::Failed(reason),
    }
}

fn timed_out(settings: &GraphSettings) -> CallError {
    CallError::TimedOut(format!(
        "the graph at {} took more than {} s (NEO4J_QUERY_TIMEOUT)",
        settings.uri,
        settings.timeout.as_secs()
    ))
}
