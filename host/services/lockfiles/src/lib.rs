//! Reads lock files and their manifests. It is given their bytes, and runs and fetches nothing.

mod files;
mod formats;
mod inventory;
mod link;
mod lock;
mod manifests;
mod range;
mod registries;
mod roles;
#[cfg(test)]
mod tests;

pub use files::{File, Files, MAX_FILE_BYTES};
pub use formats::yarn_syntax;
pub use inventory::{Inventory, Unreadable};
pub use lock::{Direct, Disagreement, Lock, Need, Package, Source};
pub use manifests::{Declared, Requirement};
pub use range::{Dialect, Range};
pub use registries::public_registries;
pub use roles::{Format, Role, file_name, folder_of, path_in};
