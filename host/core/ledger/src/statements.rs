//! Applies OpenVEX statements.

use std::collections::{BTreeMap, HashMap};

use airlock_findings::{
    Acceptance, BlindSpot, Book, Facts, FindingId, Occasion, Sighting, Source, Survey,
};
use airlock_intake::vex::{Statement, UNKNOWN_ECOSYSTEM, Verdict};
use airlock_intake::{Component, Kind, purl};
use airlock_store::Part;
use airlock_types::names::shorten;
use airlock_types::packages::Ecosystem;
use airlock_types::{Origin, Refusal};
use chrono::Utc;

use crate::{Imported, Ledger};

impl Ledger {
    pub(crate) async fn import_statements(
        &self,
        statements: Vec<Statement>,
        default_repo: Option<&str>,
        by: &str,
    ) -> Result<Imported, Refusal> {
        let mut imported = Imported::of(Kind::OpenVex);
        imported.source = Some(Source::statements().to_string());
        imported.entries = statements.len();
        let mut by_repo = BTreeMap::<String, Vec<Statement>>::new();
        for statement in statements {
            let repo = self.repository_of(&statement.product, default_repo)?;
            by_repo.entry(repo).or_default().push(statement);
        }

        let occasion = Occasion::now(format!("OpenVEX, imported by {by}"));
        let mut unmatched = 0;
        for (repo, statements) in by_repo {
            let mut edit = self.store.edit_findings().await?;
            let mut book = edit.book(&repo, Part::Whole, &occasion).await?;
            unmatched += apply(&mut book, &statements, by);
            let changes = edit.save(book).await?;
            if changes.total() > 0 {
                edit.set_last_scan(&repo, "").await?;
            }
            edit.commit().await?;
            imported.changes.add(changes);
        }
        if unmatched > 0 {
            let note = format!(
                "{unmatched} of its statements are about no finding in the ledger, or not about all of its versions"
            );
            imported.notes.push(note);
        }
        Ok(imported)
    }

    /// Gives the repository that a product is. `default_repo` counts before one that is unknown.
    fn repository_of(&self, product: &str, default_repo: Option<&str>) -> Result<String, Refusal> {
        let written = match product.strip_prefix("pkg:github/") {
            Some(rest) => rest.split(['@', '?', '#']).next(),
            None => Some(product).filter(|product| product.contains("://")),
        };
        let named = written.and_then(|written| self.repository(written).ok());
        let is_known = |repo: &String| self.reach.allows(repo, Origin::Operator);
        let known = named.clone().filter(is_known);
        known
            .or(default_repo.map(str::to_owned))
            .or(named)
            .ok_or_else(|| {
                let product = shorten(product, 200);
                Refusal::Invalid(format!(
                    "the product {product:?} is no repository; give one with --repo"
                ))
            })
    }
}

/// Applies one repository's statements, which are oldest first, and counts those that fit nothing.
fn apply(book: &mut Book, statements: &[Statement], by: &str) -> usize {
    book.record(&Source::statements(), survey_of(book, statements));
    let mut by_name = HashMap::<String, Vec<FindingId>>::new();
    for finding in book.findings() {
        for name in &finding.facts.names {
            by_name
                .entry(name.to_ascii_uppercase())
                .or_default()
                .push(finding.id);
        }
    }
    let mut verdicts = BTreeMap::<FindingId, Verdicts<'_>>::new();
    let mut unmatched = 0;
    for statement in statements {
        let subjects = subjects_of(statement, book, &by_name);
        unmatched += usize::from(subjects.is_empty() && statement.verdict != Verdict::Fixed);
        for Subject { id, version } in subjects {
            verdicts
                .entry(id)
                .or_default()
                .add(version, &statement.verdict);
        }
    }

    let today = Utc::now().date_naive();
    for (id, verdicts) in verdicts {
        let Some(finding) = book.get(id) else {
            continue;
        };
        let acceptance = finding.progress.acceptance.as_ref();
        match verdicts.on(&finding.facts.versions) {
            Some(Verdict::Accepted(terms)) if terms.until.is_none_or(|until| until >= today) => {
                let by = format!("{}, imported by {by}", terms.by);
                book.accept(
                    id,
                    &Acceptance {
                        by,
                        ..terms.clone()
                    },
                );
            }
            Some(Verdict::Affected) if acceptance.is_some_and(|earlier| earlier.is_imported) => {
                book.release(id, "a later statement calls it affected");
            }
            None => unmatched += 1,
            Some(_) => {}
        }
    }
    unmatched
}

/// A finding that a statement is about, in one version or in any.
struct Subject {
    id: FindingId,
    version: Option<String>,
}

/// The last word on each version of one finding.
#[derive(Default)]
struct Verdicts<'a> {
    on_any: Option<&'a Verdict>,
    by_version: BTreeMap<String, &'a Verdict>,
}

impl<'a> Verdicts<'a> {
    fn add(&mut self, version: Option<String>, verdict: &'a Verdict) {
        let Some(version) = version else {
            self.on_any = Some(verdict);
            return self.by_version.clear();
        };
        self.by_version
            .insert(version.trim_start_matches('v').to_owned(), verdict);
    }

    /// Gives the least favourable verdict on some versions, or None if one of them has none.
    fn on(&self, versions: &[String]) -> Option<&'a Verdict> {
        let on_one = |version: &String| {
            let own = self.by_version.get(version.trim_start_matches('v'));
            own.copied().or(self.on_any)
        };
        let verdicts: Vec<&Verdict> = match versions {
            [] => self
                .by_version
                .values()
                .copied()
                .chain(self.on_any)
                .collect(),
            _ => versions.iter().map(on_one).collect::<Option<_>>()?,
        };
        let is_accepted = |verdict: &&Verdict| matches!(verdict, Verdict::Accepted(_));
        verdicts.into_iter().min_by_key(is_accepted)
    }
}

/// Makes sightings of the flaws that no other source has reported.
fn survey_of(book: &Book, statements: &[Statement]) -> Survey {
    let mut last_words = BTreeMap::new();
    for statement in statements {
        for component in statement
            .components
            .iter()
            .filter(|one| one.package.ecosystem != UNKNOWN_ECOSYSTEM)
        {
            let known = book.find(&component.package, &statement.names);
            let mut known = known.iter().filter_map(|id| book.get(*id));
            if known.all(|finding| finding.sources == [Source::statements()]) {
                let url = purl::write(&component.package, component.version.as_deref());
                last_words.insert((url, &statement.names), (statement, component));
            }
        }
    }
    let mut survey = Survey {
        blind_spots: vec![BlindSpot::Anywhere],
        ..Survey::default()
    };
    for (statement, Component { package, version }) in last_words.into_values() {
        let mut facts = Facts::named(&statement.names);
        facts.versions.extend(version.clone());
        let sighting = Sighting {
            package: package.clone(),
            facts,
            since: None,
        };
        match statement.verdict {
            Verdict::Fixed => survey.closed.push(sighting),
            _ => survey.sightings.push(sighting),
        }
    }
    survey
}

/// Finds the findings that a statement is about. With no subcomponent, those are the product's own
/// if it is a package that has any, and else all with that advisory.
fn subjects_of(
    statement: &Statement,
    book: &Book,
    by_name: &HashMap<String, Vec<FindingId>>,
) -> Vec<Subject> {
    let of = |component: &Component| -> Vec<Subject> {
        let ids = book.find(&component.package, &statement.names);
        let subject_of = |id| Subject {
            id,
            version: component.version.clone(),
        };
        ids.into_iter().map(subject_of).collect()
    };
    if !statement.components.is_empty() {
        return statement.components.iter().flat_map(of).collect();
    }
    let product = purl::read(&statement.product);
    let package = product.filter(|product| product.package.rules() != Ecosystem::Other);
    let own = package.as_ref().map(of).unwrap_or_default();
    if !own.is_empty() {
        return own;
    }
    let called = statement
        .names
        .iter()
        .filter_map(|name| by_name.get(&name.to_ascii_uppercase()));
    called
        .flatten()
        .map(|&id| Subject { id, version: None })
        .collect()
}
