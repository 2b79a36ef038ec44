use anyhow::{Result, bail};
use serde_json::Value;

use crate::arguments::Reports;
use crate::client::Client;
use crate::output::{report, table};

pub async fn run(client: &Client, command: Reports, as_json: bool) -> Result<()> {
    let all = list(client).await?;
    let Reports::Show {
        report: wanted,
        version,
    } = command
    else {
        let row = |item: &Value| {
            [
                "/report_id",
                "/name",
                "/current_version",
                "/access/scope",
                "/updated_at",
            ]
            .map(|field| text(item, field))
        };
        return report(as_json, &all, |all| {
            table(
                ["ID", "NAME", "VERSION", "ACCESS", "UPDATED"],
                all.iter().map(row),
            )
        });
    };
    // Few keyboards have the en dash that the CVE reports have in their names.
    let typed = |name: &str| name.trim().replace('–', "-").to_lowercase();
    let exact = Vec::from_iter(
        all.iter()
            .filter(|item| item["report_id"] == wanted || item["name"] == wanted),
    );
    let alike = Vec::from_iter(
        all.iter()
            .filter(|item| typed(&text(item, "/name")) == typed(&wanted)),
    );
    let id = match (if exact.is_empty() { alike } else { exact })[..] {
        [item] => text(item, "/report_id"),
        [] => bail!(
            "there is no report {wanted:?}; `airlock reports list` shows those that you can see"
        ),
        _ => {
            bail!("several reports are called {wanted:?}; give the ID from `airlock reports list`")
        }
    };
    let shown: Value = match version {
        Some(version) => {
            client
                .get(&["reports", &id, "versions", &version.to_string()], &[])
                .await?
        }
        None => client.get(&["reports", &id], &[]).await?,
    };
    report(as_json, &shown, as_markdown)
}

async fn list(client: &Client) -> Result<Vec<Value>> {
    let mut all = Vec::new();
    for page in 1.. {
        let listed: Value = client.get(&["reports"], &[("page", page)]).await?;
        all.extend_from_slice(items(&listed["reports"]));
        if items(&listed["reports"]).is_empty() || listed["total"] == all.len() {
            break;
        }
    }
    Ok(all)
}

fn as_markdown(version: &Value) -> String {
    let mut parts = vec![format!(
        "# {} (version {})",
        text(version, "/name"),
        version["version"]
    )];
    for row in items(&version["config"]["rows"]) {
        parts.push(format!("## {}", text(row, "/name")));
        parts.extend(
            items(&row["panels"])
                .iter()
                .map(|panel| match panel["markdown"].as_str() {
                    Some(markdown) => markdown.trim_end().to_owned(),
                    None => format!("[a {} panel; --json shows it]", text(panel, "/type")),
                }),
        );
    }
    parts.join("\n\n")
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value, pointer: &str) -> String {
    match value.pointer(pointer) {
        Some(Value::String(text)) => text.clone(),
        other => other.map(Value::to_string).unwrap_or_default(),
    }
}
