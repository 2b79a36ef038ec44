use std::path::Path;
use std::process::ExitCode;

use airlock_api::{PluginDetail, RunRequest};
use airlock_definition::{MAX_DEFINITION_BYTES, MAX_ROWS_BYTES, parse_definition, parse_rows};
use airlock_runs::Run;
use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Map, Value};

use super::follow::{conclude, follow};
use crate::client::Client;
use crate::environment::parse_flag;
use crate::{arguments, files, output};

pub async fn run(client: &Client, arguments: arguments::Run, as_json: bool) -> Result<ExitCode> {
    let arguments::Run {
        plugin,
        file,
        workflow,
        rows,
        parameters,
        no_wait,
    } = arguments;
    let mut request = RunRequest {
        definition: file
            .map(|file| read(&file, MAX_DEFINITION_BYTES, parse_definition))
            .transpose()?,
        rows: rows
            .map(|file| read(&file, MAX_ROWS_BYTES, parse_rows))
            .transpose()?,
        plugin,
        workflow,
        ..RunRequest::default()
    };
    if let Some(name) = request.plugin.as_deref().filter(|_| !parameters.is_empty()) {
        let PluginDetail { serving, waiting } = client.get(&["plugins", name], &[]).await?;
        let schema = serving
            .or(waiting)
            .map(|review| review.manifest.parameters_schema)
            .unwrap_or_default();
        request.parameters = typed_parameters(&parameters, &schema)?;
    }

    started(
        client,
        client.post(&["runs"], &request).await?,
        no_wait,
        as_json,
    )
    .await
}

pub async fn started(client: &Client, run: Run, no_wait: bool, as_json: bool) -> Result<ExitCode> {
    if no_wait {
        output::report(as_json, &run, |run| run.workflow_id.to_string())?;
        return Ok(ExitCode::SUCCESS);
    }
    output::note(&format!("{} started", run.workflow_id));
    tokio::select! {
        ended = follow(client, &run.workflow_id) => conclude(&ended?, as_json),
        _ = tokio::signal::ctrl_c() => Err(anyhow!("the run goes on; `airlock runs cancel {}` stops it", run.workflow_id)),
    }
}

fn read<T>(file: &Path, max_bytes: u64, parse: fn(&str) -> Result<T, String>) -> Result<T> {
    parse(&files::read_text(file, max_bytes)?)
        .map_err(|reason| anyhow!("{}: {reason}", file.display()))
}

/// Whatever does not parse stays text, for the server to refuse by the field's name.
fn typed_parameters(pairs: &[String], schema: &Value) -> Result<Map<String, Value>> {
    let mut parameters = Map::new();
    for pair in pairs {
        let (name, text) = pair
            .split_once('=')
            .with_context(|| format!("--param {pair} must look like NAME=VALUE"))?;
        let takes = |kind| takes(&schema["properties"][name], kind, schema);
        let flag = parse_flag(text)
            .filter(|_| takes("boolean"))
            .map(Value::Bool);
        let parsed = flag
            .or_else(|| serde_json::from_str(text).ok())
            .filter(|_| !takes("string"));
        let value = parsed.unwrap_or_else(|| text.into());
        ensure!(
            parameters.insert(name.to_owned(), value).is_none(),
            "--param {name} is given twice; write a list as JSON"
        );
    }
    Ok(parameters)
}

/// The host refuses recursive schemas at load, so following references ends.
fn takes(schema: &Value, kind: &str, root: &Value) -> bool {
    let referenced = schema["$ref"]
        .as_str()
        .and_then(|reference| root.pointer(reference.strip_prefix('#')?));
    let choices = ["anyOf", "oneOf"]
        .into_iter()
        .filter_map(|keyword| schema[keyword].as_array())
        .flatten();
    schema["type"] == kind
        || schema["type"]
            .as_array()
            .is_some_and(|kinds| kinds.iter().any(|listed| listed == kind))
        || choices
            .chain(referenced)
            .any(|inner| takes(inner, kind, root))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn values_take_the_type_that_the_schema_names() {
        let schema = json!({
            "properties": {
                "version": { "type": ["string", "null"] },
                "tier": { "anyOf": [{ "$ref": "#/$defs/Tier" }, { "type": "null" }] },
                "dry": { "type": "boolean" },
                "count": { "type": "integer" },
                "wrong": { "type": "integer" },
            },
            "$defs": { "Tier": { "type": "string" } },
        });
        let pairs = [
            "version=1.10",
            "tier=1",
            "dry=Yes",
            "count=3",
            "wrong=a=b",
            "tags=[1]",
        ]
        .map(String::from);
        let expected = json!({ "version": "1.10", "tier": "1", "dry": true, "count": 3, "wrong": "a=b", "tags": [1] });
        assert_eq!(
            Value::from(typed_parameters(&pairs, &schema).unwrap()),
            expected
        );
    }
}
