//! Opens one ticket for each advisory, however often and however many runs are given it.

use std::collections::BTreeSet;
use std::time::{Duration, UNIX_EPOCH};

use airlock_sdk::http::{self, Request};
use airlock_sdk::state::{self, Swap};
use airlock_sdk::{Input, Phase, Result, Value, json, plugin, workflow};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

plugin! {
    run: open_tickets,
    phases: [
        Phase::new("report")
            .grant(http::grant(http::POST, TICKET_TARGETS))
            .grant(state::READ)
            .grant(state::WRITE)
            .grant(state::COMPARE_AND_SET),
    ],
}

/// The hosts that tickets may be posted to, and the secret for them.
const TICKET_TARGETS: [&str; 3] = ["tickets.example.com", "127.0.0.1:*", "secret:tickets"];
/// How long a claim holds. It outlasts all attempts at a request, and frees the key of a run that
/// was cancelled.
const CLAIM_SECONDS: u64 = 15 * 60;
/// How long a run waits before it looks at another's claim again.
const PAUSE: Duration = Duration::from_secs(2);

#[derive(Deserialize, JsonSchema)]
struct Parameters {
    /// Where tickets are posted
    url: String,
}

#[derive(Deserialize, JsonSchema)]
struct Advisory {
    repo: String,
    cve_id: String,
}

#[derive(Default, Serialize, JsonSchema)]
struct Tickets {
    opened: Vec<Value>,
    already_open: Vec<Value>,
}

/// What the state holds for an advisory.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Record {
    /// A run is opening the ticket.
    Claim { claimed_until: u64 },
    /// The ticket's ID.
    Ticket(Value),
}

/// Where a run stands once no other is working on an advisory.
enum Turn {
    /// It holds this claim, and is to open the ticket.
    Mine(Record),
    AlreadyOpen(Value),
}

fn open_tickets(input: Input<Parameters, Advisory>) -> Result<Tickets> {
    let mut tickets = Tickets::default();
    // A request whose reply was lost may have opened its ticket, so a repeated row does not ask
    // again.
    let mut failed = BTreeSet::new();
    for advisory in input.rows {
        let key = format!("{}/{}", advisory.repo, advisory.cve_id);
        if failed.contains(&key) {
            continue;
        }
        let claim = match await_turn(&key)? {
            Turn::Mine(claim) => claim,
            Turn::AlreadyOpen(id) => {
                tickets.already_open.push(id);
                continue;
            }
        };
        match post(&input.parameters.url, &key, &advisory) {
            Ok(id) => {
                state::put(&key, &id)?;
                tickets.opened.push(id);
            }
            Err(error) => {
                // If another run has taken the claim over meanwhile, it keeps it.
                let _ = state::compare_and_set(&key, Some(&claim), None)?;
                workflow::report_problem(format!("{key}: {error}"));
                failed.insert(key);
            }
        }
    }
    Ok(tickets)
}

/// Claims an advisory, unless it has a ticket. Waits while another run has the claim.
fn await_turn(key: &str) -> Result<Turn> {
    let mut seen: Option<Record> = state::get(key)?;
    loop {
        let now = workflow::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default()
            .as_secs();
        seen = match seen {
            Some(Record::Ticket(id)) => return Ok(Turn::AlreadyOpen(id)),
            Some(Record::Claim { claimed_until }) if claimed_until > now => {
                workflow::sleep(PAUSE)?;
                state::get(key)?
            }
            absent_or_lapsed => {
                let claim = Record::Claim {
                    claimed_until: now + CLAIM_SECONDS,
                };
                match state::compare_and_set(key, absent_or_lapsed.as_ref(), Some(&claim))? {
                    Swap::Applied => return Ok(Turn::Mine(claim)),
                    Swap::Found(other) => other,
                }
            }
        };
    }
}

/// Opens a ticket, and gives its ID.
fn post(url: &str, key: &str, advisory: &Advisory) -> Result<Value> {
    let title = format!("{} in {}", advisory.cve_id, advisory.repo);
    // The idempotency key covers what the state cannot: a reply that is lost.
    let request = Request::new(http::POST, url)
        .secret("tickets")
        .idempotency_key(key);
    let response = request.json(&json!({ "title": title }))?.send()?;
    let ticket: Value = response.successful()?.json()?;
    Ok(ticket["id"].clone())
}

#[cfg(test)]
mod tests {
    use airlock_sdk::http::Response;
    use airlock_sdk::testing::{Harness, Status};

    use super::*;

    const KEY: &str = "acme/shop/CVE-1";

    /// Prepares a run that is given one advisory twice. The desk answers each post with `status`.
    fn harness(status: u16) -> Harness {
        let advisory = json!({ "repo": "acme/shop", "cve_id": "CVE-1" });
        let desk = move |_: Request| Ok(Response::new(status, r#"{"id": 1}"#));
        Harness::new(plugin)
            .parameters(json!({ "url": "https://tickets.example.com/new" }))
            .rows(json!([advisory, advisory]))
            .on("http.post", desk)
    }

    #[test]
    fn a_row_that_is_given_twice_opens_one_ticket() {
        let report = harness(201).run();
        assert_eq!(report.output, json!({ "opened": [1], "already_open": [1] }));
    }

    #[test]
    fn the_ticket_of_an_earlier_run_is_not_opened_again() {
        let report = harness(201).state(KEY, json!(7)).run();
        assert_eq!(
            report.output,
            json!({ "opened": [], "already_open": [7, 7] })
        );
    }

    #[test]
    fn a_ticket_that_is_refused_is_not_remembered() {
        let report = harness(403).run();
        assert_eq!(report.status, Status::CompletedWithErrors);
        assert_eq!(report.output, json!({ "opened": [], "already_open": [] }));
        assert!(report.state.is_empty());
    }

    #[test]
    fn the_claim_of_another_run_holds_until_it_lapses() {
        // The harness's clock starts at 2026-01-01T00:00:00Z.
        let in_a_minute = 1_767_225_600 + 60;
        let claim = json!({ "claimed_until": in_a_minute });
        let report = harness(201).state(KEY, claim).run();
        assert_eq!(report.elapsed, Duration::from_secs(60));
        assert_eq!(report.state[KEY], 1);
    }
}
