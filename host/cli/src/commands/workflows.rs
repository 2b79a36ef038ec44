//! The controls of stored workflows.

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::people;
use crate::arguments::{Schedules, Workflow};
use crate::client::Client;
use crate::output::{note, report, table};

pub async fn workflow(client: &Client, command: Workflow, as_json: bool) -> Result<()> {
    let all: Vec<Value> = serde_json::from_value(
        client.get::<Value>(&["workflows"], &[]).await?["workflows"].take(),
    )?;
    let (name, verb, mut body) = match command {
        Workflow::List => return show(&all, as_json),
        Workflow::Pause { name } => (name, "pause", json!({})),
        Workflow::Resume { name } => (name, "resume", json!({})),
        Workflow::Accept { name } => (name, "accept", json!({})),
        Workflow::Offer { name, user: None } => (name, "offer", json!({})),
        Workflow::Offer {
            name,
            user: Some(user),
        } => (
            name,
            "offer",
            json!({ "user_id": people::find(&people::all(client).await?, &user)?.user_id }),
        ),
    };
    let found = Vec::from_iter(
        all.iter()
            .filter(|item| item["workflow_id"] == name || item["name"] == name),
    );
    let [item] = found[..] else {
        bail!(
            "{} workflows have the ID or name {name:?}; `airlock workflow list` shows them",
            found.len()
        )
    };
    body["version"] = item["current_version"].clone();
    let changed = client
        .post(
            &[
                "workflows",
                item["workflow_id"].as_str().unwrap_or_default(),
                verb,
            ],
            &body,
        )
        .await?;
    if let Some(user) = body["user_id"].as_str() {
        note(&format!(
            "it is offered to {user}, who takes it with `airlock workflow accept`"
        ));
    }
    show(&[changed], as_json)
}

fn show(items: &[Value], as_json: bool) -> Result<()> {
    let row = |item: &Value| {
        let text = |key: &str| item[key].as_str().unwrap_or_default().to_owned();
        let state = if item["enabled"] == false {
            "paused"
        } else {
            item["paused_reason"].as_str().unwrap_or("enabled")
        };
        [
            text("workflow_id"),
            text("name"),
            text("created_by"),
            text("last_run_status"),
            state.to_owned(),
        ]
    };
    report(as_json, &items, |items| {
        table(
            ["ID", "NAME", "OWNER", "LAST RUN", "STATE"],
            items.iter().map(row),
        )
    })
}

pub async fn schedules(client: &Client, command: Schedules, as_json: bool) -> Result<()> {
    let (verb, outcome) = match command {
        Schedules::Pause => (
            "pause",
            "no schedule, watch or trigger starts a run; open runs go on",
        ),
        Schedules::Resume => ("resume", "schedules, watches and triggers start runs again"),
    };
    report(
        as_json,
        &client.post::<Value>(&["schedules", verb], &()).await?,
        |_| outcome.into(),
    )
}
