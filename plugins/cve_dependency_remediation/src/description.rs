//! The words of a pull request. But for an agent's note, which is quoted, they are the host's
//! facts.

use std::fmt::{self, Display, Formatter};

use airlock_sdk::dependencies::{Attestation, Change, Fix, Proof};
use airlock_sdk::names::shorten;

use crate::job::Job;
use crate::past::COMEBACK_LABEL;
use crate::trailer;

/// With these, a description stays within the 20,000 bytes that the host keeps of one.
const MAX_FACT_BYTES: usize = 13_000;
const MAX_NOTE_BYTES: usize = 3000;
const MAX_LISTED: usize = 30;
const LEFT_OUT: &str = "Left out";

pub struct Description<'a> {
    pub job: &'a Job,
    pub attestation: &'a Attestation,
    pub note: &'a str,
    pub names_advisories: bool,
}

/// Tells whether a description lists a package as one that its pull request does not fix.
pub fn leaves_out(description: &str, package: &str) -> bool {
    let mut sections = description.split("### ");
    sections.any(|section| section.starts_with(LEFT_OUT) && section.contains(&code(package)))
}

/// Sums a change up, for its title and its commit.
pub fn summary_of(proof: &Proof) -> String {
    match &proof.fixes[..] {
        [fix] => summary_of_one(fix),
        [first, second] => format!("Bump {} and {}", first.package, second.package),
        fixes => format!("Bump {} packages", fixes.len()),
    }
}

fn summary_of_one(fix: &Fix) -> String {
    let package = &fix.package;
    let Some(first) = fix.changes.first() else {
        return format!("Bump {package}");
    };
    let is_uniform = fix
        .changes
        .iter()
        .all(|other| other.before == first.before && other.after == first.after);
    match (&first.before[..], &first.after[..]) {
        ([before], [after]) if is_uniform => format!("Bump {package} from {before} to {after}"),
        (_, []) if is_uniform => format!("Bump what brought in {package}"),
        _ => format!("Bump {package}"),
    }
}

impl Display for Description<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let facts = fmt::from_fn(|out| self.write_facts(out)).to_string();
        writeln!(out, "{}", shorten(&facts, MAX_FACT_BYTES))?;
        if !self.note.is_empty() {
            let quoted = shorten(&self.censored_note().replace('\n', "\n> "), MAX_NOTE_BYTES);
            writeln!(
                out,
                "### The agent's note\n\nNothing in it was checked.\n\n> {quoted}\n"
            )?;
        }
        let Attestation {
            base_commit,
            tree,
            made_by,
            ..
        } = self.attestation;
        let maker = if made_by.iter().any(|maker| maker == "agent") {
            "An AI agent wrote this change."
        } else {
            "The package manager made this change, with no AI model."
        };
        let receipt = format!(
            "Airlock keeps a signed receipt for the tree {tree}, made from the commit {base_commit}."
        );
        let declining = format!(
            "Closing this declines the fix, until someone adds the label `{COMEBACK_LABEL}`."
        );
        write!(
            out,
            "---\n{maker} {receipt} {declining} {}",
            trailer::of(self.job)
        )
    }
}

impl Description<'_> {
    /// What calls for a closer look comes before the long lists, which may be cut.
    fn write_facts(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let proof = &self.attestation.proof;
        let doubts: Vec<String> = proof
            .fixes
            .iter()
            .flat_map(|fix| fix.doubts.clone())
            .collect();
        if doubts.is_empty() {
            writeln!(
                out,
                "**Proved.** Airlock read these versions from the lock files of the pushed commit.\n"
            )?;
        } else {
            writeln!(
                out,
                "**This change is unverified.** No lock file proves all of it.\n"
            )?;
        }
        let describe_file = |path: &String| {
            let remark = if proof.test_files.contains(path) {
                " (a test)"
            } else {
                ""
            };
            format!("{}{remark}", code(path))
        };
        let is_no_test = |path: &&String| !proof.test_files.contains(path);
        let tests_first = proof
            .test_files
            .iter()
            .chain(proof.other_files.iter().filter(is_no_test));
        write_list(
            out,
            "Changed besides manifests and lock files",
            tests_first.map(describe_file),
        )?;
        write_table(out, proof.fixes.iter().flat_map(|fix| &fix.changes))?;

        let left_out = self.job.parts.iter().filter(|part| !part.is_fixed());
        write_list(
            out,
            LEFT_OUT,
            left_out.map(|part| code(&part.group.package)),
        )?;
        let always = ["whether the project still works, which is for CI to say".to_owned()];
        let unchecked = doubts.iter().chain(&proof.not_checked).chain(&always);
        write_list(
            out,
            "Not checked",
            unchecked.map(|text| text.replace('\n', " ")),
        )?;
        if self.names_advisories {
            write_list(
                out,
                "Advisories",
                proof
                    .fixes
                    .iter()
                    .zip(self.fixed())
                    .map(|(fix, reported)| describe_advisories(fix, &reported.advisories)),
            )?;
        }
        let notes = self.fixed().filter_map(|result| {
            Some(format!(
                "[{}]({})",
                code(&result.package),
                result.release_page()?
            ))
        });
        write_list(out, "Release notes", notes)?;
        let describe_move =
            |change: &Change| format!("{} in {}", describe_change(change), code(&change.file));
        write_list(
            out,
            "What else moved",
            proof.also_moved.iter().map(describe_move),
        )
    }

    fn fixed(&self) -> impl Iterator<Item = &crate::output::Remediation> {
        let fixed = self.job.parts.iter().filter(|part| part.is_fixed());
        fixed.map(|part| &part.result)
    }

    /// Takes the advisories' names out of the note, where the description must not have them.
    fn censored_note(&self) -> String {
        let mut note = self.note.to_owned();
        for part in self.job.parts.iter().filter(|_| !self.names_advisories) {
            let reported = part.group.rows.iter().flat_map(|row| row.ids());
            for id in reported.chain(part.result.advisories.clone()) {
                note = note.replace(&id, "an advisory");
            }
        }
        note
    }
}

fn write_table<'a>(
    out: &mut Formatter<'_>,
    changes: impl Iterator<Item = &'a Change>,
) -> fmt::Result {
    let mut changes = changes.peekable();
    if changes.peek().is_none() {
        return Ok(());
    }
    writeln!(
        out,
        "| Package | From | To | Lock file | Path |\n|---|---|---|---|---|"
    )?;
    for change in changes {
        let path = match &change.path[..] {
            [] => String::new(),
            [_] => "direct".into(),
            path => code(&path.join(" > ")),
        };
        let cells = [
            code(&change.package),
            versions(&change.before),
            versions(&change.after),
            code(&change.file),
            path,
        ];
        writeln!(out, "| {} |", cells.join(" | "))?;
    }
    writeln!(out)
}

fn write_list(
    out: &mut Formatter<'_>,
    heading: &str,
    items: impl Iterator<Item = String>,
) -> fmt::Result {
    let items: Vec<String> = items.collect();
    if items.is_empty() {
        return Ok(());
    }
    writeln!(out, "### {heading}\n")?;
    for item in items.iter().take(MAX_LISTED) {
        writeln!(out, "- {item}")?;
    }
    if items.len() > MAX_LISTED {
        writeln!(out, "- {} more", items.len() - MAX_LISTED)?;
    }
    writeln!(out)
}

fn describe_advisories(fix: &Fix, reported: &[String]) -> String {
    let names = |ids: &[String]| ids.iter().map(|id| code(id)).collect::<Vec<_>>().join(", ");
    let package = code(&fix.package);
    if !fix.doubts.is_empty() {
        return format!(
            "{package} should no longer be affected by {}",
            names(reported)
        );
    }
    let mut text = format!("{package} is no longer affected by {}", names(&fix.cleared));
    if !fix.remaining.is_empty() {
        text += &format!(", and still has {}", names(&fix.remaining));
    }
    text
}

fn describe_change(change: &Change) -> String {
    let package = code(&change.package);
    match (change.before.is_empty(), change.after.is_empty()) {
        (true, _) => format!("{package} {} was added", versions(&change.after)),
        (_, true) => format!("{package} {} was removed", versions(&change.before)),
        _ => format!(
            "{package} went from {} to {}",
            versions(&change.before),
            versions(&change.after)
        ),
    }
}

fn versions(versions: &[String]) -> String {
    match versions {
        [] => "none".into(),
        versions => code(&versions.join(", ")),
    }
}

/// Makes code of a repository's text, which then can neither end it nor a table's cell.
fn code(text: &str) -> String {
    format!("`{}`", text.replace(['`', '|', '\n', '\r'], " "))
}
