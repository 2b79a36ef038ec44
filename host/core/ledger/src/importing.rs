//! Imports a file. It is read whole before anything is written, so a bad one changes nothing.

use std::collections::BTreeMap;

use airlock_findings::{BlindSpot, Changes, Occasion, Source, Survey};
use airlock_intake::{Document, Feed, FeedKind, Kind, Listing, Report};
use airlock_store::{Exploits, Part};
use airlock_types::Refusal;
use airlock_types::names::shorten;
use airlock_types::packages::Ecosystem;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Ledger;

/// What a file does not say of itself.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ImportOptions {
    /// The repository, for what names none.
    pub repo: Option<String>,
    /// The name of its source, in place of its tool's.
    pub source: Option<String>,
}

/// What an import has done.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Imported {
    /// What the file was.
    pub kind: Kind,
    /// The source that it counts as. A feed is none.
    pub source: Option<String>,
    /// How many entries it had: findings, statements or scores.
    pub entries: usize,
    /// What has changed in the ledger.
    pub changes: Changes,
    /// Whether it may lack findings anywhere, or a whole ecosystem's, and so closed none there.
    pub is_partial: bool,
    /// What was left out, or was not checked.
    pub notes: Vec<String>,
}

impl Imported {
    pub(crate) fn of(kind: Kind) -> Self {
        Self {
            kind,
            source: None,
            entries: 0,
            changes: Changes::default(),
            is_partial: false,
            notes: Vec::new(),
        }
    }
}

impl Ledger {
    /// Imports a file that has been read, in the name of a person.
    pub async fn import(
        &self,
        document: Document,
        options: &ImportOptions,
        by: &str,
    ) -> Result<Imported, Refusal> {
        let repo = options
            .repo
            .as_deref()
            .map(|written| self.repository(written));
        let repo = repo.transpose()?;
        let source = options.source.as_deref().map(Source::imported);
        let source = source.transpose().map_err(Refusal::Invalid)?;
        let mut imported = Imported::of(document.kind());
        let (source, surveys) = match document {
            Document::Feed(feed) => return Ok(self.import_feed(feed, imported).await?),
            Document::Statements(statements) => {
                return self
                    .import_statements(statements, repo.as_deref(), by)
                    .await;
            }
            Document::Listing(listing) => {
                // Anyone's list would otherwise close what another's has.
                let is_whole = source.is_some();
                let surveys = self.surveys_of(listing, repo.as_deref(), is_whole)?;
                (
                    source.map_or_else(|| source_of(Kind::Rows, &[]), Ok)?,
                    surveys,
                )
            }
            Document::Report(report) => {
                let Some(repo) = repo else {
                    let kind = report.kind.words();
                    return Err(Refusal::Invalid(format!(
                        "{kind} names no repository; give one with --repo"
                    )));
                };
                let source = source.map_or_else(|| source_of(report.kind, &report.parts()), Ok)?;
                let survey = self.survey_of(report, &mut imported.notes).await;
                let is_wide = |spot: &BlindSpot| !matches!(spot, BlindSpot::Package(_));
                imported.is_partial = survey.blind_spots.iter().any(is_wide);
                (source, BTreeMap::from([(repo, survey)]))
            }
        };
        self.import_surveys(&source, surveys, by, imported).await
    }

    async fn import_surveys(
        &self,
        source: &Source,
        mut surveys: BTreeMap<String, Survey>,
        by: &str,
        mut imported: Imported,
    ) -> Result<Imported, Refusal> {
        for survey in surveys.values_mut() {
            self.advisories.complete(&mut survey.sightings).await;
            self.advisories.complete(&mut survey.closed).await;
            imported.entries += survey.sightings.len() + survey.closed.len();
        }
        let occasion = Occasion::now(format!("{source}, imported by {by}"));
        imported.changes = self.record(source, surveys, &occasion).await?;
        imported.source = Some(source.to_string());
        Ok(imported)
    }

    /// Gives the name, in lower case, of a repository as someone has written it.
    pub(crate) fn repository(&self, written: &str) -> Result<String, Refusal> {
        match self.reach.repository(written) {
            Some(repository) => Ok(repository.as_str().to_ascii_lowercase()),
            None => Err(Refusal::Invalid(format!(
                "{:?} is no repository; write it as owner/name, as host/owner/name or as its URL",
                shorten(written, 200)
            ))),
        }
    }

    async fn survey_of(&self, report: Report, notes: &mut Vec<String>) -> Survey {
        let mut survey = report.survey;
        let matches = self.advisories.affecting(&report.components).await;
        if survey.sightings.is_empty() {
            // Neither its tool nor the advisories have checked these.
            let packages = report
                .components
                .into_iter()
                .map(|component| component.package);
            let foreign = packages.filter(|package| package.rules() == Ecosystem::Other);
            survey.blind_spots.extend(foreign.map(BlindSpot::Package));
        }
        survey.sightings.extend(matches.survey.sightings);
        // So no scan of the repository's lock files takes them for its own.
        for sighting in &mut survey.sightings {
            sighting
                .facts
                .files
                .extend(report.image.iter().map(|name| format!("the image {name}")));
        }
        survey.blind_spots.extend(matches.survey.blind_spots);
        notes.extend(report.notes);
        notes.extend(matches.gaps);
        survey
    }

    fn surveys_of(
        &self,
        listing: Listing,
        default_repo: Option<&str>,
        is_whole: bool,
    ) -> Result<BTreeMap<String, Survey>, Refusal> {
        let mut surveys = BTreeMap::<String, Survey>::new();
        if let Some(repo) = default_repo.filter(|_| listing.surveys.is_empty()) {
            surveys.insert(repo.to_owned(), Survey::default());
        }
        for (written, listed) in listing.surveys {
            let repo = match (written.as_str(), default_repo) {
                ("", Some(repo)) => repo.to_owned(),
                ("", None) => {
                    let reason = "some rows have no `repo`; add that column, or give --repo";
                    return Err(Refusal::Invalid(reason.into()));
                }
                _ => self.repository(&written)?,
            };
            let survey = surveys.entry(repo).or_default();
            survey.sightings.extend(listed.sightings);
            survey.closed.extend(listed.closed);
        }
        for survey in surveys.values_mut().filter(|_| !is_whole) {
            survey.blind_spots.push(BlindSpot::Anywhere);
        }
        Ok(surveys)
    }

    async fn import_feed(&self, feed: Feed, mut imported: Imported) -> anyhow::Result<Imported> {
        let exploits = match feed.kind {
            FeedKind::KnownExploited => Exploits::Known,
            FeedKind::Epss => Exploits::Predicted,
        };
        self.store
            .replace_exploits(exploits, &feed.probabilities)
            .await?;
        imported.entries = feed.probabilities.len();
        let occasion = Occasion::now(feed.kind.as_str());
        for repos in self.store.finding_repositories().await?.chunks(20) {
            let mut edit = self.store.edit_findings().await?;
            for repo in repos {
                let mut book = edit.book(repo, Part::Whole, &occasion).await?;
                edit.rate_all(&mut book).await?;
                imported.changes.add(edit.save(book).await?);
            }
            edit.commit().await?;
        }
        Ok(imported)
    }
}

/// Names the source of a file after its kind, and the part of the repository that it is about.
fn source_of(kind: Kind, parts: &[&str]) -> Result<Source, Refusal> {
    let name = [&[kind.as_str()], parts].concat().join(":");
    let is_plain =
        |character: char| character.is_ascii_alphanumeric() || "-_.:/".contains(character);
    let plain = name
        .chars()
        .map(|character| if is_plain(character) { character } else { '-' });
    Source::imported(&plain.take(100).collect::<String>()).map_err(Refusal::Invalid)
}
