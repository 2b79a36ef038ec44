use airlock_sdk::state::{self, Swap};
use airlock_sdk::{Input, NoParameters, Phase, Result, Row, plugin};

plugin! {
    run: tally,
    phases: [Phase::new("tally").grant(state::COMPARE_AND_SET).grant(state::LIST)],
}

/// Adds one to the count of each row's `name`. Gives all names with their counts.
fn tally(input: Input<NoParameters, Row>) -> Result<Vec<(String, u32)>> {
    for row in input.rows {
        let name = row["name"].as_str().unwrap_or_default();
        let mut count: Option<u32> = None;
        loop {
            let next = count.unwrap_or(0) + 1;
            match state::compare_and_set(name, count.as_ref(), Some(&next))? {
                Swap::Applied => break,
                Swap::Found(found) => count = found,
            }
        }
    }
    let mut counts = Vec::new();
    let mut after = None;
    loop {
        let page = state::list("", after.as_deref())?;
        counts.extend(page.values);
        after = page.next;
        if after.is_none() {
            return Ok(counts);
        }
    }
}
