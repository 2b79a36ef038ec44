//! Which findings a person asks for.

use airlock_findings::State;
use airlock_store::Criteria;
use airlock_types::Refusal;
use airlock_types::names::shorten;
use airlock_types::packages::Severity;
use chrono::Utc;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Ledger;
use crate::settings::is_named_by;

const MAX_FIELD_BYTES: usize = 2000;
const MAX_WORDS: usize = 10;

/// Which findings are wanted, as someone has typed it. An empty field lets all through.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Filter {
    /// Repositories, their URLs or globs of them, with commas
    pub repo: String,
    /// The team that owns the repository
    pub team: String,
    /// States with commas, or `all`. Without it, all that are neither fixed nor accepted
    pub state: String,
    /// Severities, with commas
    pub severity: String,
    /// A source that has reported the finding, such as `scan` or `trivy`
    pub source: String,
    /// Words that are in the repository, the package or a name of the advisory
    pub search: String,
    /// Only those that are past their deadline
    pub overdue: bool,
}

impl Filter {
    /// Gives each field that is text, under its name.
    pub fn texts(&self) -> [(&'static str, &str); 6] {
        [
            ("repo", &self.repo),
            ("team", &self.team),
            ("state", &self.state),
            ("severity", &self.severity),
            ("source", &self.source),
            ("search", &self.search),
        ]
    }

    fn states(&self) -> Result<Vec<State>, String> {
        let mut states = Vec::new();
        for word in items(&self.state) {
            let spelled = word.replace([' ', '-'], "_");
            let is_it = |state: &State| state.as_str() == spelled || state.words() == word;
            match State::ALL.into_iter().find(is_it) {
                Some(state) => states.push(state),
                None if word == "all" => states.extend(State::ALL),
                None => {
                    let known = State::ALL.map(State::as_str).join(", ");
                    let word = shorten(&word, 50);
                    return Err(format!("{word:?} is no state; there are {known} and all"));
                }
            }
        }
        if states.is_empty() {
            return Ok(State::unresolved());
        }
        Ok(states)
    }

    fn severities(&self) -> Result<Vec<Severity>, String> {
        let read = |word: String| match Severity::read(&word) {
            Severity::Unknown if word != Severity::Unknown.as_str() => {
                let known = Severity::WORST_FIRST.map(Severity::as_str).join(", ");
                Err(format!(
                    "{:?} is no severity; there are {known}",
                    shorten(&word, 50)
                ))
            }
            severity => Ok(severity),
        };
        items(&self.severity).map(read).collect()
    }
}

fn items(list: &str) -> impl Iterator<Item = String> {
    let items = list.split(',').map(|item| item.trim().to_lowercase());
    items.filter(|item| !item.is_empty())
}

impl Ledger {
    /// Turns a filter into what the store understands, once acceptances that ran out have ended.
    pub(crate) async fn criteria(&self, filter: &Filter) -> Result<Criteria, Refusal> {
        let words: Vec<String> = filter
            .search
            .split_whitespace()
            .map(str::to_owned)
            .collect();
        if filter
            .texts()
            .iter()
            .any(|(_, text)| text.len() > MAX_FIELD_BYTES)
            || words.len() > MAX_WORDS
        {
            return Err(Refusal::Invalid(format!(
                "a filter's field may have {MAX_FIELD_BYTES} bytes, and a search {MAX_WORDS} words"
            )));
        }
        self.end_acceptances().await?;
        Ok(Criteria {
            states: filter.states().map_err(Refusal::Invalid)?,
            severities: filter.severities().map_err(Refusal::Invalid)?,
            repos: self.repositories_of(filter).await?,
            source: items(&filter.source).next(),
            words,
            overdue: filter.overdue.then(|| self.settings.cutoffs(Utc::now())),
            ..Criteria::default()
        })
    }

    /// Lists the repositories that a filter lets through, or gives None if it names none.
    pub(crate) async fn repositories_of(
        &self,
        filter: &Filter,
    ) -> anyhow::Result<Option<Vec<String>>> {
        let name_of = |written: String| self.reach.name_of(&written).unwrap_or(written);
        let globs: Vec<String> = items(&filter.repo).map(name_of).collect();
        let team = filter.team.trim().to_lowercase();
        if globs.is_empty() && team.is_empty() {
            return Ok(None);
        }
        let mut repos = self.store.finding_repositories().await?;
        repos.retain(|repo| globs.is_empty() || globs.iter().any(|glob| is_named_by(glob, repo)));
        repos.retain(|repo| team.is_empty() || self.settings.team_of(repo) == team);
        Ok(Some(repos))
    }
}
