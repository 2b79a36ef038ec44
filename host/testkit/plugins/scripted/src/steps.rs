//! Each step is an object with one key. A step that starts a call is awaited at once, unless it is
//! inside `start`, which keeps the call under its number for `finish`, `cancel` and `race`.

use serde_json::{Value, json};

use crate::airlock::probe::probe;
use crate::airlock::query::query;
use crate::airlock::workflow::workflow::{self, Launch, Level};
use crate::{Error, Input, Outcome, list, manifest, mischief, text, texts};

/// A call that has been started.
#[derive(Clone)]
struct Call {
    /// The name of the step that started it, which says how to finish it.
    step: String,
    id: u32,
}

struct Script {
    input: Input,
    started: Vec<Call>,
    permits: Vec<u32>,
    outcome: Outcome,
}

pub fn run(input: Input) -> Result<Outcome, Error> {
    let steps = parse(&input.parameters)["steps"].take();
    let outcome = Outcome {
        output: String::new(),
        problems: Vec::new(),
    };
    let mut script = Script {
        input,
        started: Vec::new(),
        permits: Vec::new(),
        outcome,
    };
    let results: Value = list(&steps).iter().map(|step| script.take(step)).collect();
    if script.outcome.output.is_empty() {
        script.outcome.output = results.to_string();
    }
    Ok(script.outcome)
}

fn parse(json: &str) -> Value {
    serde_json::from_str(json).expect("the host sends JSON")
}

fn number(value: &Value) -> u32 {
    value.as_u64().unwrap_or_default() as u32
}

fn parts(step: &Value) -> (&str, &Value) {
    step.as_object()
        .and_then(|step| step.iter().next())
        .map(|(name, argument)| (name.as_str(), argument))
        .expect("a step has one key")
}

/// Gives a result as `show` writes it, or its error as text.
fn shown<T>(result: Result<T, Error>, show: impl FnOnce(T) -> Value) -> Value {
    match result {
        Ok(value) => show(value),
        Err(error) => show_error(&error),
    }
}

fn show_error(error: &Error) -> Value {
    format!("{error:?}").trim_start_matches("Error::").into()
}

fn launch(argument: &Value) -> Launch {
    Launch {
        parameters: json!({ "steps": argument["steps"] }).to_string(),
        rows: list(&argument["rows"])
            .iter()
            .map(Value::to_string)
            .collect(),
        state: argument["state"].to_string(),
        phase: argument["phase"].as_str().map(Into::into),
        repositories: argument.get("repositories").map(texts),
        handles: list(&argument["handles"]).iter().map(number).collect(),
    }
}

impl Script {
    /// Takes one step, and gives its result.
    fn take(&mut self, step: &Value) -> Value {
        let (name, argument) = parts(step);
        let started = |index: &Value| self.started[number(index) as usize].clone();
        match name {
            "start" => self.started.push(start(argument)),
            "finish" => return self.finish(started(argument)),
            "finish_all" => {
                return std::mem::take(&mut self.started)
                    .into_iter()
                    .map(|call| self.finish(call))
                    .collect();
            }
            "finish_as_timer" => {
                return self.finish(Call {
                    step: "sleep".into(),
                    id: number(argument),
                });
            }
            "cancel" => workflow::cancel(started(argument).id),
            "discard" => workflow::discard(started(argument).id),
            "race" => {
                let calls: Vec<u32> = list(argument)
                    .iter()
                    .map(|index| started(index).id)
                    .collect();
                return workflow::wait_any(&calls).into();
            }
            "release" => workflow::release(self.permits.pop().expect("a permit is held")),
            "enter" => return shown(workflow::enter_phase(&text(argument)), |()| "ok".into()),
            // It returns only if it is refused.
            "continue" => return show_error(&workflow::continue_as_new(&launch(argument))),
            "launch_large" => {
                return self.finish(start(
                    &json!({ "child": { "state": "x".repeat(number(argument) as usize) } }),
                ));
            }
            "clean_up" => workflow::begin_cleanup(),
            "log" => workflow::log(Level::Info, &text(argument)),
            "problem" => self.outcome.problems.push(text(argument)),
            "output" => self.outcome.output = argument.to_string(),
            "raw_output" => {
                self.outcome.output = text(&argument[0]).repeat(number(&argument[1]) as usize)
            }
            "repeat" => {
                let mut last = Value::Null;
                for _ in 0..number(&argument[0]) {
                    last = self.take(&argument[1]);
                }
                return last;
            }
            "version" => return manifest()["version"].take(),
            "rows" => return self.input.rows.iter().map(|row| parse(row)).collect(),
            "row_count" => return self.input.rows.len().into(),
            "settings" => return self.input.settings.iter().cloned().collect(),
            "state" => return self.input.state.as_deref().map(parse).into(),
            "sleep" | "probe" | "query" | "child" | "acquire" => return self.finish(start(step)),
            other => return mischief::commit(other, argument),
        }
        Value::Null
    }

    fn finish(&mut self, Call { step, id: call }: Call) -> Value {
        match step.as_str() {
            "sleep" => shown(workflow::finish_timer(call), |()| "ok".into()),
            "probe" => shown(probe::finish_act(call), |reply| match reply.text.len() {
                0 => reply
                    .handle
                    .map_or("ok".into(), |handle| json!({ "handle": handle })),
                length => length.into(),
            }),
            "query" => shown(query::finish_read(call), |found| {
                found.rows.iter().map(|row| parse(row)).collect()
            }),
            "child" => shown(workflow::finish_child(call), |outcome| {
                parse(&outcome.output)
            }),
            _ => shown(workflow::finish_acquire(call), |()| {
                self.permits.push(call);
                "ok".into()
            }),
        }
    }
}

fn start(step: &Value) -> Call {
    let (kind, argument) = parts(step);
    let optional = |key: &str| argument[key].as_str().map(String::from);
    let call = match kind {
        "sleep" => workflow::start_timer(number(argument).into()),
        "query" => query::start_read(&query::Request {
            cypher: text(argument),
            parameters: "{}".into(),
            max_rows: None,
        }),
        "child" => workflow::start_child(&launch(argument)),
        "acquire" => workflow::start_acquire("shared", number(argument)),
        _ => probe::start_act(&probe::Request {
            action: text(&argument["action"]),
            repository: optional("repo"),
            branch: optional("branch"),
            handle: argument.get("handle").map(number),
            inheritable: argument["inheritable"] == true,
            label: text(&argument["label"]),
            until: optional("until"),
            reply_bytes: number(&argument["reply_bytes"]),
        }),
    };
    Call {
        step: kind.to_owned(),
        id: call,
    }
}
