//! From a patch to its proof, its receipt and its pull request.

use airlock_sdk::dependencies::{self, Attestation, Proof, Pushed};
use airlock_sdk::github::{self, Pull};
use airlock_sdk::sandbox::Patch;
use airlock_sdk::{Error, Result};

use crate::description::{Description, title_of};
use crate::output::ProofSummary;
use crate::parameters::Delivery;
use crate::remediate::Draft;
use crate::watch::Watch;
use crate::work::{Stage, Work, in_phase};

impl Work {
    /// Delivers the packages that were fixed, and gives the watch of their pull request if any.
    pub fn deliver(&mut self, draft: Draft) -> Result<Option<Stage>> {
        let parameters = self.context.parameters;
        let Some(patch) = draft.patch.filter(|_| !self.goals().is_empty()) else {
            return Ok(None);
        };
        let proof = in_phase("prove", || match parameters.deliver {
            Delivery::Patch => Ok(dependencies::attest(&patch, self.goals(), None)
                .wait()?
                .proof),
            Delivery::PullRequest => self.prove(&patch),
        })?;
        if !parameters.opens_pulls() {
            self.record(&proof);
            if let Some(first) = self.job.fixed_results().next() {
                first.patch = Some(patch.preview);
            }
            return Ok(None);
        }

        let pull = in_phase("push", || {
            self.repository().fork(&self.job.base).wait()?;
            self.propose(&patch, &title_of(&proof), &draft.note)
        })?;
        for result in self.job.fixed_results() {
            result.pr_url = Some(pull.url.clone());
        }
        let max_wait = self.context.settings.max_wait;
        Ok((max_wait > 0).then(|| Stage::Watch(Watch::new(pull.number, max_wait, &draft.note))))
    }

    fn prove(&self, patch: &Patch) -> Result<Proof> {
        let proof = dependencies::prove(patch, self.goals()).wait()?;
        if !proof.flaws.is_empty() {
            return Err(Error::Failed(format!(
                "the change is no fix: {}",
                proof.flaws.join("; ")
            )));
        }
        Ok(proof)
    }

    /// Pushes a patch, has the host prove the commit that it became, and opens or updates the pull
    /// request with those facts.
    pub fn propose(&mut self, patch: &Patch, message: &str, note: &str) -> Result<Pull> {
        let branch = self.branch().to_owned();
        let pushed = Pushed {
            commit: github::publish(patch, &branch, message).wait()?,
            branch: branch.clone(),
        };
        let attestation: Attestation =
            dependencies::attest(patch, self.goals(), Some(pushed)).wait()?;
        self.record(&attestation.proof);
        let description = Description {
            job: &self.job,
            attestation: &attestation,
            note,
            names_advisories: self.job.is_private || self.context.parameters.name_advisories,
        };
        let title = title_of(&attestation.proof);
        self.repository()
            .open_pull(&branch, &self.job.base, &title, &description.to_string())
            .wait()
    }

    fn record(&mut self, proof: &Proof) {
        let room = self.context.text_bytes;
        for (result, fix) in self.job.fixed_results().zip(&proof.fixes) {
            result.proof = Some(ProofSummary::new(proof, fix, room));
        }
    }
}
