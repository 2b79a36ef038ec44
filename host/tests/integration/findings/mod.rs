//! Findings: how they come in, what becomes of them, and what people see of them.

mod bringing;
mod looking;
mod scanning;

use serde_json::{Value, json};

use crate::support::*;

const SPREADSHEET: &str = "\u{feff}Repo;Package;CVE;Severity;First seen\r\n\
    acme/shop;util;CVE-2026-1;Low;\r\n\
    acme/pay-api;<b>x</b>;CVE-2026-2;Critical;2020-01-31\r\n";

/// Imports a text with the command line, and some more flags.
pub fn import(host: &Host, text: &str, flags: &[&str]) -> Output {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    host.airlock(
        &[
            &[
                "findings",
                "import",
                file.path().to_str().unwrap(),
                "--json",
            ],
            flags,
        ]
        .concat(),
    )
}

/// Lists the findings in any state, the most urgent first.
pub fn all_findings(host: &Host) -> Vec<Value> {
    let page = host.api().get("/findings?state=all&limit=1000");
    page["findings"].as_array().unwrap().clone()
}

/// Gives each finding's package and state, in the order of the packages.
pub fn states(host: &Host) -> Vec<String> {
    let line_of =
        |finding: &Value| format!("{} {}", finding["package"], finding["state"]).replace('"', "");
    let mut lines: Vec<String> = all_findings(host).iter().map(line_of).collect();
    lines.sort();
    lines
}

/// Runs a definition with one activity in each stage, and gives the run.
fn run_stages(host: &Host, activities: &[Value]) -> Value {
    let definition = json!({ "stages": workflow("", activities)["stages"] });
    let run = host
        .api()
        .ok("POST /runs", &json!({ "definition": definition }));
    host.wait(&workflow_id_of(&run))
}
