//! Says what a tree is affected by, proves a fix from two trees, and signs and checks its receipt.
//!
//! All of it is worked out from the files that git holds. Nothing is taken on anyone's word.

mod aim;
mod comparison;
mod findings;
mod hiding;
mod proof;
pub mod receipt;
mod standing;
#[cfg(test)]
mod tests;

pub use aim::{Aim, Goal};
pub use comparison::{Comparison, inventory_of, inventory_of_folder};
pub use findings::{Finding, ecosystems_of, findings_of};
pub use proof::{Change, Fix, Proof};
pub use standing::{Standing, State};
