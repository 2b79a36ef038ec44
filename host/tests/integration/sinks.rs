use std::net::UdpSocket;

use airlock_testkit::{PATIENCE, SLACK_TOKEN, SlackStandIn};
use serde_json::{Value, json};

use crate::support::*;

fn deliver(host: &Host, given: Value, sink: &str, parameters: Value) -> Value {
    host.run_definition(&workflow(
        "sample",
        &[
            rows(given),
            json!({ "type": sink, "input": "found", "output": "sent", "parameters": parameters }),
        ],
    ))
    .json()
}

#[test]
fn statsd_gets_exactly_one_metric_for_each_number() {
    let agent = UdpSocket::bind("127.0.0.1:0").unwrap();
    agent.set_read_timeout(Some(PATIENCE)).unwrap();
    let host = Host::new()
        .set("STATSD_HOST", "localhost")
        .set("STATSD_PORT", agent.local_addr().unwrap().port())
        .set("STATSD_CONSTANT_TAGS", "env:test")
        .started();
    let given = json!([
        { "n": 3, "team": "a|#b,c\nforged:1" },
        { "n": null },
        { "n": "many" },
        { "n": 0.5 },
    ]);
    let run = deliver(
        &host,
        given,
        "statsd",
        json!({
            "metric": "cves.count",
            "value_field": "n",
            "metric_type": "decrement",
            "tag_fields": ["team"],
        }),
    );

    assert_eq!(run["status"], "success_with_errors");
    assert_eq!(run["output"]["sent"], json!({ "metrics_emitted": 2 }));
    for expected in [
        "cves.count:-3|c|#team:a__b_c_forged:1,env:test",
        "cves.count:-0.5|c|#env:test",
    ] {
        let mut packet = [0; 512];
        let length = agent.recv(&mut packet).unwrap();
        assert_eq!(String::from_utf8_lossy(&packet[..length]), expected);
    }
}

#[test]
fn slack_gets_the_rows_as_one_harmless_file() {
    let slack = SlackStandIn::start();
    let host = Host::new()
        .set("AIRLOCK_SLACK_API_URL", &slack.api_url)
        .set("SLACK_OAUTH_BOT_TOKEN", SLACK_TOKEN)
        .started();
    let to = |channels: Value| {
        json!({
            "channels": channels,
            "title": "Findings",
            "initial_comment": "Look",
        })
    };
    let given = json!([
        { "details": { "a": "<!channel> <@U1>", "n": -1 } },
        { "details": { "a": "=cmd()", "late": "x,y" } },
    ]);

    assert_eq!(
        deliver(&host, json!([]), "slack", to(json!(["C1"])))["output"]["sent"],
        json!({ "rows_uploaded": 0, "channels": 0 })
    );
    assert_eq!(
        deliver(&host, given.clone(), "slack", to(json!(["C1", "G2"])))["output"]["sent"],
        json!({ "rows_uploaded": 2, "channels": 2 })
    );
    let [upload] = &slack.uploads()[..] else {
        panic!("one upload is expected")
    };
    assert_eq!(
        upload.content,
        "a,n,late\n<\u{200B}!channel> <\u{200B}@U1>,-1,\n'=cmd(),,\"x,y\"\n"
    );
    assert_eq!(
        [
            &upload.filename,
            &upload.shared["channels"],
            &upload.shared["initial_comment"]
        ],
        ["details.csv", "C1,G2", "Look"]
    );
    assert_mentions(
        &deliver(&host, given, "slack", to(json!(["X9"])))["error"],
        &["channel_not_found"],
    );
}

#[test]
fn sqs_gets_each_row_under_a_signature_that_it_checks() {
    let sqs = Server::sqs();
    let endpoint = format!("http://{}", sqs.address());
    let unsigned = |service: &str| {
        format!(
            "AWS4-HMAC-SHA256 Credential=x/20260101/us-east-1/{service}/aws4_request, \
             SignedHeaders=host, Signature=x"
        )
    };
    let iam = |form: &str| {
        let headers = [
            ("authorization", &*unsigned("iam")),
            ("content-type", "application/x-www-form-urlencoded"),
        ];
        request(
            &format!("POST {endpoint}"),
            &headers,
            Some(format!("Version=2010-05-08&UserName=airlock&Action={form}")),
        )
        .1
        .to_string()
    };
    iam("CreateUser");
    iam(concat!(
        r#"PutUserPolicy&PolicyName=all&PolicyDocument={"Version":"2012-10-17","#,
        r#""Statement":[{"Effect":"Allow","Action":"*","Resource":"*"}]}"#
    ));
    let keys = iam("CreateAccessKey");
    let [key_id, secret] = ["<AccessKeyId>", "<SecretAccessKey>"]
        .map(|tag| keys.split(tag).nth(1).unwrap().split('<').next().unwrap());
    let check_signatures_after = |requests: &str| {
        request(
            &format!("POST {endpoint}/moto-api/reset-auth"),
            &[("content-type", "text/plain")],
            Some(requests.into()),
        )
    };
    check_signatures_after("0");

    let host_with = |secret: &str| {
        Host::new()
            .set("SQS_URL", &endpoint)
            .set("AWS_ACCESS_KEY_ID", key_id)
            .set("AWS_SECRET_ACCESS_KEY", secret)
    };
    let send = |host: Host| {
        deliver(
            &host.started(),
            json!([{ "details": { "n": "é" } }]),
            "sqs",
            json!({ "sqs_queue": "findings" }),
        )
    };
    assert_mentions(
        &send(host_with("wrong"))["error"],
        &["SQS refused GetQueueUrl with 403"],
    );
    assert_mentions(&send(host_with(secret))["error"], &["not found"]);
    assert_eq!(
        send(host_with(secret).set("SQS_CREATE_SCHEDULED_QUERY_QUEUES", true))["output"]["sent"],
        json!({ "messages_sent": 1 })
    );

    check_signatures_after("inf");
    let headers = [
        ("authorization", &*unsigned("sqs")),
        ("content-type", "application/x-amz-json-1.0"),
        ("x-amz-target", "AmazonSQS.ReceiveMessage"),
    ];
    let asked = json!({
        "QueueUrl": format!("{endpoint}/123456789012/findings"),
        "MessageAttributeNames": ["All"],
    });
    let message = request(
        &format!("POST {endpoint}"),
        &headers,
        Some(asked.to_string()),
    )
    .1["Messages"][0]
        .take();
    let attributes =
        ["type", "source"].map(|name| &message["MessageAttributes"][name]["StringValue"]);
    assert_eq!(message["Body"], json!(r#"{"n":"é"}"#));
    assert_eq!(attributes, [&json!("sample"), &json!("seizu")]);
}

#[test]
fn a_run_that_is_past_a_sink_goes_on_once_that_is_removed() {
    let run = run_across_the_removal_of_statsd(|sink, pause| [sink, pause]);
    assert_eq!(run["status"], "success", "{run}");
}

#[test]
fn a_run_that_reaches_a_removed_sink_fails_by_the_name_of_the_setting() {
    let run = run_across_the_removal_of_statsd(|sink, pause| [pause, sink]);
    assert_mentions(&run["error"], &["statsd", "WORKFLOW_ACTIVITY_MODULES"]);
}

/// Restarts the host without `statsd` while the run is in the stage that pauses.
fn run_across_the_removal_of_statsd(order: fn(Value, Value) -> [Value; 2]) -> Value {
    let agent = UdpSocket::bind("127.0.0.1:0").unwrap();
    let mut host = Host::new()
        .set("STATSD_HOST", "127.0.0.1")
        .set("STATSD_PORT", agent.local_addr().unwrap().port())
        .scripted();
    let parameters = json!({ "metric": "cves", "value_field": "n" });
    let sink =
        json!({ "type": "statsd", "input": "found", "output": "sent", "parameters": parameters });
    let [second, third] = order(
        sink,
        scripted("paused", json!([{ "log": "pausing" }, { "sleep": 3000 }])),
    );
    let definition = workflow("sample", &[rows(json!([{ "n": 1 }])), second, third]);
    let started = host
        .api()
        .ok("POST /runs", &json!({ "definition": definition }));
    host.await_log("pausing");
    host.stop("TERM");
    host.settings
        .insert("WORKFLOW_ACTIVITY_MODULES".into(), "slack".into());
    host.start();
    host.wait(started["workflow_id"].as_str().unwrap())
}
