//! Every version of a plugin that was ever loaded, whether or not its file is still there.

use std::collections::HashMap;
use std::sync::Arc;

use airlock_engine::{Capabilities, Engine, Plugin};
use airlock_store::Store;
use airlock_types::Digest;
use anyhow::Result;
use parking_lot::Mutex;

use crate::Contract;

/// Finds a version by its digest. It decides nothing, so a replay may use it.
pub struct Components {
    pub(crate) engine: Arc<Engine>,
    store: Store,
    contracts: Mutex<HashMap<Digest, Arc<Contract>>>,
}

impl Components {
    pub fn new(engine: Arc<Engine>, store: Store) -> Arc<Self> {
        Arc::new(Self {
            engine,
            store,
            contracts: Mutex::default(),
        })
    }

    /// What plugins are linked against.
    pub fn capabilities(&self) -> &Capabilities {
        self.engine.capabilities()
    }

    /// Gives a version's manifest and schemas.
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

    /// Gives a version's compiled code.
    pub async fn plugin(&self, digest: &Digest) -> Result<Arc<Plugin>> {
        if let Some(plugin) = self.engine.loaded(digest).await {
            return Ok(plugin?);
        }
        let component = self.store.component(digest).await?;
        Ok(self.engine.load(component.into()).await?)
    }
}
