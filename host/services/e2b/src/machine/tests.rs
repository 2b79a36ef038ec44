use airlock_machines::{Backend, Purpose};
use airlock_testkit::CannedServer;
use serde_json::json;

use super::*;
use crate::E2b;
use crate::for_tests::{exits, respond_with_events, sandbox_ending_in, settings, writes};

const HOUR: Duration = Duration::from_secs(3600);
const FIND: &str = "GET /sandboxes/box";
const START: &str = "POST /process.Process/Start";
const KILL: &str = "DELETE /sandboxes/box";

/// Asks for an untrusted machine for an hour, from a plan that grants this many seconds.
async fn create_untrusted(server: &CannedServer, granted_seconds: i64) -> Result<(), CallError> {
    server.respond_json(201, sandbox_ending_in(60));
    server.respond(204, &[], "");
    server.respond_json(200, sandbox_ending_in(granted_seconds));
    let backend = E2b::new(settings(server));
    backend.create(Purpose::Untrusted, HOUR).await?;
    Ok(())
}

/// Starts a server that will be asked for a sandbox with an hour left.
async fn server_with_sandbox() -> CannedServer {
    let server = CannedServer::start().await;
    server.respond_json(200, sandbox_ending_in(3600));
    server
}

async fn run(server: &CannedServer, job: Job<'_>) -> Result<JobOutcome, CallError> {
    let machine = E2b::new(settings(server)).find("box").await?;
    machine.run(job, &CancellationToken::new()).await
}

#[tokio::test]
async fn an_untrusted_machine_reaches_only_the_allowed_hosts() {
    let server = CannedServer::start().await;
    create_untrusted(&server, 3600).await.unwrap();
    let expected = json!({
        "allowOut": ["registry.example"],
        "denyOut": ["0.0.0.0/0"],
        "allowPublicTraffic": false,
    });
    assert_eq!(server.requests()[0].json()["network"], expected);
}

#[tokio::test]
async fn a_machine_that_the_plan_cuts_short_is_destroyed() {
    let server = CannedServer::start().await;
    let error = create_untrusted(&server, 600).await.unwrap_err();
    assert!(
        error
            .to_string()
            .contains("does not let a sandbox last 3600 s")
    );
    assert_eq!(server.request_lines().last().unwrap(), KILL);
}

#[tokio::test]
async fn a_trusted_machine_gets_only_a_lease() {
    let server = CannedServer::start().await;
    server.respond_json(201, sandbox_ending_in(60));
    let backend = E2b::new(settings(&server));
    backend.create(Purpose::Trusted, HOUR).await.unwrap();
    assert_eq!(server.requests()[0].json()["timeout"], LEASE.as_secs());
}

#[tokio::test]
async fn all_who_find_a_sandbox_share_one_machine() {
    let server = server_with_sandbox().await;
    let backend = E2b::new(settings(&server));
    let first = backend.find("box").await.unwrap();
    let second = backend.find("box").await.unwrap();
    assert!(Arc::ptr_eq(&first, &second));
}

#[tokio::test]
async fn a_job_gives_its_outcome() {
    let server = server_with_sandbox().await;
    respond_with_events(
        &server,
        &[writes("stdout", "a"), writes("stderr", "b"), exits(3)],
    );
    let outcome = run(&server, Job::new("script")).await.unwrap();
    assert_eq!(outcome.exit, Exit::Code(3));
    assert_eq!(outcome.tail, "ab");
}

#[tokio::test]
async fn the_daemon_gets_its_token_in_place_of_the_api_key() {
    let server = server_with_sandbox().await;
    respond_with_events(&server, &[exits(0)]);
    run(&server, Job::new("script")).await.unwrap();
    let start = &server.requests()[1];
    assert_eq!(start.header("x-access-token"), Some("daemon-token"));
    assert_eq!(start.header("x-api-key"), None);
}

#[tokio::test]
async fn a_jobs_input_is_uploaded_before_it_starts() {
    let server = server_with_sandbox().await;
    server.respond(200, &[], "");
    respond_with_events(&server, &[exits(0)]);
    let job = Job {
        input: Input::Bytes(b"the input"),
        ..Job::new("script")
    };
    run(&server, job).await.unwrap();
    assert!(server.requests()[1].text().contains("the input"));
}

#[tokio::test]
async fn the_processes_of_a_stopped_job_are_ended() {
    let server = server_with_sandbox().await;
    respond_with_events(&server, &[writes("stdout", "more than ten bytes")]);
    respond_with_events(&server, &[exits(0)]);
    run(&server, Job::new("script")).await.unwrap();
    assert_eq!(server.request_lines(), [FIND, START, START]);
    assert!(server.requests()[2].text().contains(END_ALL));
}

#[tokio::test]
async fn a_sandbox_whose_processes_cannot_be_ended_is_destroyed() {
    let server = server_with_sandbox().await;
    respond_with_events(&server, &[writes("stdout", "more than ten bytes")]);
    server.respond(500, &[], "");
    run(&server, Job::new("script")).await.unwrap();
    assert_eq!(server.request_lines(), [FIND, START, START, KILL]);
}

#[tokio::test]
async fn a_sandbox_outlasts_a_brief_outage_of_its_daemon() {
    let server = server_with_sandbox().await;
    server.respond(502, &[], "");
    server.respond_json(200, sandbox_ending_in(3600));
    respond_with_events(&server, &[exits(0)]);
    respond_with_events(&server, &[exits(0)]);
    run(&server, Job::new("script")).await.unwrap_err();
    assert_eq!(server.request_lines(), [FIND, START, FIND, START, START]);
}

#[tokio::test]
async fn a_sandbox_that_e2b_no_longer_has_is_lost() {
    let server = server_with_sandbox().await;
    server.respond(502, &[], "");
    server.respond(404, &[], "");
    let error = run(&server, Job::new("script")).await.unwrap_err();
    assert_eq!(error, lost("E2B no longer has it"));
}

#[tokio::test]
async fn no_job_starts_after_the_sandboxs_lifetime() {
    let server = CannedServer::start().await;
    server.respond_json(200, sandbox_ending_in(0));
    let error = run(&server, Job::new("script")).await.unwrap_err();
    assert_eq!(error, lost("its lifetime is over"));
}
