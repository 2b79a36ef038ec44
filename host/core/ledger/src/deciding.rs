//! Accepts findings, and has them tried again.

use std::collections::{BTreeMap, HashSet};

use airlock_findings::{Acceptance, Book, FindingId, Justification, Occasion};
use airlock_store::{Criteria, Part};
use airlock_types::Refusal;
use airlock_types::names::shorten;
use anyhow::Result;
use chrono::{NaiveDate, Utc};
use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value, json};

use crate::listing::missing;
use crate::{Filter, Ledger};

/// How many findings one decision may be about.
const MAX_CHOSEN: usize = 10_000;
const MAX_REASON_BYTES: usize = 1500;

/// The findings that a decision is about.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Chosen {
    /// Their numbers.
    pub ids: Vec<FindingId>,
    /// In place of `ids`: all that this lets through.
    #[serde(deserialize_with = "without_unknown_fields")]
    #[schemars(with = "Option<Filter>")]
    pub filter: Option<Filter>,
}

/// Refuses a filter with a misspelt field, which would let every finding through.
fn without_unknown_fields<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Filter>, D::Error> {
    let Some(fields) = Option::<Map<String, Value>>::deserialize(deserializer)? else {
        return Ok(None);
    };
    let known = json!(Filter::default());
    match fields.keys().find(|name| known.get(name).is_none()) {
        Some(name) => Err(D::Error::custom(format!(
            "a filter has no field {:?}",
            shorten(name, 50)
        ))),
        None => Filter::deserialize(fields)
            .map(Some)
            .map_err(D::Error::custom),
    }
}

/// The terms on which findings are accepted.
#[derive(Debug, Clone)]
pub struct Terms {
    /// Why.
    pub reason: String,
    /// The last day.
    pub until: NaiveDate,
    /// Why the repository is not affected at all, if that is so.
    pub justification: Option<Justification>,
}

/// What a decision has done.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Decided {
    /// How many findings it has changed.
    pub changed: usize,
    /// How many were fixed, or were as it would leave them.
    pub unchanged: usize,
}

impl Terms {
    /// Refuses terms that have no reason, or that have run out already.
    pub fn check(&self) -> Result<(), Refusal> {
        if self.reason.trim().is_empty() || self.reason.len() > MAX_REASON_BYTES {
            let reason =
                format!("an acceptance needs a reason, of at most {MAX_REASON_BYTES} bytes");
            return Err(Refusal::Invalid(reason));
        }
        if self.until < Utc::now().date_naive() {
            let reason = format!("{} has passed; give the acceptance's last day", self.until);
            return Err(Refusal::Invalid(reason));
        }
        Ok(())
    }
}

type ByRepository = BTreeMap<String, Vec<FindingId>>;

impl Ledger {
    /// Accepts findings in the name of a person.
    pub async fn accept(
        &self,
        chosen: &Chosen,
        terms: Terms,
        by: &str,
    ) -> Result<Decided, Refusal> {
        terms.check()?;
        let acceptance = Acceptance {
            by: by.to_owned(),
            reason: terms.reason,
            until: Some(terms.until),
            justification: terms.justification,
            is_imported: false,
        };
        let found = self.find_chosen(chosen).await?;
        let accept = |book: &mut Book, id| book.accept(id, &acceptance);
        Ok(self.change_each(found, &Occasion::now(by), accept).await?)
    }

    /// Has findings tried again as if they were new, in the name of a person.
    pub async fn retry(&self, chosen: &Chosen, by: &str) -> Result<Decided, Refusal> {
        let found = self.find_chosen(chosen).await?;
        let release = |book: &mut Book, id| book.release(id, "another try was asked for");
        Ok(self.change_each(found, &Occasion::now(by), release).await?)
    }

    /// Has one finding tried again, for a reason.
    pub async fn release(
        &self,
        repo: &str,
        id: FindingId,
        reason: &str,
        occasion: &Occasion,
    ) -> Result<()> {
        let found = ByRepository::from([(repo.to_owned(), vec![id])]);
        self.change_each(found, occasion, |book, id| book.release(id, reason))
            .await?;
        Ok(())
    }

    /// Opens the findings whose acceptance has run out. Every read does this first.
    pub(crate) async fn end_acceptances(&self) -> Result<()> {
        let expired = self.store.expired_findings().await?;
        if !expired.is_empty() {
            let occasion = Occasion::now("airlock");
            self.change_each(expired, &occasion, Book::end_acceptance)
                .await?;
        }
        Ok(())
    }

    async fn find_chosen(&self, chosen: &Chosen) -> Result<ByRepository, Refusal> {
        let too_many = || {
            Refusal::Invalid(format!(
                "one decision may be about {MAX_CHOSEN} findings; narrow it"
            ))
        };
        let criteria = match (&chosen.ids[..], &chosen.filter) {
            ([], Some(filter)) => self.criteria(filter).await?,
            ([], None) | (_, Some(_)) => {
                let reason = "choose some findings by their numbers, or else by a filter";
                return Err(Refusal::Invalid(reason.into()));
            }
            (ids, None) if ids.len() > MAX_CHOSEN => return Err(too_many()),
            (ids, None) => Criteria {
                ids: Some(ids.to_vec()),
                ..Criteria::default()
            },
        };
        let found = self.store.findings_in_brief(&criteria).await?;
        if found.len() > MAX_CHOSEN {
            return Err(too_many());
        }
        let known: HashSet<FindingId> = found.iter().map(|one| one.id).collect();
        if let Some(id) = chosen.ids.iter().find(|id| !known.contains(id)) {
            return Err(missing(*id));
        }
        let mut by_repo = ByRepository::new();
        for queued in found {
            by_repo.entry(queued.repo).or_default().push(queued.id);
        }
        Ok(by_repo)
    }

    async fn change_each(
        &self,
        found: ByRepository,
        occasion: &Occasion,
        change: impl Fn(&mut Book, FindingId),
    ) -> Result<Decided> {
        let mut edit = self.store.edit_findings().await?;
        let mut changed = 0;
        for (repo, ids) in &found {
            let mut book = edit.book(repo, Part::Findings(ids), occasion).await?;
            for id in ids {
                change(&mut book, *id);
            }
            changed += edit.save(book).await?.total();
        }
        edit.commit().await?;
        let all: usize = found.values().map(Vec::len).sum();
        Ok(Decided {
            changed,
            unchanged: all - changed,
        })
    }
}
