//! Writes findings for other tools.

use airlock_findings::{Finding, FindingId};
use airlock_intake::table::as_text;
use airlock_intake::vex;
use airlock_store::new_id;
use airlock_types::Refusal;
use airlock_types::json::plain;
use airlock_types::names::split_host;
use anyhow::Result;
use serde_json::{Value, json};

use crate::listing::MAX_PAGE;
use crate::{Filter, Ledger};

const COLUMNS: [&str; 27] = [
    "id",
    "repo",
    "team",
    "ecosystem",
    "package",
    "versions",
    "advisory_id",
    "aliases",
    "severity",
    "cvss",
    "epss",
    "is_exploited",
    "patched_version",
    "files",
    "summary",
    "sources",
    "state",
    "cause",
    "acceptance/by",
    "acceptance/until",
    "pull_request",
    "spend_usd",
    "opened_at",
    "due_at",
    "is_overdue",
    "fixed_at",
    "url",
];

airlock_types::spelled_enum! {
    /// A format to export to. Each can be imported again.
    #[derive(Default)]
    pub enum Format {
        /// A table, in which no cell is a formula.
        #[default]
        Csv = "csv",
        /// OpenVEX 0.2.0.
        OpenVex = "openvex",
    }
}

/// Writes rows as CSV in which no cell is a formula. A column is a field, or a path such as `a/b`.
pub fn to_csv(columns: &[&str], rows: impl IntoIterator<Item = Value>) -> Result<Vec<u8>> {
    let mut table = Table::new(columns)?;
    for row in rows {
        table.add(&row)?;
    }
    table.finish()
}

struct Table {
    pointers: Vec<String>,
    writer: csv::Writer<Vec<u8>>,
}

impl Table {
    fn new(columns: &[&str]) -> Result<Self> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        writer.write_record(columns.iter().map(|column| column.replace('/', "_")))?;
        Ok(Self {
            pointers: columns.iter().map(|column| format!("/{column}")).collect(),
            writer,
        })
    }

    fn add(&mut self, row: &Value) -> Result<()> {
        let cell_at = |pointer: &String| match row.pointer(pointer) {
            None | Some(Value::Null) => String::new(),
            Some(Value::Array(items)) => {
                as_text(items.iter().map(plain).collect::<Vec<_>>().join(", "))
            }
            Some(value) => as_text(plain(value)),
        };
        Ok(self
            .writer
            .write_record(self.pointers.iter().map(cell_at))?)
    }

    fn finish(self) -> Result<Vec<u8>> {
        Ok(self.writer.into_inner()?)
    }
}

impl Ledger {
    /// Writes all findings that a filter lets through. `author` is who asks.
    pub async fn export(
        &self,
        filter: &Filter,
        format: Format,
        author: &str,
    ) -> Result<Vec<u8>, Refusal> {
        let queue = self
            .store
            .findings_in_brief(&self.criteria(filter).await?)
            .await?;
        let ids: Vec<FindingId> = queue.into_iter().map(|queued| queued.id).collect();
        Ok(match format {
            Format::Csv => self.export_table(&ids).await?,
            Format::OpenVex if ids.is_empty() => {
                let reason = "no finding fits, and an OpenVEX document needs a statement";
                return Err(Refusal::NotFound(reason.into()));
            }
            Format::OpenVex => self.export_statements(&ids, author).await?,
        })
    }

    async fn export_table(&self, ids: &[FindingId]) -> Result<Vec<u8>> {
        let mut table = Table::new(&COLUMNS)?;
        for ids in ids.chunks(MAX_PAGE as usize) {
            for entry in self.entries(self.read(ids).await?) {
                table.add(&json!(entry))?;
            }
        }
        table.finish()
    }

    async fn export_statements(&self, ids: &[FindingId], author: &str) -> Result<Vec<u8>> {
        let mut writer = vex::Writer::default();
        for ids in ids.chunks(MAX_PAGE as usize) {
            for finding in self.read(ids).await? {
                writer.add(&finding, self.address_of(&finding));
            }
        }
        Ok(writer.finish(format!("urn:airlock:openvex:{}", new_id()), author)?)
    }

    fn address_of(&self, finding: &Finding) -> String {
        let (host, path) = split_host(&finding.repo);
        format!(
            "https://{}/{path}",
            host.unwrap_or(&self.reach.default_forge.host)
        )
    }
}
