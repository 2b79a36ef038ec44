//! `findings`: the ledger.

mod render;

use std::process::ExitCode;

use airlock_api::AcceptRequest;
use airlock_intake::MAX_DOCUMENT_BYTES;
use airlock_ledger::{Decided, Detail, Filter, ImportOptions, Imported, Page};
use anyhow::{Context, Result};

use super::scan::exit_code;
use crate::arguments::Findings;
use crate::client::Client;
use crate::files;
use crate::output::{self, Format, note};

pub async fn run(client: &Client, command: Findings, format: Format) -> Result<ExitCode> {
    match command {
        Findings::Import { file, repo, source } => {
            let content = files::read_bytes(&file, MAX_DOCUMENT_BYTES as u64)?;
            let options = ImportOptions { repo, source };
            let importing = client.upload(&["findings", "import"], &options, content);
            let imported: Imported = importing
                .await
                .with_context(|| file.display().to_string())?;
            format.print(&imported, render::imported)?;
            imported.notes.iter().for_each(|line| note(line));
            return Ok(exit_code(!imported.is_partial));
        }
        Findings::List {
            filter,
            limit,
            offset,
        } => {
            let paging = [("limit", limit), ("offset", offset)];
            let page: Page = client
                .get_with(&["findings"], &query_of(&filter.into(), &paging))
                .await?;
            format.print(&page, render::page)?;
            let shown = u64::from(offset) + page.findings.len() as u64;
            if shown < page.total {
                note(&format!(
                    "there are {} in all; `--offset {shown}` shows the next",
                    page.total
                ));
            }
        }
        Findings::Show { id } => {
            let detail: Detail = client.get(&["findings", &id.to_string()]).await?;
            format.print(&detail, render::detail)?;
        }
        Findings::Accept {
            chosen,
            reason,
            until,
            justification,
        } => {
            let request = AcceptRequest {
                chosen: chosen.read()?,
                reason,
                until,
                justification,
            };
            let decided: Decided = client.post(&["findings", "accept"], &request).await?;
            format.print(&decided, |decided| render::decided(decided, "accepted"))?;
        }
        Findings::Retry { chosen } => {
            let decided: Decided = client.post(&["findings", "retry"], &chosen.read()?).await?;
            format.print(&decided, |decided| {
                render::decided(decided, "to be tried again")
            })?;
        }
        Findings::Export { filter, format } => {
            let mut filter: Filter = filter.into();
            if filter.state.is_empty() {
                filter.state = "all".into();
            }
            let query = query_of(&filter, &[("format", format)]);
            output::write(&client.download(&["findings", "export"], &query).await?)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn query_of(
    filter: &Filter,
    more: &[(&'static str, impl ToString)],
) -> Vec<(&'static str, String)> {
    let mut query = Vec::from(filter.texts().map(|(name, text)| (name, text.to_owned())));
    query.push(("overdue", filter.overdue.to_string()));
    query.extend(more.iter().map(|(name, value)| (*name, value.to_string())));
    query
}
