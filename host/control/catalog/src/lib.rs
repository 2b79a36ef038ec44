//! Which plugins there are, which of them may run, and with what.

mod approval;
mod dispatch;
mod entry;
mod folder;
mod listing;
mod plan;
mod reconcile;
mod review;
mod standing;
mod stored;
mod trust;
mod types;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use airlock_definition::{BuiltIns, GraphAccess, Schema};
use airlock_engine::{Engine, Invalid, Plugin};
use airlock_policy::{EnabledWorkflows, Manifest};
use airlock_store::Store;
use airlock_types::{Digest, Limits};
use anyhow::Result;
use parking_lot::Mutex;

use reconcile::Candidates;

pub use dispatch::{Pin, PluginRequest, PluginStart};
pub use entry::{Entry, State};
pub use plan::{Plan, RUN_PERMISSION};
pub use review::Review;
pub use trust::{SIGNATURE_SUFFIX, Trust};
pub use types::ActivityType;

/// The operator's settings that decide what a new run gets.
#[derive(Debug, Clone, Default)]
pub struct Settings {
    pub enabled: EnabledWorkflows,
    pub max_rows: usize,
    pub role_max_age: Option<Duration>,
    /// Whether this is `airlock dev`, the one host of its store.
    pub is_dev: bool,
    /// The plugins whose updates inherit approval outside `dev`.
    pub updatable: Vec<String>,
    /// The plugins that ship with this binary, which need no approval.
    pub bundled: Vec<Digest>,
    pub requires_signatures: bool,
    pub limits: Limits,
    pub repository_allowlist: Vec<String>,
    /// The public settings and every `AIRLOCK_PLUGIN_*`. Nothing else is within a plugin's reach.
    pub plugin_settings: BTreeMap<String, String>,
}

pub struct Catalog {
    engine: Arc<Engine>,
    store: Store,
    built_ins: BuiltIns,
    graph: Arc<dyn GraphAccess>,
    settings: Settings,
    contracts: Mutex<HashMap<Digest, Arc<Contract>>>,
    candidates: tokio::sync::Mutex<Candidates>,
    trust: Mutex<Trust>,
}

/// A manifest with its schemas compiled.
pub struct Contract {
    pub manifest: Manifest,
    parameters: Schema,
    row: Option<Schema>,
}

impl Contract {
    /// Everything that is checked of a component by itself.
    pub async fn inspect(
        engine: &Arc<Engine>,
        built_ins: &BuiltIns,
        component: Arc<[u8]>,
    ) -> Result<Self, Invalid> {
        let manifest = engine.inspect(component).await?;
        if built_ins.get(&manifest.name).is_some() {
            return Err(Invalid(format!(
                "`{}` is the name of a built-in activity; rename the plugin",
                manifest.name
            )));
        }
        Self::new(manifest)
    }

    fn new(manifest: Manifest) -> Result<Self, Invalid> {
        let compile = |name, source| {
            Schema::compile(source)
                .map_err(|reason| Invalid(format!("its {name} schema is unusable: {reason}")))
        };
        let parameters = compile("parameters", &manifest.parameters_schema)?;
        let row = manifest
            .rows
            .as_ref()
            .map(|rows| compile("row", &rows.schema))
            .transpose()?;
        Ok(Self {
            manifest,
            parameters,
            row,
        })
    }
}

impl Catalog {
    pub fn new(
        engine: Arc<Engine>,
        store: Store,
        built_ins: BuiltIns,
        graph: Arc<dyn GraphAccess>,
        settings: Settings,
    ) -> Arc<Self> {
        Arc::new(Self {
            engine,
            store,
            built_ins,
            graph,
            settings,
            contracts: Mutex::default(),
            candidates: Default::default(),
            trust: Mutex::default(),
        })
    }

    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    pub fn graph(&self) -> &dyn GraphAccess {
        self.graph.as_ref()
    }

    pub fn built_ins(&self) -> &BuiltIns {
        &self.built_ins
    }

    /// Any version that was ever loaded, whether or not its file is still there.
    pub async fn contract(&self, digest: &Digest) -> Result<Arc<Contract>> {
        if let Some(contract) = self.contracts.lock().get(digest) {
            return Ok(contract.clone());
        }
        let mut manifest = self.store.manifest(digest).await?;
        self.engine
            .capabilities()
            .complete(&mut manifest.parameters_schema);
        let contract = Arc::new(Contract::new(manifest)?);
        self.contracts
            .lock()
            .insert(digest.clone(), contract.clone());
        Ok(contract)
    }

    /// The code of any version that was ever loaded.
    pub async fn plugin(&self, digest: &Digest) -> Result<Arc<Plugin>> {
        Ok(match self.engine.loaded(digest).await {
            Some(plugin) => plugin?,
            None => {
                self.engine
                    .load(self.store.component(digest).await?.into())
                    .await?
            }
        })
    }
}
