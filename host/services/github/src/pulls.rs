//! Pull requests and their comments.

use airlock_policy::gate::matches_any;
use airlock_types::CallError;
use airlock_types::names::{check_branch, last_bytes};
use reqwest::Method;
use serde_json::{Value, json};

use crate::api::{FULL_PAGES, text_of};
use crate::branches::owner_of;
use crate::{GitHub, text};

pub struct Pull {
    pub number: u64,
    pub url: String,
    pub state: PullState,
    pub branch: String,
    pub commit: String,
    pub base: String,
    pub body_tail: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PullState {
    Open,
    Closed,
    Merged,
}

pub enum PullFilter {
    FromBranch(String),
    OpenWithPrefix(String),
}

pub struct Proposal<'a> {
    pub repository: &'a str,
    pub branch: &'a str,
    pub base: &'a str,
    pub title: &'a str,
    pub body: &'a str,
}

pub struct Remark<'a> {
    pub repository: &'a str,
    pub number: u64,
    pub heading: &'a str,
    pub text: &'a str,
}

pub fn summary_of(pull: &Value) -> Pull {
    let state = match text_of(&pull["state"]) {
        "open" => PullState::Open,
        _ if pull["merged_at"].is_string() => PullState::Merged,
        _ => PullState::Closed,
    };
    let [url, branch, commit, base] = [
        &pull["html_url"],
        &pull["head"]["ref"],
        &pull["head"]["sha"],
        &pull["base"]["ref"],
    ]
    .map(|text| text_of(text).to_owned());
    let body_tail = last_bytes(text_of(&pull["body"]), 500).to_owned();
    Pull {
        number: pull["number"].as_u64().unwrap_or_default(),
        url,
        state,
        branch,
        commit,
        base,
        body_tail,
    }
}

fn marker(key: &str) -> String {
    format!("<!-- airlock:{key} -->")
}

impl GitHub {
    pub async fn find_pulls(
        &self,
        repository: &str,
        filter: PullFilter,
    ) -> Result<Vec<Pull>, CallError> {
        let fork_owner = self.fork_owner().await?;
        let mut pulls = Vec::new();
        match &filter {
            PullFilter::FromBranch(branch) => {
                for owner in [owner_of(repository)].into_iter().chain(fork_owner) {
                    pulls.extend(
                        self.pulls_from(repository, owner, branch)
                            .await?
                            .iter()
                            .map(summary_of),
                    );
                }
            }
            PullFilter::OpenWithPrefix(prefix) => {
                let keep = |pull: Value| {
                    is_ours(&pull, fork_owner)
                        .then(|| summary_of(&pull))
                        .filter(|pull| pull.branch.starts_with(prefix))
                };
                pulls = self
                    .api
                    .on(repository)
                    .list(
                        &format!("/repos/{repository}/pulls"),
                        &[FULL_PAGES],
                        "",
                        keep,
                    )
                    .await?;
            }
        }
        pulls.sort_by_key(|pull| std::cmp::Reverse(pull.number));
        Ok(pulls)
    }

    async fn pulls_from(
        &self,
        repository: &str,
        owner: &str,
        branch: &str,
    ) -> Result<Vec<Value>, CallError> {
        check_branch(branch).map_err(CallError::Invalid)?;
        let query = [
            ("state", "all"),
            ("head", &format!("{owner}:{branch}")),
            FULL_PAGES,
        ];
        // A filter that GitHub cannot resolve is ignored, not refused.
        let keep = |pull: Value| comes_from(&pull, owner, branch).then_some(pull);
        self.api
            .on(repository)
            .list(&format!("/repos/{repository}/pulls"), &query, "", keep)
            .await
    }

    pub(crate) async fn pull(&self, repository: &str, number: u64) -> Result<Value, CallError> {
        self.api
            .on(repository)
            .get(&format!("/repos/{repository}/pulls/{number}"))
            .await
    }

    /// One whose branch is in the repository or in the operator's fork.
    pub(crate) async fn own_pull(&self, repository: &str, number: u64) -> Result<Value, CallError> {
        let pull = self.pull(repository, number).await?;
        match is_ours(&pull, self.fork_owner().await?) {
            true => Ok(pull),
            false => Err(CallError::Denied(format!(
                "pull request {number} of {repository} comes from someone else's fork"
            ))),
        }
    }

    pub async fn open_pull(&self, proposal: Proposal<'_>, key: &str) -> Result<Pull, CallError> {
        let Proposal {
            repository,
            branch: name,
            base,
            title,
            body,
        } = proposal;
        let (api, secrets) = (self.api.on(repository), self.secrets());
        let owner = self.fork_owner().await?.unwrap_or(owner_of(repository));
        let earlier = self.pulls_from(repository, owner, name).await?;
        if let Some(done) = earlier
            .iter()
            .find(|pull| text_of(&pull["body"]).contains(&marker(key)))
        {
            return Ok(summary_of(done));
        }
        let body = format!("{}\n\n{}", text::body(&secrets.mask(body)), marker(key));
        let mut fields =
            json!({ "title": text::line(&secrets.mask(title)), "body": body, "base": base });
        if let Some(open) = earlier.iter().find(|pull| pull["state"] == "open") {
            return Ok(summary_of(
                &api.write(
                    Method::PATCH,
                    &format!("/repos/{repository}/pulls/{}", open["number"]),
                    fields,
                )
                .await?,
            ));
        }
        fields["head"] = if self.settings.use_fork {
            format!("{owner}:{name}")
        } else {
            name.to_owned()
        }
        .into();
        // GitHub refuses this on an organization's fork, and else takes it as true.
        if self.settings.fork_organization.is_some() {
            fields["maintainer_can_modify"] = false.into();
            fields["head_repo"] = self
                .work_repository(repository)
                .await?
                .unwrap_or_default()
                .into();
        }
        Ok(summary_of(
            &api.write(Method::POST, &format!("/repos/{repository}/pulls"), fields)
                .await?,
        ))
    }

    pub async fn comment(
        &self,
        remark: Remark<'_>,
        patterns: &[String],
        key: &str,
    ) -> Result<String, CallError> {
        let Remark {
            repository, number, ..
        } = remark;
        if !matches_any(
            patterns,
            text_of(&self.own_pull(repository, number).await?["head"]["ref"]),
        ) {
            return Err(CallError::Denied(format!(
                "the branch of pull request {number} of {repository} is not one that the grant names"
            )));
        }
        let (api, path, secrets) = (
            self.api.on(repository),
            format!("/repos/{repository}/issues/{number}/comments"),
            self.secrets(),
        );
        let is_this = |comment: Value| {
            text_of(&comment["body"])
                .ends_with(&marker(key))
                .then_some(comment)
        };
        let comment = match api.list(&path, &[FULL_PAGES], "", is_this).await?.pop() {
            Some(done) => done,
            None => {
                let body = format!(
                    "{}\n\n{}",
                    text::comment(&secrets.mask(remark.heading), &secrets.mask(remark.text)),
                    marker(key)
                );
                api.write(Method::POST, &path, json!({ "body": body }))
                    .await?
            }
        };
        Ok(text_of(&comment["html_url"]).to_owned())
    }
}

/// The label outlasts a fork that was deleted.
fn comes_from(pull: &Value, owner: &str, branch: &str) -> bool {
    let labelled = text_of(&pull["head"]["label"])
        .split(':')
        .next()
        .unwrap_or_default();
    pull["head"]["ref"] == branch && labelled.eq_ignore_ascii_case(owner)
}

fn is_ours(pull: &Value, fork_owner: Option<&str>) -> bool {
    let head = text_of(&pull["head"]["repo"]["full_name"]);
    !head.is_empty() && pull["base"]["repo"]["full_name"] == head
        || fork_owner.is_some_and(|owner| owner.eq_ignore_ascii_case(owner_of(head)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_strangers_branch_of_the_same_name_is_not_ours() {
        let from =
            |label: &str| json!({ "head": { "label": label, "ref": "fix/x", "repo": null } });
        assert!(comes_from(&from("Bot:fix/x"), "bot", "fix/x"));
        assert!(!comes_from(&from("stranger:fix/x"), "bot", "fix/x"));
        assert!(!comes_from(&from("bot:fix/x"), "bot", "fix/X"));
    }
}
