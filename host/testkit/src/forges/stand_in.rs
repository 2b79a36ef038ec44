//! A running stand-in, and what people do on it.

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use super::{GITHUB_TOKEN, GITLAB_TOKEN, Issue, Label, Pull, TestForge, World, github, server};
use crate::Loopback;

/// A stand-in for GitHub or GitLab. Dropping it fails the test if any request or reply broke the
/// forge's description.
pub struct ForgeStandIn {
    server: Loopback,
    world: Arc<Mutex<World>>,
}

impl ForgeStandIn {
    /// Starts a GitHub with no repositories.
    pub fn github() -> Self {
        github::load_description();
        Self::start(GITHUB_TOKEN)
    }

    /// Starts a GitLab with no projects.
    pub fn gitlab() -> Self {
        Self::start(GITLAB_TOKEN)
    }

    fn start(token: &'static str) -> Self {
        let world = Arc::new(Mutex::new(World::new(token)));
        let server = Loopback::serve(|url| {
            world.lock().url = url.to_owned();
            server::router(world.clone())
        });
        Self { server, world }
    }

    /// Gives the URL of GitHub's REST API, which lies where an Enterprise Server has it.
    pub fn api_url(&self) -> String {
        format!("{}/api/v3", self.server.url)
    }

    /// Locks what it holds. No request is answered meanwhile.
    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock()
    }

    fn with_pull(&self, path: &str, number: u64, change: impl FnOnce(&mut Pull)) {
        let mut world = self.world();
        let place = world.place_of_pull(path, &number.to_string());
        change(&mut world.pulls[place.expect("there is such a pull request")]);
    }
}

impl Drop for ForgeStandIn {
    fn drop(&mut self) {
        let violations = std::mem::take(&mut self.world().violations);
        assert!(
            violations.is_empty() || std::thread::panicking(),
            "the forge's description was broken: {violations:#?}"
        );
    }
}

impl TestForge for ForgeStandIn {
    fn kind(&self) -> &'static str {
        if self.world().is_gitlab() {
            "gitlab"
        } else {
            "github"
        }
    }

    fn url(&self) -> String {
        self.server.url.clone()
    }

    fn token(&self) -> String {
        self.world().token.into()
    }

    fn reading_token(&self) -> String {
        self.world()
            .permissions
            .retain(|permission| permission.ends_with("=read"));
        self.token()
    }

    fn owner(&self) -> String {
        if self.world().is_gitlab() {
            "acme/web"
        } else {
            "acme"
        }
        .into()
    }

    fn requests(&self) -> Vec<String> {
        self.world().log.clone()
    }

    fn add_empty(&self, path: &str) {
        let mut world = self.world();
        world.add_empty(path);
        world.verdicts.get_or_insert_default();
    }

    fn commit(&self, path: &str, branch: &str, script: &str) {
        self.world().commit(path, branch, script);
    }

    fn git(&self, path: &str, arguments: &[&str]) -> Option<String> {
        self.world().git(path, arguments)
    }

    fn archive(&self, path: &str) {
        self.world().archived.insert(path.to_owned());
    }

    fn rename(&self, path: &str, name: &str) {
        self.world().rename(
            path,
            &format!("{}/{name}", path.rsplit_once('/').expect("a path").0),
        );
    }

    fn protect(&self, _: &str, prefix: &str) {
        self.world().protected_prefix = Some(prefix.to_owned());
    }

    fn require_review(&self, _: &str) {
        self.world().requires_review = true;
    }

    fn pulls(&self, path: &str) -> Vec<Pull> {
        let mut pulls = self.world().pulls.clone();
        pulls.retain(|pull| pull.repository == path);
        pulls
    }

    fn heads(&self, path: &str) -> Vec<String> {
        let head_of = |pull: &Pull| self.world().head(&pull.head_repository, &pull.branch);
        self.pulls(path).iter().filter_map(head_of).collect()
    }

    fn open_pull(&self, path: &str, branch: &str, title: &str) {
        self.world().add_pull(Pull {
            repository: path.to_owned(),
            head_repository: path.to_owned(),
            branch: branch.to_owned(),
            base: "main".into(),
            title: title.to_owned(),
            ..Pull::default()
        });
    }

    fn close_pull(&self, path: &str, number: u64) {
        self.with_pull(path, number, |pull| pull.end_as("closed"));
    }

    fn label(&self, path: &str, number: u64, label: &str, user: &str) {
        self.with_pull(path, number, |pull| {
            pull.labels.push(Label::new(label, user))
        });
    }

    fn judge(&self, _: &str, commit: &str, passes: bool) {
        self.world()
            .verdicts
            .get_or_insert_default()
            .insert(commit.to_owned(), passes);
    }

    fn issues(&self, path: &str) -> Vec<Issue> {
        let mut issues = self.world().issues.clone();
        issues.retain(|issue| issue.repository == path);
        issues
    }
}
