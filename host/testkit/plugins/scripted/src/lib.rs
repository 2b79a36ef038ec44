//! A plugin that does whatever its `steps` parameter says, and gives each step's result. It uses
//! the
//! WIT directly, as a hostile author would, so the SDK protects the host from nothing.

#![cfg(target_arch = "wasm32")]
#![allow(unsafe_code)]

mod mischief;
mod steps;

use exports::airlock::plugin::plugin::{
    Error, Grant, Guest, Input, Manifest, Outcome, Phase, RowInput,
};
use serde_json::Value;

wit_bindgen::generate!({
    path: ["../../../../wit", "../../wit"],
    inline: "package airlock:scripted;
        world scripted {
            include airlock:host/airlock;
            import airlock:probe/probe@1.0.0;
        }",
    world: "airlock:scripted/scripted",
    generate_all,
});

/// The testkit finds the mark in the built file, and writes a manifest over it.
static MANIFEST: [u8; 4096] = {
    let mut bytes = [b' '; 4096];
    bytes.split_at_mut(12).0.copy_from_slice(b"<<manifest>>");
    bytes
};

fn manifest() -> Value {
    serde_json::from_slice(std::hint::black_box(&MANIFEST)).expect("the testkit wrote a manifest")
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn texts(value: &Value) -> Vec<String> {
    list(value).iter().map(text).collect()
}

struct Scripted;

impl Guest for Scripted {
    fn describe() -> Manifest {
        let manifest = manifest();
        match manifest["version"].as_str() {
            Some("spins") => {
                mischief::commit("spin", &Value::Null);
            }
            Some("calls") => airlock::workflow::workflow::begin_cleanup(),
            _ => {}
        }
        let grant = |(id, targets): (&String, &Value)| {
            let (capability, action) = id.split_once('.').expect("a grant is capability.action");
            Grant {
                capability: capability.into(),
                action: action.into(),
                targets: texts(targets),
            }
        };
        let phase = |phase: &Value| Phase {
            name: text(&phase["name"]),
            grants: phase["grants"]
                .as_object()
                .into_iter()
                .flatten()
                .map(grant)
                .collect(),
            next: texts(&phase["next"]),
        };
        Manifest {
            name: text(&manifest["name"]),
            version: text(&manifest["version"]),
            description: "Does what it is told".into(),
            parameters_schema: manifest["parameters"].to_string(),
            rows: Some(RowInput {
                schema: "{}".into(),
                required: false,
            }),
            output_schema: "{}".into(),
            settings: texts(&manifest["settings"]),
            phases: list(&manifest["phases"]).iter().map(phase).collect(),
        }
    }

    fn run(input: Input) -> Result<Outcome, Error> {
        steps::run(input)
    }
}

export!(Scripted);
