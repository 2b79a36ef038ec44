use std::sync::{Arc, LazyLock};

use airlock_cartography::Cartography;
use airlock_chat::Chat;
use airlock_definition::{BuiltIn, BuiltIns};
use airlock_engine::{Capabilities, Capability};
use airlock_gateway::Egress;
use airlock_github::{Alerts, GitHub};
use airlock_graph::Graph;
use airlock_http::Http;
use airlock_machines::Backend;
use airlock_machines::local::{LazyEgress, Local};
use airlock_query::Queries;
use airlock_query_activity::QueryActivity;
use airlock_rows::Rows;
use airlock_sandbox::Sandboxes;
use airlock_state::State;
use airlock_store::Store;
use anyhow::{Result, anyhow};

use crate::settings::Settings;

/// Everything that this host can do.
pub struct Parts {
    pub capabilities: Capabilities,
    pub built_ins: BuiltIns,
    pub graph: Arc<Graph>,
    pub sandboxes: Arc<Sandboxes>,
}

impl Parts {
    pub fn new(
        settings: &Settings,
        store: &Store,
        more_capabilities: Vec<Arc<dyn Capability>>,
    ) -> Result<Self> {
        let graph = Arc::new(Graph::new(settings.graph.clone()).map_err(|reason| anyhow!(reason))?);
        let chat = Chat::new(
            settings.chat.clone(),
            graph.clone(),
            store.clone(),
            settings.secrets.clone(),
        );
        let sandboxes = Arc::new(sandboxes(settings, store));
        let github = sandboxes.github.clone();
        let alerts = Alerts::new(
            github.clone(),
            &settings.catalog.repository_allowlist,
            settings.graph.max_rows,
        );
        let cartography = Cartography {
            settings: settings.cartography.clone(),
            store: store.clone(),
            secrets: settings.secrets.clone(),
        };
        let policy = settings.policy.clone();
        let http = Http {
            policy: Arc::new(move || Ok(policy.read()?.1)),
            outbound: settings.github.outbound.clone(),
            secrets: settings.secrets.clone(),
        };
        let state = State {
            store: store.clone(),
        };
        let mut capabilities: Vec<Arc<dyn Capability>> = vec![
            Arc::new(Queries {
                graph: graph.clone(),
            }),
            Arc::new(chat),
            sandboxes.clone(),
            github,
            Arc::new(cartography),
            Arc::new(http),
            Arc::new(state),
        ];
        capabilities.extend(more_capabilities);
        let mut built_ins: Vec<Arc<dyn BuiltIn>> = vec![
            Arc::new(QueryActivity {
                graph: graph.clone(),
            }),
            Arc::new(Rows),
            Arc::new(alerts),
        ];
        built_ins.extend(settings.sinks.enabled.iter().cloned());
        Ok(Self {
            capabilities: Capabilities::new(capabilities),
            built_ins: BuiltIns::new(built_ins).with_disabled(settings.sinks.disabled.clone()),
            graph,
            sandboxes,
        })
    }
}

fn sandboxes(
    Settings {
        sandbox,
        github,
        secrets,
        ..
    }: &Settings,
    store: &Store,
) -> Sandboxes {
    let (allowlist, registries, outbound) = (
        sandbox.allowlist.clone(),
        sandbox.registries.clone(),
        github.outbound.clone(),
    );
    let egress = LazyLock::new(|| {
        Egress::new(allowlist, registries, outbound)
            .map(Arc::new)
            .map_err(airlock_machines::unavailable)
    });
    let egress: LazyEgress = Arc::new(move || egress.clone());
    let backend: Arc<dyn Backend> = match &sandbox.remote {
        Some(remote) => remote.e2b.clone(),
        None => Arc::new(Local::new(sandbox.local.clone(), egress.clone())),
    };
    Sandboxes {
        github: Arc::new(GitHub::new(
            github.clone(),
            backend.clone(),
            store.clone(),
            secrets.clone(),
        )),
        agent: sandbox.agent.clone(),
        remote: sandbox.remote.clone(),
        variables: sandbox.variables.clone(),
        store: store.clone(),
        secrets: secrets.clone(),
        backend,
        egress,
    }
}
