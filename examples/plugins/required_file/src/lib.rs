//! General work on any forge: it lists repositories, reads a file, and opens or closes an issue.

use airlock_sdk::forge::{self, Repository};
use airlock_sdk::{Input, Phase, Result, plugin};
use schemars::JsonSchema;
use serde::Deserialize;

const LABEL: &str = "required-file";

plugin! {
    run: run,
    phases: [
        Phase::new("check")
            .grant(forge::LIST_REPOSITORIES)
            .grant(forge::READ_FILE)
            .grant(forge::FIND_ISSUES)
            .grant(forge::OPEN_ISSUE)
            .grant(forge::CLOSE_ISSUE),
    ],
}

#[derive(Deserialize, JsonSchema)]
struct Parameters {
    /// Such as `SECURITY.md`
    path: String,
}

#[derive(Deserialize, JsonSchema)]
struct Row {
    /// A repository, or a glob such as `git.example.com/acme/*`
    repo: String,
}

/// Gives the repositories that lack the file.
fn run(input: Input<Parameters, Row>) -> Result<Vec<String>> {
    let mut lacking = Vec::new();
    for row in &input.rows {
        for found in forge::list_repositories(&row.repo).wait()? {
            if !found.is_archived && !check(Repository(&found.name), &input.parameters.path)? {
                lacking.push(found.name);
            }
        }
    }
    Ok(lacking)
}

/// Tells whether a repository has the file, and sees to it that its issue says the same.
fn check(repository: Repository<'_>, path: &str) -> Result<bool> {
    let title = format!("Add {path}");
    let mut search = repository.issues();
    search.label = Some(LABEL.into());
    search.title = Some(title.clone());
    let open = search.find().wait()?;

    let has_file = repository.read_file(None, path).wait()?.is_some();
    if has_file {
        for issue in open {
            repository
                .close_issue(issue.number, "It is there now.")
                .wait()?;
        }
    } else if open.is_empty() {
        let body = format!("Every repository needs `{path}`.");
        repository
            .open_issue(&title, &body, &[LABEL.into()])
            .wait()?;
    }
    Ok(has_file)
}
