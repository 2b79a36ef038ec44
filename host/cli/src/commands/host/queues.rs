//! Which task queues a worker serves.

use airlock_engine::Capabilities;
use airlock_worker::Queues;
use anyhow::{Result, ensure};

use super::Mode;
use crate::environment::Environment;

/// What the main queue goes by. A capability's queue goes by the capability's name.
const MAIN: &str = "workflows";

/// Gives the queues that `AIRLOCK_WORKER_QUEUES` names, or all of them for `dev`.
pub fn choose(
    mode: Mode,
    environment: &Environment,
    capabilities: &Capabilities,
) -> Result<Queues> {
    let mut known = vec![MAIN];
    for capability in capabilities.iter() {
        if capability.task_queue().is_some() {
            known.push(capability.name());
        }
    }
    let setting = environment
        .text_or("AIRLOCK_WORKER_QUEUES", MAIN)
        .to_ascii_lowercase();
    let wanted = match mode {
        Mode::Dev => known.clone(),
        Mode::Serve | Mode::Worker => setting.split(',').map(str::trim).collect(),
    };
    ensure!(
        wanted.iter().all(|name| known.contains(name)),
        "AIRLOCK_WORKER_QUEUES may list only {}",
        known.join(" and ")
    );
    let others = capabilities
        .iter()
        .filter(|capability| wanted.contains(&capability.name()))
        .filter_map(|capability| capability.task_queue())
        .collect();
    Ok(Queues {
        workflows: wanted.contains(&MAIN),
        others,
    })
}
