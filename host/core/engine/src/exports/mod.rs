//! What a plugin exports, in each released version of that interface.
//!
//! A new version is one more module here, and one more line in [`RELEASED`]. It converts its own
//! records into the host's types, so nothing else learns which version a plugin has.

mod v1_0_0;

use airlock_policy::Manifest;
use airlock_types::CallError;
use airlock_types::names::shorten;
use async_trait::async_trait;
use wasmtime::Store;
use wasmtime::component::{Component, InstancePre};

use crate::imports::{REBUILD, unversioned};
use crate::{Guest, Input, Invalid, types};

/// Every version that a plugin may export, newest first.
pub(crate) const RELEASED: &[ExportVersion] = &[v1_0_0::VERSION];

/// One version of the interface that plugins export.
pub(crate) struct ExportVersion {
    /// The interface's name, with its version.
    pub interface: &'static str,
    /// Finds the interface's functions in a component that is linked.
    pub bind: fn(InstancePre<Guest>) -> wasmtime::Result<Box<dyn Export>>,
}

/// A plugin's two functions, in the host's own types. Each call makes an instance of its own.
#[async_trait]
pub(crate) trait Export: Send + Sync {
    async fn describe(&self, store: &mut Store<Guest>) -> Result<Manifest, DescribeError>;

    /// Gives what the guest returned. The outer error is a trap, or a stop by the host.
    async fn run(
        &self,
        store: &mut Store<Guest>,
        input: Input,
    ) -> wasmtime::Result<Result<types::Outcome, CallError>>;
}

/// Why `describe` gave no manifest.
pub(crate) enum DescribeError {
    /// The component could not be instantiated, which is also when its exports' types are checked.
    Instantiating(wasmtime::Error),
    /// The function trapped, or was stopped.
    Calling(wasmtime::Error),
    /// What it returned is not a manifest.
    Unreadable(String),
}

/// Finds the newest of `versions` that a component exports.
pub(crate) fn version_of<'a>(
    component: &Component,
    versions: &'a [ExportVersion],
) -> Result<&'a ExportVersion, Invalid> {
    let shape = component.component_type();
    let exported: Vec<_> = shape
        .exports(component.engine())
        .map(|(name, _)| name)
        .collect();
    if let Some(version) = versions
        .iter()
        .find(|version| exported.contains(&version.interface))
    {
        return Ok(version);
    }
    let known: Vec<_> = versions.iter().map(|version| version.interface).collect();
    let is_unknown_version = |name: &&&str| {
        known
            .iter()
            .any(|known| unversioned(known) == unversioned(name))
    };
    let instead = match exported.iter().find(is_unknown_version) {
        Some(name) => format!(", but {}", shorten(name, 100)),
        None => String::new(),
    };
    Err(Invalid(format!(
        "it does not export {}{instead}; {REBUILD}",
        known.join(" or ")
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    const NEXT: ExportVersion = ExportVersion {
        interface: "airlock:plugin/plugin@1.1.0",
        ..v1_0_0::VERSION
    };

    /// Gives the version that a host with one more version finds in a component.
    fn found(exported: &[&str]) -> Result<&'static str, String> {
        let export =
            |version| format!(r#"(export "airlock:plugin/plugin@{version}" (instance $nothing))"#);
        let exports: String = exported.iter().map(export).collect();
        let bytes = wat::parse_str(format!("(component (instance $nothing) {exports})")).unwrap();
        let component = Component::from_binary(&wasmtime::Engine::default(), &bytes).unwrap();
        let versions = [NEXT, v1_0_0::VERSION];
        let version = version_of(&component, &versions).map_err(|invalid| invalid.0)?;
        Ok(version.interface)
    }

    #[test]
    fn a_released_export_still_serves_beside_a_newer_one() {
        assert_eq!(found(&["1.0.0"]), Ok("airlock:plugin/plugin@1.0.0"));
    }

    #[test]
    fn the_newest_version_that_a_component_exports_is_taken() {
        assert_eq!(found(&["1.0.0", "1.1.0"]), Ok(NEXT.interface));
    }

    #[test]
    fn an_unknown_version_is_refused_with_those_that_the_host_has() {
        let reason = found(&["1.2.0"]).unwrap_err();
        let expected =
            "plugin@1.1.0 or airlock:plugin/plugin@1.0.0, but airlock:plugin/plugin@1.2.0";
        assert!(reason.contains(expected), "{reason}");
    }
}
