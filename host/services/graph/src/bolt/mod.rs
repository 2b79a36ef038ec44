//! As much of Bolt 4.4 and 5 as one read-only transaction needs.
//!
//! Queries come from strangers' plugins, so a reply must be bounded in size and depth while it is
//! read, and a transaction must carry a timeout for the server. `neo4rs` offers neither, and hides
//! the server's name and the order of columns.

mod address;
mod connection;
mod packstream;
mod structures;
mod transaction;

pub use address::Address;
pub use connection::Connection;
pub use transaction::{Cut, Read};

#[derive(Debug)]
pub enum BoltError {
    Io(std::io::Error),
    /// Completes the sentence "the graph at … ".
    Protocol(String),
    Server {
        code: String,
        message: String,
    },
    Parameter(String),
    NotARead,
    TimedOut,
}

impl From<std::io::Error> for BoltError {
    fn from(error: std::io::Error) -> Self {
        Self::Io(error)
    }
}

fn malformed() -> BoltError {
    BoltError::Protocol("sent a malformed Bolt message".into())
}
