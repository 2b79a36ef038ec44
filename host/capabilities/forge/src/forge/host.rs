//! The guest's side of `airlock:forge`. Its records are also what history holds.

use airlock_engine::types::{Call, Error};
use airlock_engine::{CallRequest, Guest};
use airlock_git::PATCH_HANDLE;
use airlock_policy::{Action, Target};
use serde::Serialize;
use wasmtime::Result;
use wasmtime::component::{HasSelf, Linker};

use super::actions::*;
use crate::request_on;

pub(crate) use airlock::forge::forge as wit;

wasmtime::component::bindgen!({
    path: "../../../wit",
    interfaces: "import airlock:forge/forge@1.0.0;",
    imports: { default: async | trappable },
    with: { "airlock:types/types": airlock_engine::types },
    additional_derives: [serde::Serialize, serde::Deserialize],
});

pub(crate) fn link(linker: &mut Linker<Guest>) -> Result<()> {
    wit::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)
}

/// Makes the request for a call that writes a branch.
fn on_branch(
    branch: &wit::Branch,
    action: &'static Action,
    arguments: &impl Serialize,
) -> CallRequest {
    request_on(&branch.repository, action, arguments).on(Target::Named(branch.name.clone()))
}

/// Makes the request for a call that changes a pull request. Only the forge knows its branch, so
/// the activity holds that against the grant.
fn on_pull(
    pull: &wit::PullNumber,
    action: &'static Action,
    arguments: &impl Serialize,
) -> CallRequest {
    let grant = format!(r#"forge::{}_grant("bot/*")"#, action.name);
    request_on(&pull.repository, action, arguments).granted_by(grant)
}

impl wit::Host for Guest {
    async fn start_list_repositories(&mut self, glob: String) -> Result<Call> {
        self.start(request_on(&glob, &LIST_REPOSITORIES, &glob))
            .await
    }

    async fn finish_list_repositories(
        &mut self,
        call: Call,
    ) -> Result<Result<Vec<wit::Summary>, Error>> {
        self.finish_as(call, &LIST_REPOSITORIES).await
    }

    async fn start_describe(&mut self, place: wit::Place) -> Result<Call> {
        self.start(request_on(&place.repository, &DESCRIBE, &place))
            .await
    }

    async fn finish_describe(&mut self, call: Call) -> Result<Result<wit::Description, Error>> {
        self.finish_as(call, &DESCRIBE).await
    }

    async fn start_read_file(&mut self, query: wit::FileQuery) -> Result<Call> {
        self.start(request_on(&query.place.repository, &READ_FILE, &query))
            .await
    }

    async fn finish_read_file(&mut self, call: Call) -> Result<Result<Option<String>, Error>> {
        self.finish_as(call, &READ_FILE).await
    }

    async fn start_find_pulls(&mut self, query: wit::PullQuery) -> Result<Call> {
        self.start(request_on(&query.repository, &FIND_PULLS, &query))
            .await
    }

    async fn finish_find_pulls(&mut self, call: Call) -> Result<Result<Vec<wit::Pull>, Error>> {
        self.finish_as(call, &FIND_PULLS).await
    }

    async fn start_inspect_pull(&mut self, pull: wit::PullNumber) -> Result<Call> {
        self.start(request_on(&pull.repository, &INSPECT_PULL, &pull))
            .await
    }

    async fn finish_inspect_pull(&mut self, call: Call) -> Result<Result<wit::Inspection, Error>> {
        self.finish_as(call, &INSPECT_PULL).await
    }

    async fn start_find_labeller(&mut self, query: wit::LabelQuery) -> Result<Call> {
        self.start(request_on(&query.pull.repository, &FIND_LABELLER, &query))
            .await
    }

    async fn finish_find_labeller(&mut self, call: Call) -> Result<Result<Option<String>, Error>> {
        self.finish_as(call, &FIND_LABELLER).await
    }

    async fn start_find_obstacle(&mut self, work: wit::WorkBranch) -> Result<Call> {
        self.start(request_on(&work.branch.repository, &FIND_OBSTACLE, &work))
            .await
    }

    async fn finish_find_obstacle(&mut self, call: Call) -> Result<Result<Option<String>, Error>> {
        self.finish_as(call, &FIND_OBSTACLE).await
    }

    async fn start_checks(&mut self, pull: wit::PullNumber) -> Result<Call> {
        self.start(request_on(&pull.repository, &CHECKS, &pull))
            .await
    }

    async fn finish_checks(&mut self, call: Call) -> Result<Result<wit::Checks, Error>> {
        self.finish_as(call, &CHECKS).await
    }

    async fn start_check_details(&mut self, run: wit::CheckRun) -> Result<Call> {
        self.start(request_on(&run.repository, &CHECK_DETAILS, &run))
            .await
    }

    async fn finish_check_details(&mut self, call: Call) -> Result<Result<wit::Details, Error>> {
        self.finish_as(call, &CHECK_DETAILS).await
    }

    async fn start_failing_checks(&mut self, branch: wit::Branch) -> Result<Call> {
        self.start(request_on(&branch.repository, &FAILING_CHECKS, &branch))
            .await
    }

    async fn finish_failing_checks(&mut self, call: Call) -> Result<Result<Vec<String>, Error>> {
        self.finish_as(call, &FAILING_CHECKS).await
    }

    async fn start_fork(&mut self, base: wit::Branch) -> Result<Call> {
        self.start(request_on(&base.repository, &FORK, &base)).await
    }

    async fn finish_fork(&mut self, call: Call) -> Result<Result<Option<String>, Error>> {
        self.finish_as(call, &FORK).await
    }

    async fn start_try_branch(&mut self, work: wit::WorkBranch) -> Result<Call> {
        self.start(on_branch(&work.branch, &TRY_BRANCH, &work))
            .await
    }

    async fn finish_try_branch(&mut self, call: Call) -> Result<Result<(), Error>> {
        self.finish_as(call, &TRY_BRANCH).await
    }

    async fn start_publish(&mut self, publication: wit::Publication) -> Result<Call> {
        let request = CallRequest::new(&PUBLISH, "", &publication)
            .using(publication.patch, PATCH_HANDLE)
            .on(Target::Named(publication.branch));
        self.start(request).await
    }

    async fn finish_publish(&mut self, call: Call) -> Result<Result<String, Error>> {
        self.finish_as(call, &PUBLISH).await
    }

    async fn start_open_pull(&mut self, proposal: wit::Proposal) -> Result<Call> {
        self.start(on_branch(&proposal.branch.branch, &OPEN_PULL, &proposal))
            .await
    }

    async fn finish_open_pull(&mut self, call: Call) -> Result<Result<wit::Pull, Error>> {
        self.finish_as(call, &OPEN_PULL).await
    }

    async fn start_assign(&mut self, assignment: wit::Assignment) -> Result<Call> {
        self.start(on_pull(&assignment.pull, &ASSIGN, &assignment))
            .await
    }

    async fn finish_assign(&mut self, call: Call) -> Result<Result<Vec<String>, Error>> {
        self.finish_as(call, &ASSIGN).await
    }

    async fn start_comment(&mut self, remark: wit::Remark) -> Result<Call> {
        self.start(on_pull(&remark.pull, &COMMENT, &remark)).await
    }

    async fn finish_comment(&mut self, call: Call) -> Result<Result<String, Error>> {
        self.finish_as(call, &COMMENT).await
    }

    async fn start_close_pull(&mut self, closing: wit::Closing) -> Result<Call> {
        self.start(on_pull(&closing.pull, &CLOSE_PULL, &closing))
            .await
    }

    async fn finish_close_pull(&mut self, call: Call) -> Result<Result<wit::Pull, Error>> {
        self.finish_as(call, &CLOSE_PULL).await
    }

    async fn start_merge(&mut self, request: wit::MergeRequest) -> Result<Call> {
        self.start(on_pull(&request.pull, &MERGE, &request)).await
    }

    async fn finish_merge(&mut self, call: Call) -> Result<Result<Option<String>, Error>> {
        self.finish_as(call, &MERGE).await
    }

    async fn start_find_issues(&mut self, query: wit::IssueQuery) -> Result<Call> {
        self.start(request_on(&query.repository, &FIND_ISSUES, &query))
            .await
    }

    async fn finish_find_issues(&mut self, call: Call) -> Result<Result<Vec<wit::Issue>, Error>> {
        self.finish_as(call, &FIND_ISSUES).await
    }

    async fn start_open_issue(&mut self, issue: wit::NewIssue) -> Result<Call> {
        self.start(request_on(&issue.repository, &OPEN_ISSUE, &issue))
            .await
    }

    async fn finish_open_issue(&mut self, call: Call) -> Result<Result<wit::Issue, Error>> {
        self.finish_as(call, &OPEN_ISSUE).await
    }

    async fn start_close_issue(&mut self, closing: wit::IssueClosing) -> Result<Call> {
        self.start(request_on(&closing.repository, &CLOSE_ISSUE, &closing))
            .await
    }

    async fn finish_close_issue(&mut self, call: Call) -> Result<Result<wit::Issue, Error>> {
        self.finish_as(call, &CLOSE_ISSUE).await
    }
}
