//! The guest's side of `airlock:state`, in each released version.
//!
//! A version's records are also what history holds. Those of 1.0.0 have the same JSON in 1.1.0, so
//! an activity reads every call as the newest.

mod v1_0_0;
mod v1_1_0;

use airlock_engine::Guest;
use wasmtime::component::Linker;

pub(crate) use v1_1_0::wit;

pub(crate) const INTERFACES: &[&str] = &["airlock:state/state@1.0.0", "airlock:state/state@1.1.0"];

pub(crate) fn link(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    v1_0_0::link(linker)?;
    v1_1_0::link(linker)
}
