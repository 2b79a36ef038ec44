use std::sync::Arc;

use airlock_definition::{BuiltIns, Log, Rows};
use airlock_engine::{Capabilities, Capability};
use airlock_query::Graph;
use anyhow::{Result, anyhow};

use crate::settings::Settings;

/// Everything that this host can do.
pub struct Parts {
    pub capabilities: Capabilities,
    pub built_ins: BuiltIns,
}

impl Parts {
    pub fn new(settings: &Settings, more_capabilities: Vec<Arc<dyn Capability>>) -> Result<Self> {
        let graph = Arc::new(Graph::new(settings.graph.clone()).map_err(|reason| anyhow!(reason))?);
        let mut capabilities: Vec<Arc<dyn Capability>> = vec![graph.clone()];
        capabilities.extend(more_capabilities);
        let built_ins = BuiltIns::new(vec![graph, Arc::new(Rows), Arc::new(Log { max_rows: settings.graph.max_rows })]);
        Ok(Self { capabilities: Capabilities::new(capabilities), built_ins })
    }
}
