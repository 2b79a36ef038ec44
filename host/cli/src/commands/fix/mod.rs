//! `fix`: finds what is vulnerable, and has the remediation plugin fix it, with no server to start.

mod report;
mod target;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use airlock_gateway::PUBLIC_REGISTRIES;
use airlock_proof::Finding;
use airlock_proof::receipt::{Envelope, Facts};
use airlock_protocol::BlobReference;
use airlock_runs::Run;
use airlock_types::RunStatus;
use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::data::home_folder;
use super::host::{Errand, TransientHost};
use super::scan::{Placed, Scan, exit_code};
use crate::environment::{Environment, shares_working_folder};
use crate::output::{Format, note};
use crate::settings::Settings;
use crate::{arguments, files, temporal_server};
use report::Report;
use target::Target;

const PLUGIN: &str = "cve_dependency_remediation";

/// A receipt, as it is signed and as it reads.
struct Issued {
    envelope: String,
    facts: Facts,
}

/// Exits with 0 if nothing is left, and with 2 if a finding is or something could not be checked.
pub async fn run(
    arguments: arguments::Fix,
    environment: &Environment,
    format: Format,
) -> Result<ExitCode> {
    let environment = &for_one_run(environment.clone());
    let data = home_folder(&arguments.home, environment)?;
    let mut settings = Settings::read(environment)?;
    let target = Target::open(&arguments.target, &mut settings).await?;
    let parameters = target.parameters(&arguments)?;
    let host = TransientHost::new(&mut settings, &data).await?;
    let scanner = &host.parts.scanner;

    let mut scan = Scan::default();
    scan.add(None, &target.inventory(scanner).await?, &scanner.advisories)
        .await;
    scan.announce(environment);
    let is_complete = scan.is_complete();
    let row_of = |finding: &Placed<Finding>| row_of(&finding.item, &target.name());
    let mut rows: Vec<Value> = scan.findings.iter().map(row_of).collect();
    let mut report = Report::new(scan);
    if rows.is_empty() {
        format.print(&report, Report::render)?;
        return Ok(exit_code(is_complete));
    }
    rows.dedup();

    let may_use_own_tools = !shares_working_folder(Path::new(&arguments.target));
    let temporal = temporal_server::find_program(environment, may_use_own_tools)?;
    let errand = Errand {
        plugin: PLUGIN,
        parameters: &parameters,
        rows,
    };
    note("making and proving the fixes; each package is named when it is done");
    let run = host.run(settings, &temporal, errand).await?;
    if !matches!(
        run.status,
        RunStatus::Completed | RunStatus::CompletedWithErrors
    ) {
        bail!("the run {}: {}", run.status, run.error.unwrap_or_default());
    }
    if !arguments.dry_run {
        deliver(&host, &run, &target, &data, &mut report).await?;
    }
    report.add_run(run, arguments.dry_run);
    format.print(&report, Report::render)?;
    Ok(exit_code(is_complete && report.has_fixed_all()))
}

/// Gives the settings the defaults that suit a person who waits at a terminal.
fn for_one_run(mut environment: Environment) -> Environment {
    environment.set_default("REMEDIATION_CI_MAX_WAIT_SECONDS", "0");
    // Named one by one, they may lead to a mirror in the person's own network.
    environment.set_default(
        "AIRLOCK_SANDBOX_ALLOWED_HOSTS",
        &PUBLIC_REGISTRIES.join(","),
    );
    environment.set("TEMPORAL_WORKFLOW_MAX_RESULT_ROWS", "1000000");
    environment.set("WORKFLOW_RESULT_MAX_BYTES", "64000000");
    environment
}

fn row_of(finding: &Finding, repository: &str) -> Value {
    json!({
        "repo": repository,
        "ecosystem": finding.ecosystem.github_name(),
        "package": finding.package,
        "manifest_path": finding.file,
        "advisory_id": finding.advisory,
        "patched_version": finding.fixed_version,
        "severity": finding.severity,
    })
}

/// Changes a folder by the very patch that was proved, and keeps the receipts.
async fn deliver(
    host: &TransientHost,
    run: &Run,
    target: &Target,
    data: &Path,
    report: &mut Report,
) -> Result<()> {
    for receipt in host.store.receipts_of(&run.workflow_id).await? {
        let issued = Issued {
            facts: serde_json::from_str::<Envelope>(&receipt.envelope)?
                .statement()?
                .predicate,
            envelope: receipt.envelope,
        };
        if let Target::Folder(forge) = target {
            let reference = BlobReference {
                root: run.workflow_id.clone(),
                digest: issued.facts.patch_sha256.clone(),
                bytes: 0,
            };
            let patch = host.store.blob(&reference).await?;
            report.changed_files = forge
                .folder
                .apply(&forge.commit, &patch, &forge.patches)
                .await?;
        }
        if target.can_be_cloned().await {
            report.receipts.push(save(&issued, data)?);
        }
    }
    if !report.receipts.is_empty() {
        let key = host.parts.dependencies.receipt_key.open()?.public();
        let path = data.join("receipt.pub");
        files::write(&path, key.to_pem())?;
        report.key = Some(path);
    } else if !report.changed_files.is_empty() {
        note("no receipt is kept, as the folder is not the top of a git repository");
    }
    Ok(())
}

fn save(issued: &Issued, data: &Path) -> Result<PathBuf> {
    let folder = data.join("receipts");
    std::fs::create_dir_all(&folder)?;
    let facts = &issued.facts;
    let name = format!(
        "{}-{:.12}.json",
        facts.repository.replace(['/', ':'], "-"),
        facts.result.tree
    );
    let path = folder.join(name);
    files::write(&path, format!("{}\n", issued.envelope))?;
    Ok(path)
}
