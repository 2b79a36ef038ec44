//! From the guard to the pull request.

use airlock_sdk::github::{self, Pull, PullFilter, PullState};
use airlock_sdk::sandbox::{Evidence, Revision};
use airlock_sdk::{Error, Result, workflow};

use crate::change::{AGENTS, Change};
use crate::watch::Watch;
use crate::{BRANCH_PREFIX, Status, Work, in_phase};

const KEY_LABEL: &str = "Package key: ";

impl Work {
    pub fn remediate(&mut self) -> Result<Status> {
        // Held until the pull request is open, so that the next guard counts it.
        let _turn = workflow::acquire(AGENTS, 1)?;
        self.result.reason = in_phase("guard", || self.guard())?;
        if self.result.reason.is_some() {
            return Ok(Status::Skipped);
        }
        let target = match &self.group.version {
            Some(version) => format!(
                "Version {version} is the lowest that has every fix that the advisories name."
            ),
            None => "The advisories name no fixed version, so look for one in the registry.".into(),
        };
        let prompt = self
            .prompt(include_str!("upgrade.md"))
            .replace("{target}", &target);
        let (base, branch) = (
            self.result.base_branch.clone(),
            self.result.branch_name.clone(),
        );
        let Change { patch, note } = self.change(
            Revision::Branch(base.clone()),
            &prompt,
            vec![Evidence::cve(&self.group.rows)?],
        )?;
        let patch = patch.ok_or_else(|| {
            Error::failed(format!(
                "agent phase: the agent committed nothing{}",
                self.blocked()
            ))
        })?;
        if self.parameters.dry_run {
            self.result.patch = Some(patch.preview);
            return Ok(Status::Completed);
        }
        let (title, body) = note.split_once('\n').unwrap_or((&note, ""));
        let title = Some(title.trim_start_matches('#').trim().to_owned())
            .filter(|title| !title.is_empty())
            .unwrap_or(format!("Bump {}", self.group.package));
        let body = format!(
            "{}\n\n---\nAn AI agent wrote this change. {KEY_LABEL}{}",
            airlock_sdk::names::shorten(body.trim(), 15_000),
            self.group.key
        );
        let pull = in_phase("push", || {
            self.repository().fork(&base).wait()?;
            github::publish(&patch, &branch, &title).wait()?;
            self.repository()
                .open_pull(&branch, &base, &title, &body)
                .wait()
        })?;
        self.watch =
            (self.settings.max_wait > 0).then(|| Watch::new(pull.number, self.settings.max_wait));
        self.result.pr_url = Some(pull.url);
        Ok(Status::Completed)
    }

    /// Gives the reason to skip the group, if there is one.
    fn guard(&mut self) -> Result<Option<String>> {
        let pulls = self.choose_branch()?;
        for (state, reason) in [
            (PullState::Open, "a pull request is open"),
            (PullState::Closed, "a person closed the pull request"),
        ] {
            if let Some(pull) = pulls.iter().find(|pull| pull.state == state) {
                (self.result.pr_url, self.result.base_branch) =
                    (Some(pull.url.clone()), pull.base.clone());
                return Ok(Some(format!("{reason}: {}", pull.url)));
            }
        }
        let limit = self.parameters.max_open_prs.unwrap_or(10);
        if !self.parameters.dry_run
            && self
                .repository()
                .find_pulls(PullFilter::OpenWithPrefix(BRANCH_PREFIX.into()))
                .wait()?
                .len()
                >= limit
        {
            return Ok(Some(format!(
                "the repository has {limit} of these pull requests open (`max_open_prs`)"
            )));
        }
        let standing = self
            .repository()
            .find_branch(&self.result.branch_name, self.group.base.as_deref())
            .wait()?;
        self.result.base_branch = standing.base;
        standing
            .obstacle
            .map_or(Ok(None), |obstacle| Err(Error::Failed(obstacle)))
    }

    /// Gives the chosen branch's pull requests. Each of ours carries its package's key, so the choice
    /// holds even when the other package is not among this run's rows.
    fn choose_branch(&mut self) -> Result<Vec<Pull>> {
        let suffixed = format!("{}-{}", self.group.branch, self.group.key);
        let [plain, own] = [&self.group.branch, &suffixed].map(|name| {
            self.repository()
                .find_pulls(PullFilter::FromBranch(name.clone()))
        });
        let (plain, own) = (plain.wait()?, own.wait()?);
        let is_anothers = match plain
            .iter()
            .find_map(|pull| pull.body_tail.rsplit_once(KEY_LABEL))
        {
            Some((_, key)) => !key.starts_with(&self.group.key),
            None => self.group.yields,
        };
        if is_anothers || !own.is_empty() {
            self.result.branch_name = suffixed;
            return Ok(own);
        }
        Ok(plain)
    }
}
