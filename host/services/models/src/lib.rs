//! What models cost, what an agent has spent on one, and how untrusted text reaches one.

mod evidence;
mod meter;
mod prices;
mod usage;

pub use evidence::Evidence;
pub use meter::{Meter, Reading};
pub use prices::{Price, Prices, Tokens};
