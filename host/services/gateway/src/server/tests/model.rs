use airlock_models::Prices;
use reqwest::{Client, RequestBuilder};
use serde_json::json;

use super::*;
use crate::{Upstream, Wire};

const REAL_KEY: &str = "sk-the-providers-key";

/// An agent's gateway, and the provider behind it. The model `m` costs a dollar a token.
struct Agent {
    provider: CannedServer,
    route: Arc<ModelRoute>,
    running: Running,
}

impl Agent {
    async fn start(wire: Wire, budget_usd: f64) -> Self {
        let provider = CannedServer::start().await;
        let egress = egress(&[], Vec::new());
        let upstream = Upstream {
            wire,
            url: provider.url.clone(),
            key: REAL_KEY.into(),
        };
        let prices = Prices::new("m=1e6/1e6").unwrap();
        let route = ModelRoute::new(&egress, upstream, prices, budget_usd);
        let gateway = Gateway::new(egress, Logins::Lent, Some(route.clone()));
        Self {
            provider,
            route,
            running: Running::start(gateway).await,
        }
    }

    async fn of_anthropic() -> Self {
        Self::start(Wire::Anthropic, 1000.0).await
    }

    async fn ask(&self, path: &str) -> reqwest::Response {
        let request = post(&self.running, path).bearer_auth(&self.route.token);
        request.send().await.unwrap()
    }

    /// Asks, reads the whole response, and gives what the agent has spent.
    async fn cost_of_asking(&self, path: &str) -> f64 {
        self.ask(path).await.bytes().await.unwrap();
        self.route.meter.total_usd().await
    }
}

fn post(running: &Running, path: &str) -> RequestBuilder {
    let client = Client::builder().no_proxy().build().unwrap();
    let request = client.post(format!("http://{}{path}", running.address));
    request.json(&json!({ "model": "m" }))
}

fn seven_tokens() -> serde_json::Value {
    json!({ "usage": { "input_tokens": 3, "output_tokens": 4 } })
}

#[tokio::test]
async fn only_an_agent_may_use_the_model() {
    airlock_testkit::use_ring();
    let gateway = Gateway::new(egress(&[], Vec::new()), Logins::Lent, None);
    let running = Running::start(gateway).await;
    let response = post(&running, "/v1/messages").send().await.unwrap();
    assert_eq!(reason_of(response).await, "only an agent may use the model");
}

#[tokio::test]
async fn anthropic_gets_the_real_key_in_place_of_the_token() {
    let agent = Agent::of_anthropic().await;
    agent.ask("/v1/messages").await;
    let received = &agent.provider.requests()[0];
    assert_eq!(received.header("x-api-key"), Some(REAL_KEY));
    assert_eq!(received.header("authorization"), None);
}

#[tokio::test]
async fn openai_gets_the_real_key_in_place_of_the_token() {
    let agent = Agent::start(Wire::OpenAi, 1000.0).await;
    agent.ask("/v1/responses").await;
    let received = &agent.provider.requests()[0];
    assert_eq!(
        received.header("authorization").unwrap(),
        format!("Bearer {REAL_KEY}")
    );
}

#[tokio::test]
async fn another_token_is_refused() {
    let agent = Agent::of_anthropic().await;
    let request = post(&agent.running, "/v1/messages").header("x-api-key", "sk-airlock-other");
    assert_eq!(request.send().await.unwrap().status(), 401);
}

#[tokio::test]
async fn only_a_request_for_a_reply_is_passed_on() {
    let agent = Agent::of_anthropic().await;
    for path in ["/v1/files", "/v1/responses", "/messages"] {
        assert_eq!(agent.ask(path).await.status(), 404, "{path}");
    }
    assert!(agent.provider.requests().is_empty());
}

#[tokio::test]
async fn a_key_that_the_provider_repeats_is_masked() {
    let agent = Agent::of_anthropic().await;
    agent
        .provider
        .respond(401, &[], format!("bad key {REAL_KEY}"));
    let response = agent.ask("/v1/messages").await;
    assert_eq!(response.text().await.unwrap(), "bad key ***");
}

#[tokio::test]
async fn a_whole_reply_is_metered() {
    let agent = Agent::of_anthropic().await;
    agent.provider.respond_json(200, seven_tokens());
    assert_eq!(agent.cost_of_asking("/v1/messages").await, 7.0);
}

#[tokio::test]
async fn a_stream_is_metered() {
    let agent = Agent::of_anthropic().await;
    let headers = [("content-type", "text/event-stream")];
    agent
        .provider
        .respond(200, &headers, format!("data: {}\n\n", seven_tokens()));
    assert_eq!(agent.cost_of_asking("/v1/messages").await, 7.0);
}

#[tokio::test]
async fn a_request_that_the_provider_refuses_is_free() {
    let agent = Agent::of_anthropic().await;
    agent.provider.respond_json(500, seven_tokens());
    assert_eq!(agent.cost_of_asking("/v1/messages").await, 0.0);
}

#[tokio::test]
async fn counting_tokens_is_free() {
    let agent = Agent::of_anthropic().await;
    agent.provider.respond_json(200, seven_tokens());
    assert_eq!(agent.cost_of_asking("/v1/messages/count_tokens").await, 0.0);
}

#[tokio::test]
async fn nothing_is_passed_on_once_the_budget_is_spent() {
    let agent = Agent::start(Wire::Anthropic, 5.0).await;
    agent.provider.respond_json(200, seven_tokens());
    agent.ask("/v1/messages").await;
    assert_eq!(agent.ask("/v1/messages").await.status(), 402);
    assert_eq!(agent.provider.requests().len(), 1);
}
