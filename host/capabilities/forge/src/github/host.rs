//! The guest's side of `airlock:github`. Its records are also what history holds.

use airlock_engine::types::{Call, Error};
use airlock_engine::{CallRequest, Guest};
use airlock_git::PATCH_HANDLE;
use airlock_policy::Target;
use wasmtime::Result;
use wasmtime::component::{HasSelf, Linker};

use super::actions::{
    CHECK_DETAILS, CHECKS, COMMENT, FIND_BRANCH, FIND_PULLS, FORK, OPEN_PULL, PUBLISH,
};
use crate::request_on;

pub(crate) use airlock::github::github as wit;

wasmtime::component::bindgen!({
    path: "../../../wit",
    interfaces: "import airlock:github/github@1.0.0;",
    imports: { default: async | trappable },
    with: { "airlock:types/types": airlock_engine::types },
    additional_derives: [serde::Serialize, serde::Deserialize],
});

pub(crate) fn link(linker: &mut Linker<Guest>) -> Result<()> {
    wit::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)
}

impl wit::Host for Guest {
    async fn start_find_pulls(&mut self, query: wit::PullQuery) -> Result<Call> {
        let request = request_on(&query.repository, &FIND_PULLS, &query);
        self.start(request).await
    }

    async fn finish_find_pulls(&mut self, call: Call) -> Result<Result<Vec<wit::Pull>, Error>> {
        self.finish_as(call, &FIND_PULLS).await
    }

    async fn start_find_branch(&mut self, query: wit::BranchQuery) -> Result<Call> {
        let request = request_on(&query.branch.repository, &FIND_BRANCH, &query);
        self.start(request).await
    }

    async fn finish_find_branch(&mut self, call: Call) -> Result<Result<wit::Standing, Error>> {
        self.finish_as(call, &FIND_BRANCH).await
    }

    async fn start_checks(&mut self, pull: wit::PullNumber) -> Result<Call> {
        let request = request_on(&pull.repository, &CHECKS, &pull);
        self.start(request).await
    }

    async fn finish_checks(&mut self, call: Call) -> Result<Result<wit::Checks, Error>> {
        self.finish_as(call, &CHECKS).await
    }

    async fn start_check_details(&mut self, run: wit::CheckRun) -> Result<Call> {
        let request = request_on(&run.repository, &CHECK_DETAILS, &run);
        self.start(request).await
    }

    async fn finish_check_details(&mut self, call: Call) -> Result<Result<wit::Details, Error>> {
        self.finish_as(call, &CHECK_DETAILS).await
    }

    async fn start_fork(&mut self, base: wit::Branch) -> Result<Call> {
        let request = request_on(&base.repository, &FORK, &base);
        self.start(request).await
    }

    async fn finish_fork(&mut self, call: Call) -> Result<Result<Option<String>, Error>> {
        self.finish_as(call, &FORK).await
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
        let request = request_on(&proposal.branch.repository, &OPEN_PULL, &proposal)
            .on(Target::Named(proposal.branch.name));
        self.start(request).await
    }

    async fn finish_open_pull(&mut self, call: Call) -> Result<Result<wit::Pull, Error>> {
        self.finish_as(call, &OPEN_PULL).await
    }

    async fn start_comment(&mut self, remark: wit::Remark) -> Result<Call> {
        // Only GitHub knows the pull request's branch, so the activity holds it against the grant.
        let request = request_on(&remark.pull.repository, &COMMENT, &remark)
            .granted_by(r#"github::comment_grant("bot/*")"#);
        self.start(request).await
    }

    async fn finish_comment(&mut self, call: Call) -> Result<Result<String, Error>> {
        self.finish_as(call, &COMMENT).await
    }
}
