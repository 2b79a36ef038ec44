//! Words a replay for the terminal.

use airlock_types::names::shorten;
use airlock_worker::{Step, TracedCall};

use super::{Difference, Replayed};
use crate::output::one_line;

/// How much of a call's arguments, or of its answer, is shown.
const SHOWN_BYTES: usize = 300;

/// Words the replay of a run with its own code.
pub(super) fn replay(replayed: &Replayed) -> String {
    steps(replayed) + "The run replays."
}

/// Words the replay of a run with new code.
pub(super) fn comparison(replayed: &Replayed) -> String {
    let verdict = match &replayed.difference {
        Some(difference) => describe_difference(difference),
        None => "The new code makes the same calls, and returns the same.".into(),
    };
    steps(replayed) + &verdict
}

/// Lists the calls and the log's lines, up to the first call that differs.
fn steps(replayed: &Replayed) -> String {
    let differing_call = replayed
        .difference
        .as_ref()
        .map(|difference| difference.call);
    let mut text = String::new();
    let mut number = 0;
    for step in &replayed.steps {
        match step {
            Step::Log { level, message } => {
                text += &format!("     {level}: {}\n", one_line(message))
            }
            Step::Call(call) => {
                number += 1;
                if differing_call == Some(number) {
                    break;
                }
                text += &describe_call(number, call);
            }
        }
    }
    text
}

fn describe_call(number: usize, call: &TracedCall) -> String {
    let request = shorten(&spelled(call), SHOWN_BYTES);
    let line = format!("{number:3}  [{}] {request}\n", call.phase);
    let answer = match &call.result {
        Some(Ok(reply)) => reply.to_string(),
        Some(Err(error)) => error.to_string(),
        None => return line,
    };
    format!(
        "{line}       = {}\n",
        one_line(&shorten(&answer, SHOWN_BYTES))
    )
}

fn describe_difference(difference: &Difference) -> String {
    let recorded = difference
        .recorded
        .as_ref()
        .map_or("nothing".into(), spelled);
    let new = spelled(&difference.new);
    let parting = common_prefix_length(&recorded, &new);
    format!(
        "The new code differs at call {}.\n  recorded: {}\n  new:      {}",
        difference.call,
        excerpt(&recorded, parting),
        excerpt(&new, parting)
    )
}

fn spelled(call: &TracedCall) -> String {
    format!("{} {}", call.action, call.arguments)
}

fn common_prefix_length(one: &str, other: &str) -> usize {
    let pairs = one.bytes().zip(other.bytes());
    pairs.take_while(|(one, other)| one == other).count()
}

/// Cuts a spelled call so that its action, and the byte at `position`, are still seen.
fn excerpt(call: &str, position: usize) -> String {
    let from = call.floor_char_boundary(position.saturating_sub(SHOWN_BYTES));
    let around = shorten(&call[from..], 2 * SHOWN_BYTES);
    if from == 0 {
        return around;
    }
    let action = call.split(' ').next().unwrap_or_default();
    format!("{action} …{around}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_call_is_cut_around_the_difference() {
        let call = format!("http.send {}HERE{}", "é".repeat(1000), "z".repeat(1000));
        let shown = excerpt(&call, call.find("HERE").unwrap());
        assert!(shown.starts_with("http.send …é"), "{shown}");
        assert!(shown.contains("HERE"), "{shown}");
    }

    #[test]
    fn a_short_call_is_shown_whole() {
        assert_eq!(excerpt("state.get {}", 10), "state.get {}");
    }
}
