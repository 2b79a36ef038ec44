//! Puts what Temporal and the store know of a run's family into the lanes of a timeline.

use std::collections::{BTreeMap, HashMap, HashSet};

use airlock_runs::{Activity, RunSummary};
use airlock_store::{AuditRecord, Event, EventKind};

use crate::parts::{Badge, Lane};

pub struct Family<'a> {
    pub run: &'a RunSummary,
    pub name: &'a str,
    pub descendants: &'a [RunSummary],
    pub activities: &'a [Activity],
    pub events: &'a [Event],
    pub denials: &'a [AuditRecord],
}

/// `stage:2:activity:1:found:query` is `found (query)`, and `child:3` is `child 3`.
pub fn label(id: &str) -> String {
    match Vec::from_iter(id.rsplit(':').take(4))[..] {
        [kind, output, _, "activity"] => format!("{output} ({kind})"),
        [number, "child", ..] => format!("child {number}"),
        _ => id.to_owned(),
    }
}

/// The numbers in the part of an ID below its parent's, which put siblings in order and children under their parent.
fn position(below: &str) -> Vec<u32> {
    below
        .split(':')
        .filter_map(|part| part.parse().ok())
        .collect()
}

impl Family<'_> {
    pub fn lanes(&self) -> Vec<Lane> {
        let mut lanes = BTreeMap::new();
        for activity in self.activities.iter().filter(|_| self.run.is_definition()) {
            let Some(began) = activity.scheduled_at else {
                continue;
            };
            let (label, status) = (label(&activity.activity_id), Badge::of(activity.status));
            let lane = Lane {
                label,
                run: None,
                depth: 1,
                status,
                began,
                ended: activity.closed_at,
                phases: Vec::new(),
            };
            lanes.insert(position(&activity.activity_id), lane);
        }
        let denied = HashSet::<_>::from_iter(
            self.denials
                .iter()
                .map(|denial| (&denial.entry.workflow_id, denial.entry.phase.as_ref())),
        );
        let mut phases = HashMap::<&str, Vec<_>>::new();
        for Event {
            workflow_id,
            at,
            kind,
            ..
        } in self.events
        {
            if let EventKind::Phase { name } = kind {
                phases.entry(workflow_id).or_default().push((
                    name.clone(),
                    *at,
                    denied.contains(&(workflow_id, Some(name))),
                ));
            }
        }
        let mut runs = Vec::from_iter(self.descendants.iter().chain([self.run]));
        runs.sort_by_key(|run| (&run.workflow_id, run.started_at));
        // A chain of continuations is one lane.
        for chain in runs.chunk_by(|one, other| one.workflow_id == other.workflow_id) {
            let (first, last) = (chain[0], chain[chain.len() - 1]);
            let below = last
                .workflow_id
                .strip_prefix(self.run.workflow_id.as_str())
                .unwrap_or_default();
            let mut phases = phases.remove(last.workflow_id.as_str()).unwrap_or_default();
            phases.dedup_by(|next, phase| next.0 == phase.0);
            let lane = Lane {
                label: if below.is_empty() {
                    self.name.to_owned()
                } else {
                    label(below)
                },
                run: (!below.is_empty()).then(|| last.workflow_id.to_string()),
                depth: usize::from(below.starts_with(":stage:")) + below.matches(":child:").count(),
                status: Badge::of(last.status),
                began: first
                    .started_at
                    .into_iter()
                    .chain(phases.first().map(|phase| phase.1))
                    .min()
                    .unwrap_or_default(),
                ended: last.ended_at,
                phases,
            };
            lanes.insert(position(below), lane);
        }
        lanes.into_values().collect()
    }
}
