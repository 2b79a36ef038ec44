use airlock_sdk::http::{self, Request};
use airlock_sdk::{Input, Phase, Result, Value, json, plugin, state, workflow};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

plugin! {
    run: open_tickets,
    phases: [Phase::new("report")
        .grant(http::grant(http::POST, ["tickets.example.com", "127.0.0.1:*", "secret:tickets"]))
        .grant(state::READ)
        .grant(state::WRITE)],
}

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

fn open_tickets(input: Input<Parameters, Advisory>) -> Result<Tickets> {
    let mut tickets = Tickets::default();
    for Advisory { repo, cve_id } in input.rows {
        let key = format!("{repo}/{cve_id}");
        if let Some(ticket) = state::get(&key)? {
            tickets.already_open.push(ticket);
            continue;
        }
        // The key covers what the state cannot: two runs at once, and a reply that is lost.
        let request = Request::new(http::POST, &input.parameters.url)
            .secret("tickets")
            .idempotency_key(&key);
        let sent = request
            .json(&json!({ "title": format!("{cve_id} in {repo}") }))?
            .send();
        match sent.and_then(|response| response.successful()?.json::<Value>()) {
            Ok(ticket) => {
                state::put(&key, &ticket["id"])?;
                tickets.opened.push(ticket["id"].clone());
            }
            Err(error) => workflow::report_problem(format!("{key}: {error}")),
        }
    }
    Ok(tickets)
}

#[cfg(test)]
mod tests {
    use airlock_sdk::http::Response;
    use airlock_sdk::testing::{Harness, Status};

    use super::*;

    #[test]
    fn a_ticket_that_is_refused_is_not_remembered() {
        let report = Harness::new(plugin)
            .parameters(json!({ "url": "https://tickets.example.com/new" }))
            .rows(json!([{ "repo": "acme/shop", "cve_id": "CVE-1" }, { "repo": "acme/shop", "cve_id": "CVE-2" }]))
            .on("state.read", |key: String| Ok(key.ends_with('1').then_some("7")))
            .on("http.post", |_: Request| Ok(Response::new(403, "no")))
            .run();
        assert_eq!(
            (report.status, report.output),
            (
                Status::CompletedWithErrors,
                json!({ "opened": [], "already_open": [7] })
            )
        );
    }
}
