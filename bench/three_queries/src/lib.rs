use airlock_sdk::query::{self, Query};
use airlock_sdk::{Input, NoParameters, Phase, Result, Row, plugin};

plugin! { run: ask, phases: [Phase::new("ask").grant(query::READ)] }

fn ask(_: Input<NoParameters>) -> Result<Vec<Vec<Row>>> {
    (0..3).map(|number| Ok(Query::new("RETURN $n AS n").parameter("n", number).run()?.rows)).collect()
}
