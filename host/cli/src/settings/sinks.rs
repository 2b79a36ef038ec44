use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use airlock_definition::{BuiltIn, Notifier, OnFailure, SinkActivity};
use airlock_log::Log;
use airlock_sinks::{AwsCredentials, Notices, Slack, Sqs, Statsd};
use anyhow::{Context, Result, anyhow};

use crate::environment::Environment;

const WEBHOOK_PREFIX: &str = "AIRLOCK_WEBHOOK_";

pub struct Sinks {
    /// `log`, and those of the others that the operator has not left out.
    pub enabled: Vec<Arc<dyn BuiltIn>>,
    pub disabled: Vec<Arc<dyn BuiltIn>>,
}

pub fn read(environment: &Environment, max_rows: usize) -> Result<Sinks> {
    let sinks: Vec<Arc<dyn BuiltIn>> = vec![
        Arc::new(SinkActivity::new(Log, max_rows)),
        Arc::new(SinkActivity::new(slack(environment)?, max_rows)),
        Arc::new(SinkActivity::new(sqs(environment)?, max_rows)),
        Arc::new(SinkActivity::new(statsd(environment)?, max_rows)),
    ];
    let lists =
        ["WORKFLOW_ACTIVITY_MODULES", "SCHEDULED_QUERY_MODULES"].map(|name| environment.list(name));
    let Some(modules) = lists.iter().find(|modules| !modules.is_empty()) else {
        return Ok(Sinks {
            enabled: sinks,
            disabled: Vec::new(),
        });
    };
    let is_listed = |name: &str| {
        modules.iter().any(|module| {
            module
                .rsplit('.')
                .next()
                .is_some_and(|last| last.eq_ignore_ascii_case(name))
        })
    };
    let (enabled, disabled) = sinks
        .into_iter()
        .partition(|sink| sink.name() == "log" || is_listed(sink.name()));
    Ok(Sinks { enabled, disabled })
}

/// `secrets` gains the webhooks' URLs.
pub fn notifier(environment: &Environment, secrets: &mut Vec<String>) -> Result<Arc<dyn Notifier>> {
    let mut webhooks = BTreeMap::new();
    for (name, _) in environment.starting_with(WEBHOOK_PREFIX) {
        let url = environment
            .url(&name)?
            .map(String::from)
            .unwrap_or_default();
        secrets.push(url.clone());
        webhooks.insert(
            name[WEBHOOK_PREFIX.len()..].to_ascii_lowercase(),
            url.into(),
        );
    }
    let for_all = OnFailure {
        slack: environment
            .text("AIRLOCK_ON_FAILURE_SLACK")
            .map(String::from),
        webhook: environment
            .text("AIRLOCK_ON_FAILURE_WEBHOOK")
            .map(str::to_ascii_lowercase),
    };
    for_all
        .check()
        .map_err(|reason| anyhow!("AIRLOCK_ON_FAILURE_*: {reason}"))?;
    let public_url = environment
        .base_url("AIRLOCK_PUBLIC_URL")?
        .unwrap_or_else(|| environment.text_or("AIRLOCK_URL", "http://127.0.0.1:8080"));
    Ok(Arc::new(Notices {
        slack: slack(environment)?,
        webhooks,
        for_all,
        public_url,
    }))
}

fn slack(environment: &Environment) -> Result<Slack> {
    Ok(Slack {
        api_url: environment.text_or("AIRLOCK_SLACK_API_URL", "https://slack.com/api"),
        token: environment.text("SLACK_OAUTH_BOT_TOKEN").map(Into::into),
        timeout: Duration::from_secs(environment.number("SLACK_TIMEOUT", 30, 1..=300)?),
    })
}

fn sqs(environment: &Environment) -> Result<Sqs> {
    let region = environment
        .text("AWS_REGION")
        .or(environment.text("AWS_DEFAULT_REGION"))
        .unwrap_or("us-east-1")
        .to_owned();
    let endpoint = environment
        .text_or("SQS_URL", &format!("https://sqs.{region}.amazonaws.com"))
        .parse();
    let keys = environment
        .text("AWS_ACCESS_KEY_ID")
        .zip(environment.text("AWS_SECRET_ACCESS_KEY"));
    let session_token = environment.text("AWS_SESSION_TOKEN").map(Into::into);
    Ok(Sqs {
        endpoint: endpoint
            .context("SQS_URL must look like `https://sqs.us-east-1.amazonaws.com`")?,
        region,
        credentials: keys.map(|(key_id, secret)| AwsCredentials {
            key_id: key_id.to_owned(),
            secret: secret.into(),
            session_token,
        }),
        creates_queues: environment
            .flag("SQS_CREATE_SCHEDULED_QUERY_QUEUES")?
            .unwrap_or(false),
    })
}

fn statsd(environment: &Environment) -> Result<Statsd> {
    Ok(Statsd {
        host: environment.text("STATSD_HOST").map(str::to_owned),
        port: environment.number("STATSD_PORT", 8125, 1..=u16::MAX)?,
        constant_tags: environment.list("STATSD_CONSTANT_TAGS"),
    })
}
