//! Merge requests.

use airlock_hosting::api::{Access, Answer, Query};
use airlock_hosting::{
    Labelling, Merge, NewPull, Pull, PullState, PullText, Pulls, Source, has_prefix,
};
use airlock_types::{Repository, Setback};
use async_trait::async_trait;
use reqwest::Method;
use serde_json::{Value, json};

use crate::replies::{LabelEvent, Member, MergeRequest, Project, User};
use crate::{FULL_PAGES, GitLab, route};

const DRAFT_PREFIX: &str = "Draft: ";
/// The lowest role that may push.
const DEVELOPER: u32 = 30;
/// What GitLab says while it works out whether it can merge.
const UNDECIDED: [&str; 4] = ["approvals_syncing", "checking", "preparing", "unchecked"];

/// The people of a merge request that a user can be added to.
#[derive(Clone, Copy)]
enum People {
    Reviewers,
    Assignees,
}

impl People {
    fn of(self, request: &MergeRequest) -> Vec<u64> {
        let users = match self {
            Self::Reviewers => &request.reviewers,
            Self::Assignees => &request.assignees,
        };
        users.iter().map(|user| user.id).collect()
    }

    fn field(self) -> &'static str {
        match self {
            Self::Reviewers => "reviewer_ids",
            Self::Assignees => "assignee_ids",
        }
    }
}

fn title_of(text: PullText<'_>, is_draft: bool) -> String {
    let prefix = if is_draft { DRAFT_PREFIX } else { "" };
    format!("{prefix}{}", text.title)
}

fn request_route(repository: &Repository, number: u64, rest: &str) -> String {
    route(repository, &format!("/merge_requests/{number}{rest}"))
}

impl GitLab {
    pub(crate) async fn merge_request(
        &self,
        repository: &Repository,
        number: u64,
    ) -> Result<MergeRequest, Setback> {
        let path = request_route(repository, number, "");
        self.api.on(repository).get(&path, &[]).await
    }

    async fn edit(
        &self,
        repository: &Repository,
        number: u64,
        fields: Value,
    ) -> Result<MergeRequest, Setback> {
        let path = request_route(repository, number, "");
        self.api
            .on(repository)
            .write(Method::PUT, &path, fields)
            .await
    }

    async fn pull_of(&self, request: MergeRequest) -> Result<Pull, Setback> {
        Ok(Pull {
            source: self.source_of(&request).await?,
            number: request.iid,
            url: request.web_url,
            // It is locked for the moment of its merge.
            state: PullState::of(
                matches!(request.state.as_str(), "opened" | "locked"),
                request.state == "merged",
            ),
            title: request.title,
            description: request.description.unwrap_or_default(),
            branch: request.source_branch,
            commit: request.sha.unwrap_or_default(),
            base: request.target_branch,
            is_draft: request.draft,
            labels: request.labels,
            closed_at: request.closed_at,
        })
    }

    /// A merge request has only the number of its fork.
    async fn source_of(&self, request: &MergeRequest) -> Result<Source, Setback> {
        let Some(id) = request.source_project_id else {
            let author = request
                .author
                .as_ref()
                .map(|author| author.username.clone());
            return Ok(author.map_or(Source::Elsewhere, Source::DeletedFork));
        };
        if id == request.target_project_id {
            return Ok(Source::Repository);
        }
        let api = self.api.with(Access::Account);
        let fork: Option<Project> = api.find(&format!("/projects/{id}"), &[]).await?;
        Ok(fork.map_or(Source::Elsewhere, |fork| {
            Source::Fork(fork.path_with_namespace)
        }))
    }

    async fn search(
        &self,
        repository: &Repository,
        query: Query<'_>,
        prefixes: &[String],
    ) -> Result<Vec<Pull>, Setback> {
        let keep =
            |request: MergeRequest| has_prefix(&request.source_branch, prefixes).then_some(request);
        let path = route(repository, "/merge_requests");
        let query = [query, &[FULL_PAGES]].concat();
        let mut pulls = Vec::new();
        for request in self.api.on(repository).list(&path, &query, keep).await? {
            pulls.push(self.pull_of(request).await?);
        }
        Ok(pulls)
    }

    async fn user_id(&self, name: &str) -> Result<Option<u64>, Setback> {
        let api = self.api.with(Access::Account);
        let users: Vec<User> = api.get("/users", &[("username", name)]).await?;
        Ok(users.first().map(|user| user.id))
    }

    /// The list replaces the one before. GitLab passes over what it will not take, and its free
    /// edition takes one person.
    async fn add_person(
        &self,
        repository: &Repository,
        number: u64,
        people: People,
        name: &str,
    ) -> Result<Answer, Setback> {
        let Some(id) = self.user_id(name).await? else {
            return Ok(Answer::Refused("GitLab has no such user".into()));
        };
        let mut ids = people.of(&self.merge_request(repository, number).await?);
        if !ids.contains(&id) {
            ids.push(id);
            ids = people.of(&self
                .edit(repository, number, json!({ people.field(): ids }))
                .await?);
        }
        Ok(Answer::by_effect(ids.contains(&id)))
    }
}

#[async_trait]
impl Pulls for GitLab {
    async fn open_pulls(
        &self,
        repository: &Repository,
        prefixes: &[String],
    ) -> Result<Vec<Pull>, Setback> {
        self.search(repository, &[("state", "opened")], prefixes)
            .await
    }

    async fn pulls_from(
        &self,
        repository: &Repository,
        _: Option<&str>,
        branches: &[String],
    ) -> Result<Vec<Pull>, Setback> {
        let mut pulls = Vec::new();
        for branch in branches {
            let query = [("state", "all"), ("source_branch", branch)];
            pulls.extend(self.search(repository, &query, branches).await?);
        }
        Ok(pulls)
    }

    async fn pull(&self, repository: &Repository, number: u64) -> Result<Pull, Setback> {
        self.pull_of(self.merge_request(repository, number).await?)
            .await
    }

    /// It is asked of the project that has the branch.
    async fn create_pull(
        &self,
        repository: &Repository,
        new: NewPull<'_>,
    ) -> Result<Pull, Setback> {
        let fields = json!({
            "title": title_of(new.text, new.is_draft),
            "description": new.text.description,
            "source_branch": new.branch,
            "target_branch": new.text.base,
            "target_project_id": self.project(repository).await?.id,
            "remove_source_branch": true,
        });
        let path = route(new.home, "/merge_requests");
        self.pull_of(
            self.api
                .on(new.home)
                .write(Method::POST, &path, fields)
                .await?,
        )
        .await
    }

    async fn update_pull(
        &self,
        repository: &Repository,
        pull: &Pull,
        text: PullText<'_>,
    ) -> Result<Pull, Setback> {
        let fields = json!({
            "title": title_of(text, pull.is_draft),
            "description": text.description,
            "target_branch": text.base,
        });
        self.pull_of(self.edit(repository, pull.number, fields).await?)
            .await
    }

    async fn close_pull(
        &self,
        repository: &Repository,
        number: u64,
        description: &str,
    ) -> Result<Pull, Setback> {
        let fields = json!({ "state_event": "close", "description": description });
        self.pull_of(self.edit(repository, number, fields).await?)
            .await
    }

    async fn request_review(
        &self,
        repository: &Repository,
        number: u64,
        reviewer: &str,
    ) -> Result<Answer, Setback> {
        self.add_person(repository, number, People::Reviewers, reviewer)
            .await
    }

    async fn assign(
        &self,
        repository: &Repository,
        number: u64,
        user: &str,
    ) -> Result<Answer, Setback> {
        self.add_person(repository, number, People::Assignees, user)
            .await
    }

    async fn labellings(
        &self,
        repository: &Repository,
        number: u64,
    ) -> Result<Vec<Labelling>, Setback> {
        let labelling_of = |event: LabelEvent| {
            Some(Labelling {
                label: event.label.filter(|_| event.action == "add")?.name,
                user: event.user?.username,
                at: event.created_at,
            })
        };
        let path = request_route(repository, number, "/resource_label_events");
        let mut labellings = self
            .api
            .on(repository)
            .list(&path, &[FULL_PAGES], labelling_of)
            .await?;
        labellings.sort_by_key(|labelling| labelling.at);
        Ok(labellings)
    }

    async fn is_by_writer(
        &self,
        repository: &Repository,
        labelling: &Labelling,
    ) -> Result<bool, Setback> {
        let Some(id) = self.user_id(&labelling.user).await? else {
            return Ok(false);
        };
        let path = route(repository, &format!("/members/all/{id}"));
        let member: Option<Member> = self.api.on(repository).find(&path, &[]).await?;
        Ok(member.is_some_and(|member| member.access_level >= DEVELOPER))
    }

    async fn merge(&self, repository: &Repository, pull: &Pull) -> Result<Merge, Setback> {
        let request = self.merge_request(repository, pull.number).await?;
        let status = request.detailed_merge_status.unwrap_or_default();
        let said = || format!("GitLab calls it `{status}`");
        match status.as_str() {
            "mergeable" => {}
            status if UNDECIDED.contains(&status) => return Ok(Merge::Undecided(said())),
            _ => return Ok(Merge::Refused(said())),
        }
        let path = request_route(repository, pull.number, "/merge");
        let body = json!({ "sha": pull.commit });
        // Its 401 here says that this user may not merge into the branch.
        let refusals = &[401, 405, 406, 409, 422];
        Ok(self
            .api
            .on(repository)
            .attempt(Method::PUT, &path, Some(body), refusals)
            .await?
            .into())
    }

    /// One scope covers all writes, and the branch that is tried next proves it.
    async fn try_pulls(&self, _: &Repository, _: &str) -> Result<(), Setback> {
        Ok(())
    }
}
