//! What models cost, and how untrusted text reaches one.

mod evidence;
mod prices;

pub use evidence::Evidence;
pub use prices::{Price, Prices, Tokens};
