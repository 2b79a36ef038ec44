//! A backend, a network and a forge that run nothing, and answer as a test tells them to.

use std::sync::Arc;
use std::time::Duration;

use airlock_gateway::Gateway;
use airlock_git::patch::PatchPolicy;
use airlock_git::{Author, Base, Forge, Publication, Revision, Snapshot};
use airlock_machines::{Backend, Exit, Job, JobOutcome, Machine, Purpose};
use airlock_protocol::AuditEntry;
use airlock_types::{CallError, Repository, Setback};
use async_trait::async_trait;
use parking_lot::Mutex;
use tempfile::NamedTempFile;
use tokio_util::sync::CancellationToken;

use crate::Network;
use crate::agent::{Endpoint, Route};
use crate::network::{JobAuthor, RouteRequest};

/// A backend whose one machine is itself.
#[derive(Clone, Default)]
pub struct FakeBackend(pub Arc<Mutex<State>>);

#[derive(Default)]
pub struct State {
    /// What every job prints.
    pub output: String,
    /// Why the machine cannot be found.
    pub trouble: Option<CallError>,
    /// The script of each job so far.
    pub scripts: Vec<String>,
    pub is_destroyed: bool,
}

#[async_trait]
impl Backend for FakeBackend {
    async fn create(&self, _: Purpose, _: Duration) -> Result<Arc<dyn Machine>, CallError> {
        Ok(Arc::new(self.clone()))
    }

    async fn find(&self, _: &str) -> Result<Arc<dyn Machine>, CallError> {
        match &self.0.lock().trouble {
            Some(error) => Err(error.clone()),
            None => Ok(Arc::new(self.clone())),
        }
    }

    fn is_local(&self) -> bool {
        true
    }

    async fn diagnose(&self) -> Result<String, String> {
        Ok("a fake".into())
    }
}

#[async_trait]
impl Machine for FakeBackend {
    fn id(&self) -> &str {
        "m1"
    }

    async fn run(&self, job: Job<'_>, _: &CancellationToken) -> Result<JobOutcome, CallError> {
        let mut state = self.0.lock();
        state.scripts.push(job.script.to_owned());
        if let Some(file) = job.output {
            std::fs::write(file.path, &state.output).unwrap();
        }
        Ok(JobOutcome {
            exit: Exit::Code(0),
            tail: state.output.clone(),
        })
    }

    async fn destroy(&self) {
        self.0.lock().is_destroyed = true;
    }
}

/// A network with no gateway, whose route to the model meters nothing.
pub struct FakeNetwork;

#[async_trait]
impl Network for FakeNetwork {
    fn gateway(&self, _: JobAuthor) -> Result<Option<Arc<Gateway>>, CallError> {
        Ok(None)
    }

    fn describe_route(&self) -> Result<&'static str, String> {
        Ok("is a fake")
    }

    fn has_credential_proxy(&self) -> bool {
        false
    }

    fn check_key_holder(&self, _: &AuditEntry) -> Result<(), CallError> {
        Ok(())
    }

    async fn open_route(
        &self,
        _: RouteRequest<'_>,
        _: &CancellationToken,
    ) -> Result<Route, CallError> {
        Ok(Route::Direct(Endpoint {
            url: "http://model.test/v1".into(),
            key: String::new(),
            headers: Vec::new(),
        }))
    }

    async fn allow_model(&self, _: &dyn Machine, _: &str) -> Result<(), CallError> {
        Ok(())
    }

    async fn forbid_model(&self, _: &dyn Machine) -> Result<(), CallError> {
        Ok(())
    }
}

/// A forge on which every branch is at the commit `abc`.
pub struct FakeForge(pub Author);

#[async_trait]
impl Forge for FakeForge {
    fn author(&self) -> &Author {
        &self.0
    }

    fn patch_policy(&self) -> &PatchPolicy {
        static POLICY: PatchPolicy = PatchPolicy {
            max_bytes: 1000,
            max_files: 10,
            allowed: Vec::new(),
        };
        &POLICY
    }

    async fn is_private(&self, _: &Repository) -> Result<bool, Setback> {
        unreachable!("no call of a sandbox asks this")
    }

    async fn try_checks(&self, _: &Repository, _: &str) -> Result<String, Setback> {
        unreachable!("no call of a sandbox asks this")
    }

    fn parse_repository(&self, name: &str) -> Result<Repository, CallError> {
        name.parse().map_err(CallError::Invalid)
    }

    async fn snapshot(
        &self,
        _: &Repository,
        revision: Revision,
        _: &CancellationToken,
    ) -> Result<Snapshot, Setback> {
        let mut base = Base {
            commit: "abc".into(),
            branch: "main".into(),
            pull: None,
        };
        match revision {
            Revision::DefaultBranch => {}
            Revision::Branch(branch) | Revision::WorkBranch(branch) => base.branch = branch,
            Revision::Commit(earlier) => base = earlier,
            Revision::Pull(number) => base.pull = Some(number),
        }
        let pack = NamedTempFile::new().unwrap();
        Ok(Snapshot { base, pack })
    }

    async fn ensure_fork(&self, _: &Repository, _: &str) -> Result<Option<Repository>, Setback> {
        unreachable!("no call of a sandbox writes to a forge")
    }

    async fn publish(&self, _: Publication<'_>, _: &CancellationToken) -> Result<String, Setback> {
        unreachable!("no call of a sandbox writes to a forge")
    }

    async fn delete_branch(&self, _: &Repository, _: &str) -> Result<(), Setback> {
        unreachable!("no call of a sandbox writes to a forge")
    }
}
