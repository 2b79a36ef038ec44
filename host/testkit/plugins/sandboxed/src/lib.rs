//! Each step is `[function, argument]`, and goes straight to the WIT, as a hostile author's would.

#![cfg(target_arch = "wasm32")]

use airlock_sdk::bindings::airlock::github::github as forge;
use airlock_sdk::bindings::airlock::sandbox::sandbox as raw;
use airlock_sdk::{Input, Phase, Result, Row, Value, github, json, plugin, sandbox, workflow};
use serde::{Deserialize, Serialize};
use serde_json::from_value;

plugin! {
    run: run,
    phases: [
        Phase::new("work")
            .grant(sandbox::CREATE)
            .grant(sandbox::INSTALL)
            .grant(sandbox::CHECKOUT)
            .grant(sandbox::COMMAND)
            .grant(sandbox::READ_FILE)
            .grant(sandbox::WRITE_FILE)
            .grant(sandbox::PATCH)
            .then("agent")
            .then("push"),
        Phase::new("agent").grant(sandbox::AGENT).then("work"),
        Phase::new("push")
            .grant(github::publish_grant("bot/*"))
            .grant(github::publish_grant("main"))
            .grant(github::open_pull_grant("bot/*"))
            .grant(github::comment_grant("bot/*"))
            .then("work"),
    ],
}

#[derive(Deserialize, schemars::JsonSchema)]
struct Parameters {
    steps: Vec<(String, Value)>,
}

fn run(input: Input<Parameters, Row>) -> Result<Vec<Value>> {
    input
        .parameters
        .steps
        .into_iter()
        .map(|(function, argument)| take(&function, argument))
        .collect()
}

/// Gives a result as JSON, or its error as text.
fn shown(result: Result<impl Serialize, impl Into<airlock_sdk::Error>>) -> Value {
    match result {
        Ok(value) => json!(value),
        Err(error) => error.into().to_string().into(),
    }
}

fn take(function: &str, argument: Value) -> Result<Value> {
    Ok(match function {
        "enter" => shown(workflow::enter(&from_value::<String>(argument)?)),
        "sleep" => shown(workflow::sleep(std::time::Duration::from_millis(
            from_value(argument)?,
        ))),
        "create" => shown(raw::finish_create(raw::start_create(from_value(argument)?))),
        "destroy" => {
            raw::destroy(from_value(argument)?);
            Value::Null
        }
        "install" => shown(raw::finish_install(raw::start_install(from_value(
            argument,
        )?))),
        "checkout" => shown(raw::finish_checkout(raw::start_checkout(&from_value(
            argument,
        )?))),
        "command" => shown(raw::finish_command(raw::start_command(&from_value(
            argument,
        )?))),
        "read" => shown(raw::finish_read_file(raw::start_read_file(&from_value(
            argument,
        )?))),
        "write" => {
            let (file, content): (raw::File, Vec<u8>) = from_value(argument)?;
            shown(raw::finish_write_file(raw::start_write_file(
                &file, &content,
            )))
        }
        "agent" => shown(raw::finish_agent(raw::start_agent(&from_value(argument)?))),
        "patch" => shown(raw::finish_patch(raw::start_patch(from_value(argument)?))),
        "publish" => shown(forge::finish_publish(forge::start_publish(&from_value(
            argument,
        )?))),
        "open_pull" => shown(forge::finish_open_pull(forge::start_open_pull(
            &from_value(argument)?,
        ))),
        _ => shown(forge::finish_comment(forge::start_comment(&from_value(
            argument,
        )?))),
    })
}
