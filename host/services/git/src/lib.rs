//! What a patch may change.

pub mod patch;
