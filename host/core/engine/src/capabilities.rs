//! The capabilities that one host has.

use std::sync::Arc;

use airlock_policy::Action;
use serde_json::Value;

use crate::Capability;

/// The keyword by which a plugin's schema asks for one of the host's.
const HOST_SCHEMA: &str = "x-airlock-schema";

/// All the capabilities of a host, in the order in which it lists them.
#[derive(Clone)]
pub struct Capabilities(Vec<Arc<dyn Capability>>);

impl Capabilities {
    /// Makes the set. No two capabilities may have one name.
    pub fn new(capabilities: Vec<Arc<dyn Capability>>) -> Self {
        Self(capabilities)
    }

    /// Gives each capability.
    pub fn iter(&self) -> impl Iterator<Item = &dyn Capability> {
        self.0.iter().map(Arc::as_ref)
    }

    /// Finds the capability with this name.
    pub fn get(&self, name: &str) -> Option<&dyn Capability> {
        self.iter().find(|capability| capability.name() == name)
    }

    /// Lists the actions of all of them.
    pub fn actions(&self) -> Vec<Action> {
        self.iter()
            .flat_map(|capability| capability.actions())
            .copied()
            .collect()
    }

    /// Finds an action, with its capability, by an ID such as `query.read`.
    pub fn action(&self, id: &str) -> Option<(&dyn Capability, &'static Action)> {
        let (capability, name) = id.split_once('.')?;
        let capability = self.get(capability)?;
        let action = capability
            .actions()
            .iter()
            .find(|action| action.name == name)?;
        Some((capability, action))
    }

    /// Puts the host's schemas in the places of a plugin's schema that ask for them.
    pub fn complete(&self, schema: &mut Value) {
        if let Some(provided) = self.schema_asked_for(schema) {
            *schema = provided;
            return;
        }
        match schema {
            Value::Object(fields) => fields.values_mut().for_each(|inner| self.complete(inner)),
            Value::Array(items) => items.iter_mut().for_each(|inner| self.complete(inner)),
            _ => {}
        }
    }

    fn schema_asked_for(&self, schema: &Value) -> Option<Value> {
        let (capability, name) = schema[HOST_SCHEMA].as_str()?.split_once('.')?;
        self.get(capability)?.schema(name)
    }
}
