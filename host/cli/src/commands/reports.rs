//! `reports`: lists reports, and shows one as Markdown.

use airlock_api::{ReportAccess, ReportHeader, ReportItem, ReportPage, ReportVersion};
use anyhow::{Result, bail};
use chrono::SecondsFormat;
use serde_json::Value;

use crate::arguments::Reports;
use crate::client::Client;
use crate::output::{Format, table};

pub async fn run(client: &Client, command: Reports, format: Format) -> Result<()> {
    let reports = list(client).await?;
    match command {
        Reports::List => format.print(&reports, |reports| {
            let header = ["ID", "NAME", "VERSION", "ACCESS", "UPDATED"];
            table(header, reports.iter().map(row))
        }),
        Reports::Show { report, version } => {
            let id = &find(&reports, &report)?.report_id;
            let shown: ReportVersion = match version {
                Some(number) => {
                    client
                        .get(&["reports", id, "versions", &number.to_string()])
                        .await?
                }
                None => client.get(&["reports", id]).await?,
            };
            format.print(&shown, as_markdown)
        }
    }
}

/// Lists the reports of all pages.
async fn list(client: &Client) -> Result<Vec<ReportItem>> {
    let mut reports = Vec::new();
    for number in 1_usize.. {
        let page: ReportPage = client.get_with(&["reports"], &[("page", number)]).await?;
        let is_empty = page.reports.is_empty();
        reports.extend(page.reports);
        if is_empty || reports.len() == page.total {
            break;
        }
    }
    Ok(reports)
}

/// Finds the one report with this ID or name, or failing that with a name that is typed alike.
fn find<'a>(reports: &'a [ReportItem], wanted: &str) -> Result<&'a ReportHeader> {
    let headers = || reports.iter().map(|report| &report.header);
    let mut found: Vec<_> = headers()
        .filter(|header| header.report_id == wanted || header.name == wanted)
        .collect();
    if found.is_empty() {
        found = headers()
            .filter(|header| as_typed(&header.name) == as_typed(wanted))
            .collect();
    }
    match found[..] {
        [header] => Ok(header),
        [] => bail!(
            "there is no report {wanted:?}; `airlock reports list` shows those that you can see"
        ),
        _ => {
            bail!("several reports are called {wanted:?}; give the ID from `airlock reports list`")
        }
    }
}

/// Simplifies a name. Few keyboards have the en dash that the CVE reports have in theirs.
fn as_typed(name: &str) -> String {
    name.trim().replace('–', "-").to_lowercase()
}

fn row(report: &ReportItem) -> [String; 5] {
    let ReportItem {
        header, authorship, ..
    } = report;
    let access = match header.access {
        ReportAccess::Private => "private",
        ReportAccess::Public => "public",
    };
    [
        header.report_id.clone(),
        header.name.clone(),
        authorship.current_version.to_string(),
        access.to_owned(),
        authorship
            .updated_at
            .to_rfc3339_opts(SecondsFormat::AutoSi, true),
    ]
}

fn as_markdown(report: &ReportVersion) -> String {
    let title = format!(
        "# {} (version {})",
        report.header.name, report.stamp.version
    );
    let mut parts = vec![title];
    for row in items(&report.config["rows"]) {
        parts.push(format!("## {}", field(row, "name")));
        parts.extend(items(&row["panels"]).iter().map(panel_as_markdown));
    }
    parts.join("\n\n")
}

fn panel_as_markdown(panel: &Value) -> String {
    match panel["markdown"].as_str() {
        Some(markdown) => markdown.trim_end().to_owned(),
        None => format!("[a {} panel; --json shows it]", field(panel, "type")),
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Gives a field as text, whatever its type. A report's configuration is stored unchecked.
fn field(object: &Value, name: &str) -> String {
    match object.get(name) {
        Some(Value::String(text)) => text.clone(),
        Some(other) => other.to_string(),
        None => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn report(id: &str, name: &str) -> ReportItem {
        let sent = json!({
            "report_id": id, "name": name, "access": { "scope": "public" },
            "space_id": null, "subspace_id": null, "pinned": false, "current_version": 3,
            "created_at": "2026-01-02T03:04:05Z", "created_by": "ann",
            "updated_at": "2026-01-02T03:04:05.120Z", "updated_by": "ann",
        });
        serde_json::from_value(sent).unwrap()
    }

    #[test]
    fn a_row_spells_its_fields_as_the_server_did() {
        assert_eq!(
            row(&report("1", "r")),
            ["1", "r", "3", "public", "2026-01-02T03:04:05.120Z"]
        );
    }

    #[test]
    fn a_hyphen_finds_an_en_dash() {
        let reports = [report("1", "CVEs – shop")];
        assert_eq!(find(&reports, "cves - shop").unwrap().report_id, "1");
    }

    #[test]
    fn an_exact_name_wins_over_one_that_is_typed_alike() {
        let reports = [report("1", "Shop"), report("2", "shop")];
        assert_eq!(find(&reports, "shop").unwrap().report_id, "2");
    }
}
