//! Pull requests.

use airlock_hosting::api::Answer;
use airlock_hosting::{
    Labelling, Merge, NewPull, Pull, PullState, PullText, Pulls, Repositories, Source, has_prefix,
};
use airlock_types::{Repository, Setback};
use async_trait::async_trait;
use reqwest::Method;
use serde_json::{Value, json};

use crate::replies::{PullRequest, Repo, TimelineEvent, names_of};
use crate::{FULL_PAGES, Gitea, route};

/// What a draft's title begins with, unless the forge's operator has chosen other words.
const DRAFT_PREFIX: &str = "WIP: ";
/// Gitea's words both while it works out whether it can merge, and once it has found a conflict.
const NOT_YET: &str = "try again later";

impl From<PullRequest> for Pull {
    fn from(pull: PullRequest) -> Self {
        Self {
            source: source_of(&pull),
            number: pull.number,
            url: pull.html_url,
            state: PullState::of(pull.state == "open", pull.merged),
            title: pull.title,
            description: pull.body,
            branch: pull.head.label,
            commit: pull.head.sha,
            base: pull.base.label,
            is_draft: pull.draft,
            labels: names_of(pull.labels),
            closed_at: pull.closed_at,
        }
    }
}

fn source_of(pull: &PullRequest) -> Source {
    let is_base = |path: &String| {
        pull.base
            .repo
            .as_ref()
            .is_some_and(|base| base.full_name == *path)
    };
    match &pull.head.repo {
        _ if pull.head.label.is_empty() => Source::Elsewhere,
        Some(home) if is_base(&home.full_name) => Source::Repository,
        Some(fork) => Source::Fork(fork.full_name.clone()),
        None => match &pull.user {
            Some(user) => Source::DeletedFork(user.login.clone()),
            None => Source::Elsewhere,
        },
    }
}

fn title_of(text: PullText<'_>, is_draft: bool) -> String {
    let prefix = if is_draft { DRAFT_PREFIX } else { "" };
    format!("{prefix}{}", text.title)
}

impl Gitea {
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
}

#[async_trait]
impl Pulls for Gitea {
    async fn open_pulls(
        &self,
        repository: &Repository,
        prefixes: &[String],
    ) -> Result<Vec<Pull>, Setback> {
        let keep = |pull: PullRequest| has_prefix(&pull.head.label, prefixes).then(|| pull.into());
        let query = [("state", "open"), FULL_PAGES];
        self.api
            .on(repository)
            .list(&route(repository, "/pulls"), &query, keep)
            .await
    }

    /// Gitea cannot search by branch, so it is asked for all that the token's user has opened.
    async fn pulls_from(
        &self,
        repository: &Repository,
        _: Option<&str>,
        branches: &[String],
    ) -> Result<Vec<Pull>, Setback> {
        let login = self.login.get_or_try_init(|| self.whoami()).await?;
        let query = [("state", "all"), ("poster", login), FULL_PAGES];
        let keep = |pull: PullRequest| branches.contains(&pull.head.label).then(|| pull.into());
        self.api
            .on(repository)
            .list(&route(repository, "/pulls"), &query, keep)
            .await
    }

    async fn pull(&self, repository: &Repository, number: u64) -> Result<Pull, Setback> {
        Ok(self.pull_request(repository, number).await?.into())
    }

    async fn create_pull(
        &self,
        repository: &Repository,
        new: NewPull<'_>,
    ) -> Result<Pull, Setback> {
        let head = if new.home == repository {
            new.branch.to_owned()
        } else {
            format!("{}:{}", new.home.owner(), new.branch)
        };
        let fields = json!({
            "title": title_of(new.text, new.is_draft),
            "body": new.text.description,
            "base": new.text.base,
            "head": head,
        });
        let api = self.api.on(repository);
        let opened: PullRequest = api
            .write(Method::POST, &route(repository, "/pulls"), fields)
            .await?;
        Ok(opened.into())
    }

    async fn update_pull(
        &self,
        repository: &Repository,
        pull: &Pull,
        text: PullText<'_>,
    ) -> Result<Pull, Setback> {
        let title = title_of(text, pull.is_draft);
        let fields = json!({ "title": title, "body": text.description, "base": text.base });
        self.edit_pull(repository, pull.number, fields).await
    }

    async fn close_pull(
        &self,
        repository: &Repository,
        number: u64,
        description: &str,
    ) -> Result<Pull, Setback> {
        let fields = json!({ "body": description, "state": "closed" });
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
        self.api
            .on(repository)
            .attempt(Method::POST, &path, Some(body), &[404, 422])
            .await
    }

    /// The list replaces the one before, and a name that Gitea does not know gives a 500.
    async fn assign(
        &self,
        repository: &Repository,
        number: u64,
        user: &str,
    ) -> Result<Answer, Setback> {
        let assignees = || async {
            let users = self.pull_request(repository, number).await?.assignees;
            let logins = users.into_iter().flatten().map(|user| user.login);
            Ok::<Vec<String>, Setback>(logins.collect())
        };
        let mut wanted = assignees().await?;
        wanted.push(user.to_owned());
        let path = route(repository, &format!("/pulls/{number}"));
        let body = json!({ "assignees": wanted });
        let api = self.api.on(repository);
        api.attempt(Method::PATCH, &path, Some(body), &[403, 422, 500])
            .await?;
        let is_assigned = assignees()
            .await?
            .iter()
            .any(|own| own.eq_ignore_ascii_case(user));
        Ok(Answer::by_effect(is_assigned))
    }

    async fn labellings(
        &self,
        repository: &Repository,
        number: u64,
    ) -> Result<Vec<Labelling>, Setback> {
        let labelling_of = |event: TimelineEvent| {
            let is_addition = event.kind == "label" && event.body == "1";
            Some(Labelling {
                label: event.label.filter(|_| is_addition)?.name,
                user: event.user?.login,
                at: event.created_at,
            })
        };
        let path = route(repository, &format!("/issues/{number}/timeline"));
        let api = self.api.on(repository);
        let events = api.list_unlinked(&path, &[FULL_PAGES], Option::<Vec<_>>::unwrap_or_default);
        Ok(events.await?.into_iter().filter_map(labelling_of).collect())
    }

    /// Gitea lets nobody else label a pull request, and tells a user's rights only to administrators.
    async fn is_by_writer(&self, _: &Repository, _: &Labelling) -> Result<bool, Setback> {
        Ok(true)
    }

    /// Without `force_merge`, Gitea holds an administrator to the rules too.
    async fn merge(&self, repository: &Repository, pull: &Pull) -> Result<Merge, Setback> {
        let api = self.api.on(repository);
        let repo: Repo = api.get(&route(repository, ""), &[]).await?;
        let body = json!({ "Do": repo.default_merge_style, "head_commit_id": pull.commit });
        let path = route(repository, &format!("/pulls/{}/merge", pull.number));
        Ok(
            match api
                .attempt(Method::POST, &path, Some(body), &[403, 405, 409])
                .await?
            {
                Answer::Refused(said) if said.contains(NOT_YET) => Merge::Undecided(said),
                answer => answer.into(),
            },
        )
    }

    /// Comments and labels need a scope of their own. Pull requests have that of a push.
    async fn try_pulls(&self, repository: &Repository, _: &str) -> Result<(), Setback> {
        let path = route(repository, "/issues/0/comments");
        let api = self.api.on(repository);
        api.attempt(Method::POST, &path, Some(json!({})), &[404, 422])
            .await?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pull_request_that_was_pushed_with_no_branch_is_a_strangers() {
        let side = |label| json!({ "label": label, "sha": "abc", "repo": { "full_name": "a/b" } });
        let reply = json!({
            "number": 1, "html_url": "", "state": "open", "merged": false, "title": "", "body": "",
            "head": side(""), "base": side("main"),
        });
        let pull = serde_json::from_value(reply).unwrap();
        assert_eq!(source_of(&pull), Source::Elsewhere);
    }
}
