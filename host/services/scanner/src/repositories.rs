//! Finds the repositories to scan.

use std::collections::BTreeMap;

use airlock_hosting::Summary;
use airlock_types::names::{shorten, split_host};
use airlock_types::{CallError, NextAttempt, Origin, Repository, Setback};

use crate::Scanner;

/// A repository, as its forge describes it.
pub struct Listed {
    pub repository: Repository,
    pub summary: Summary,
}

/// The repositories that are both asked for and allowed.
#[derive(Default)]
pub struct Found {
    /// By their names in lower case. None is archived.
    pub repositories: BTreeMap<String, Listed>,
    /// A note for each name or glob that could not be looked up.
    pub failures: Vec<String>,
}

/// A repository or a glob, on the forge at a host or on the default one.
struct Pattern {
    host: Option<String>,
    path: String,
}

impl Pattern {
    fn name_with(&self, path: &str) -> String {
        match &self.host {
            Some(host) => format!("{host}/{path}"),
            None => path.to_owned(),
        }
    }
}

impl Scanner {
    /// Finds the repositories with these names, URLs or globs, or else all that the allowlists have.
    ///
    /// It fails if it could look none up, as no repositories would pass for no findings.
    pub async fn find(&self, asked: &[String]) -> Result<Found, Setback> {
        let patterns = self.patterns(asked)?;
        let mut found = Found::default();
        for pattern in &patterns {
            match self.look_up(pattern).await {
                Ok(listed) => {
                    let named = |one: Listed| (one.repository.as_str().to_ascii_lowercase(), one);
                    found.repositories.extend(listed.into_iter().map(named));
                }
                Err(setback)
                    if matches!(setback.next_attempt, NextAttempt::After(_))
                        || found.failures.len() + 1 == patterns.len() =>
                {
                    return Err(setback);
                }
                Err(setback) => {
                    let name = pattern.name_with(&pattern.path);
                    found
                        .failures
                        .push(format!("{name} was not scanned: {setback}"));
                }
            }
        }
        Ok(found)
    }

    fn patterns(&self, asked: &[String]) -> Result<Vec<Pattern>, CallError> {
        let mut patterns = Vec::new();
        for written in asked {
            let name = self.reach.name_of(written).ok_or_else(|| {
                let written = shorten(written, 200);
                CallError::Invalid(format!("{written:?} is no repository's name, URL or glob"))
            })?;
            let (host, path) = split_host(&name);
            patterns.push(Pattern {
                host: host.map(str::to_owned),
                path: path.to_owned(),
            });
        }
        if asked.is_empty() {
            let listed = self
                .reach
                .listed
                .iter()
                .map(|forge| (Some(&forge.host), forge));
            for (host, forge) in listed.chain([(None, &self.reach.default_forge)]) {
                patterns.extend(forge.globs.iter().map(|glob| Pattern {
                    host: host.cloned(),
                    path: glob.clone(),
                }));
            }
        }
        if patterns.is_empty() {
            let reason = "there is nothing to scan; list repositories in AIRLOCK_GITHUB_REPOS, \
                          in AIRLOCK_FORGE_<NAME>_REPOS or in `repos`";
            return Err(CallError::Invalid(reason.into()));
        }
        Ok(patterns)
    }

    async fn look_up(&self, pattern: &Pattern) -> Result<Vec<Listed>, Setback> {
        let site = self.sites.at(pattern.host.as_deref())?;
        let repository_at = |path: &str| pattern.name_with(path).parse::<Repository>();
        let is_allowed = |repository: &Repository| {
            self.reach
                .allows(&repository.as_str().to_ascii_lowercase(), Origin::Operator)
        };
        let summaries = match repository_at(&pattern.path) {
            Ok(repository) if is_allowed(&repository) => vec![site.summary(&repository).await?],
            Ok(repository) => {
                let reason = format!("{repository} is not in its forge's allowlist");
                return Err(CallError::Denied(reason).into());
            }
            Err(_) => site.list_repositories(&pattern.path).await?,
        };
        let mut listed = Vec::new();
        for summary in summaries.into_iter().filter(|summary| !summary.is_archived) {
            let repository = repository_at(&summary.path).map_err(CallError::Invalid)?;
            if is_allowed(&repository) {
                listed.push(Listed {
                    repository,
                    summary,
                });
            }
        }
        if listed.is_empty() {
            let reason = "it names no repository that is allowed, can be seen with the token and is not archived";
            let name = pattern.name_with(&pattern.path);
            return Err(CallError::NotFound(format!("`{name}`: {reason}")).into());
        }
        Ok(listed)
    }
}
