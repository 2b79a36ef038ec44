use std::sync::Arc;

use airlock_definition::{BuiltIn, BuiltIns, Rows};
use airlock_engine::{Capabilities, Capability};
use airlock_query::Graph;
use anyhow::{Result, anyhow};

use crate::settings::Settings;

/// Everything that this host can do.
pub struct Parts {
    pub capabilities: Capabilities,
    pub built_ins: BuiltIns,
    pub graph: Arc<Graph>,
}

impl Parts {
    pub fn new(settings: &Settings, more_capabilities: Vec<Arc<dyn Capability>>) -> Result<Self> {
        let graph = Arc::new(Graph::new(settings.graph.clone()).map_err(|reason| anyhow!(reason))?);
        let mut capabilities: Vec<Arc<dyn Capability>> = vec![graph.clone()];
        capabilities.extend(more_capabilities);
        let mut built_ins: Vec<Arc<dyn BuiltIn>> = vec![graph.clone(), Arc::new(Rows)];
        built_ins.extend(settings.sinks.iter().cloned());
        Ok(Self { capabilities: Capabilities::new(capabilities), built_ins: BuiltIns::new(built_ins), graph })
    }
}
