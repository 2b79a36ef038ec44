use serde_json::{Value, json};

use crate::repository;

/// `plugins/scripted` holds its manifest in a stretch of this length that starts with this mark.
const MANIFEST_MARK: &[u8] = b"<<manifest>>";
const MANIFEST_BYTES: usize = 4096;

/// Reads a plugin that `make plugins` built.
pub fn built_plugin(name: &str) -> Vec<u8> {
    let target = std::env::var_os("CARGO_TARGET_DIR")
        .map_or_else(|| repository().join("target"), Into::into);
    let path = target.join(format!("wasm32-wasip2/plugin/{name}.wasm"));
    std::fs::read(&path)
        .unwrap_or_else(|error| panic!("{}: {error}; run `make plugins`", path.display()))
}

/// The scripted plugin under any manifest, which is written into the one build of it.
#[derive(Clone)]
pub struct Scripted(pub Value);

impl Scripted {
    /// Gives the usual manifest, whose phases follow a remediation: `guard`, then `agent`, then
    /// `push`.
    pub fn named(name: &str) -> Self {
        Self(json!({
            "name": name,
            "version": "1",
            "settings": [],
            "parameters": { "type": "object", "properties": { "steps": { "type": "array" } } },
            "phases": [
                {
                    "name": "guard",
                    "grants": { "query.read": [], "probe.read": [], "probe.open": [] },
                    "next": ["agent"],
                },
                { "name": "agent", "grants": { "probe.agent": [] }, "next": ["push"] },
                { "name": "push", "grants": { "probe.publish": ["bot/*"] }, "next": [] },
            ],
        }))
    }

    /// Replaces the part of the manifest at a JSON pointer.
    #[must_use]
    pub fn with(mut self, pointer: &str, value: Value) -> Self {
        let part = self.0.pointer_mut(pointer);
        *part.expect("the manifest has this part") = value;
        self
    }

    /// Gives the component, with this manifest in it.
    pub fn build(&self) -> Vec<u8> {
        self.written_into(built_plugin("scripted"))
    }

    /// Writes this manifest into any build of the scripted plugin.
    pub fn written_into(&self, mut component: Vec<u8>) -> Vec<u8> {
        let start = component
            .windows(MANIFEST_MARK.len())
            .position(|window| window == MANIFEST_MARK)
            .expect("the mark is there");
        let padded = format!("{:MANIFEST_BYTES$}", self.0.to_string());
        component[start..start + MANIFEST_BYTES].copy_from_slice(padded.as_bytes());
        component
    }
}
