use airlock_sdk::query::{self, Query};
use airlock_sdk::{Input, NoParameters, Phase, Result, Row, plugin, state};

plugin! {
    run: count,
    phases: [Phase::new("count").grant(state::READ).grant(state::WRITE).grant(query::READ)],
}

/// Gives how many runs came before this one. Its query is the moment at which a test kills the
/// host.
fn count(_: Input<NoParameters, Row>) -> Result<u32> {
    let earlier: u32 = state::get("runs")?.unwrap_or(0);
    state::put("runs", &(earlier + 1))?;
    Query::<Row>::new("RETURN 1").run().ok();
    Ok(earlier)
}
