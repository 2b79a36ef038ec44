//! Counts its rows: the smallest plugin.

use airlock_sdk::{Input, NoParameters, Result, Row, plugin};

plugin! { run: count }

fn count(input: Input<NoParameters, Row>) -> Result<usize> {
    Ok(input.rows.len())
}
