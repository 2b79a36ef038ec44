//! Pull requests.

use airlock_hosting::api::{Answer, encode};
use airlock_hosting::{
    Labelling, Merge, NewPull, Pull, PullState, PullText, Pulls, Source, has_prefix,
};
use airlock_types::{Repository, Setback};
use async_trait::async_trait;
use reqwest::Method;
use serde_json::{Value, json};

use crate::replies::{
    CollaboratorPermission, FullRepository, IssueEvent, IssueReply, PullHead, PullRequest,
};
use crate::{FULL_PAGES, GitHub, route};

impl From<PullRequest> for Pull {
    fn from(pull: PullRequest) -> Self {
        Self {
            number: pull.number,
            url: pull.html_url,
            state: PullState::of(pull.state == "open", pull.merged_at.is_some()),
            title: pull.title,
            description: pull.body.unwrap_or_default(),
            source: source_of(&pull.head, &pull.base.repo.full_name),
            branch: pull.head.branch,
            commit: pull.head.sha,
            base: pull.base.branch,
            is_draft: pull.draft,
            labels: pull.labels.into_iter().map(|label| label.name).collect(),
            closed_at: pull.closed_at,
        }
    }
}

fn source_of(head: &PullHead, repository: &str) -> Source {
    match &head.repo {
        Some(home) if home.full_name == repository => Source::Repository,
        Some(fork) => Source::Fork(fork.full_name.clone()),
        None => match head.label.as_ref().and_then(|label| label.split_once(':')) {
            Some((owner, _)) => Source::DeletedFork(owner.to_owned()),
            None => Source::Elsewhere,
        },
    }
}

impl GitHub {
    async fn pull_request(
        &self,
        repository: &Repository,
        number: u64,
    ) -> Result<PullRequest, Setback> {
        let path = route(repository, &format!("/pulls/{number}"));
        self.api.on(repository).get(&path, &[]).await
    }

    async fn edit_pull(
        &self,
        repository: &Repository,
        number: u64,
        fields: Value,
    ) -> Result<Pull, Setback> {
        let path = route(repository, &format!("/pulls/{number}"));
        let api = self.api.on(repository);
        let edited: PullRequest = api.write(Method::PATCH, &path, fields).await?;
        Ok(edited.into())
    }

    /// Chooses among the ways that a repository allows. One commit suits a linear history too.
    async fn merge_method(&self, repository: &Repository) -> Result<&'static str, Setback> {
        let api = self.api.on(repository);
        let settings: FullRepository = api.get(&route(repository, ""), &[]).await?;
        Ok(if settings.allow_squash_merge != Some(false) {
            "squash"
        } else if settings.allow_merge_commit != Some(false) {
            "merge"
        } else {
            "rebase"
        })
    }
}

#[async_trait]
impl Pulls for GitHub {
    async fn open_pulls(
        &self,
        repository: &Repository,
        prefixes: &[String],
    ) -> Result<Vec<Pull>, Setback> {
        let keep = |pull: PullRequest| has_prefix(&pull.head.branch, prefixes).then(|| pull.into());
        let path = route(repository, "/pulls");
        self.api
            .on(repository)
            .list(&path, &[FULL_PAGES], keep)
            .await
    }

    async fn pulls_from(
        &self,
        repository: &Repository,
        fork_owner: Option<&str>,
        branches: &[String],
    ) -> Result<Vec<Pull>, Setback> {
        let path = route(repository, "/pulls");
        let keep = |pull: PullRequest| Some(Pull::from(pull));
        let mut pulls = Vec::new();
        for owner in fork_owner.into_iter().chain([repository.owner()]) {
            for branch in branches {
                let head = format!("{owner}:{branch}");
                let query = [("state", "all"), ("head", &head), FULL_PAGES];
                pulls.extend(self.api.on(repository).list(&path, &query, keep).await?);
            }
        }
        Ok(pulls)
    }

    async fn pull(&self, repository: &Repository, number: u64) -> Result<Pull, Setback> {
        Ok(self.pull_request(repository, number).await?.into())
    }

    async fn create_pull(
        &self,
        repository: &Repository,
        new: NewPull<'_>,
    ) -> Result<Pull, Setback> {
        let mut fields = json!({
            "title": new.text.title,
            "body": new.text.description,
            "base": new.text.base,
            "head": new.branch,
            "draft": new.is_draft,
        });
        if new.home != repository {
            fields["head"] = format!("{}:{}", new.home.owner(), new.branch).into();
        }
        if new.is_from_organization {
            // GitHub takes this as true unless told otherwise, and refuses that on such a fork.
            fields["maintainer_can_modify"] = false.into();
            fields["head_repo"] = new.home.path().into();
        }
        let path = route(repository, "/pulls");
        let api = self.api.on(repository);
        let opened: PullRequest = api.write(Method::POST, &path, fields).await?;
        Ok(opened.into())
    }

    async fn update_pull(
        &self,
        repository: &Repository,
        pull: &Pull,
        text: PullText<'_>,
    ) -> Result<Pull, Setback> {
        let fields = json!({ "title": text.title, "body": text.description, "base": text.base });
        self.edit_pull(repository, pull.number, fields).await
    }

    async fn close_pull(
        &self,
        repository: &Repository,
        number: u64,
        description: &str,
    ) -> Result<Pull, Setback> {
        let fields = json!({ "state": "closed", "body": description });
        self.edit_pull(repository, number, fields).await
    }

    async fn request_review(
        &self,
        repository: &Repository,
        number: u64,
        reviewer: &str,
    ) -> Result<Answer, Setback> {
        let body = match reviewer.split_once('/') {
            Some((_, team)) => json!({ "team_reviewers": [team] }),
            None => json!({ "reviewers": [reviewer] }),
        };
        let path = route(repository, &format!("/pulls/{number}/requested_reviewers"));
        let api = self.api.on(repository);
        api.attempt(Method::POST, &path, Some(body), &[422]).await
    }

    async fn assign(
        &self,
        repository: &Repository,
        number: u64,
        user: &str,
    ) -> Result<Answer, Setback> {
        let path = route(repository, &format!("/issues/{number}/assignees"));
        let body = json!({ "assignees": [user] });
        let issue: IssueReply = self
            .api
            .on(repository)
            .write(Method::POST, &path, body)
            .await?;
        // GitHub passes over whoever it will not assign.
        let mut assignees = issue.assignees.iter().flatten();
        let is_assigned = assignees.any(|assignee| assignee.login.eq_ignore_ascii_case(user));
        Ok(Answer::by_effect(is_assigned))
    }

    async fn labellings(
        &self,
        repository: &Repository,
        number: u64,
    ) -> Result<Vec<Labelling>, Setback> {
        let labelling_of = |event: IssueEvent| {
            Some(Labelling {
                label: event.label.filter(|_| event.event == "labeled")?.name,
                user: event.actor?.login,
                at: event.created_at,
            })
        };
        let path = route(repository, &format!("/issues/{number}/events"));
        self.api
            .on(repository)
            .list(&path, &[FULL_PAGES], labelling_of)
            .await
    }

    /// The role `triage` may add labels too, and counts as `read` here. An App's bot is no user.
    async fn is_by_writer(
        &self,
        repository: &Repository,
        labelling: &Labelling,
    ) -> Result<bool, Setback> {
        let user = encode(&labelling.user);
        let path = route(repository, &format!("/collaborators/{user}/permission"));
        let found: Option<CollaboratorPermission> =
            self.api.on(repository).find(&path, &[]).await?;
        Ok(found.is_some_and(|found| matches!(found.permission.as_str(), "admin" | "write")))
    }

    async fn merge(&self, repository: &Repository, pull: &Pull) -> Result<Merge, Setback> {
        // An administrator's token would merge past the rules, so GitHub is first asked about those.
        let state = self
            .pull_request(repository, pull.number)
            .await?
            .mergeable_state;
        let said = || format!("GitHub calls it `{state}`");
        match state.as_str() {
            "clean" | "has_hooks" => {}
            "unknown" => return Ok(Merge::Undecided(said())),
            _ => return Ok(Merge::Refused(said())),
        }
        let body =
            json!({ "sha": pull.commit, "merge_method": self.merge_method(repository).await? });
        let path = route(repository, &format!("/pulls/{}/merge", pull.number));
        let api = self.api.on(repository);
        let answer = api.attempt(Method::PUT, &path, Some(body), &[403, 405, 409, 422]);
        Ok(answer.await?.into())
    }

    async fn try_pulls(&self, repository: &Repository, base: &str) -> Result<(), Setback> {
        let body = json!({ "title": "Never opened", "head": base, "base": base });
        let path = route(repository, "/pulls");
        let api = self.api.on(repository);
        api.attempt(Method::POST, &path, Some(body), &[422]).await?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A pull request into acme/shop from the branch `fix/x` of a fork that was deleted.
    fn orphan() -> Value {
        json!({
            "number": 7,
            "html_url": "https://github.test/acme/shop/pull/7",
            "state": "open",
            "title": "Fix",
            "labels": [],
            "head": { "label": null, "ref": "fix/x", "sha": "abc", "repo": null },
            "base": { "ref": "main", "repo": { "full_name": "acme/shop" } },
        })
    }

    fn read(reply: Value) -> Pull {
        serde_json::from_value::<PullRequest>(reply).unwrap().into()
    }

    #[test]
    fn a_deleted_fork_is_known_by_its_label_alone() {
        let mut reply = orphan();
        assert_eq!(read(reply.clone()).source, Source::Elsewhere);
        reply["head"]["label"] = "bot:fix/x".into();
        assert_eq!(read(reply).source, Source::DeletedFork("bot".into()));
    }

    #[test]
    fn a_closed_pull_request_is_merged_only_if_it_says_when() {
        for (state, merged_at, expected) in [
            ("open", None, PullState::Open),
            ("closed", None, PullState::Closed),
            ("closed", Some("2026-01-01T00:00:00Z"), PullState::Merged),
        ] {
            let mut reply = orphan();
            reply["state"] = state.into();
            reply["merged_at"] = merged_at.into();
            assert_eq!(read(reply).state, expected);
        }
    }
}
