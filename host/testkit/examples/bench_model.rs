//! The scripted model for `make bench`. It prints its URL and key, and serves until it is ended.

use std::time::{Duration, Instant};

use airlock_testkit::model::{MODEL_KEY, ModelStandIn, Turn};
use parking_lot::Mutex;
use serde_json::json;

const TURNS: usize = 50;

fn main() {
    let answered = Mutex::new(Instant::now());
    let gaps = Mutex::new(Vec::new());
    let model = ModelStandIn::start(move |asked| {
        let turn = asked.results.len();
        // The arguments differ, or the host would take the model for looping.
        let call = Turn::call("reports__list", json!({ "turn": turn }));
        if !asked.prompt.contains("Count turns") {
            return if turn < 5 {
                call
            } else {
                Turn::Slowly(Duration::from_secs(15), Box::new(Turn::say("done")))
            };
        }
        let mut gaps = gaps.lock();
        gaps.extend((turn > 0).then(|| (asked.received - *answered.lock()).as_secs_f64() * 1000.0));
        *answered.lock() = Instant::now();
        if turn < TURNS {
            call
        } else {
            Turn::say(json!(std::mem::take(&mut *gaps)).to_string())
        }
    });
    println!("{} {MODEL_KEY} is ready", model.url());
    loop {
        std::thread::park();
    }
}
