//! Where rows can be sent, and who is told of a failure.

use std::collections::BTreeMap;
use std::sync::Arc;

use airlock_definition::{BuiltIn, Notifier, OnFailure, SinkActivity};
use airlock_log::Log;
use airlock_sinks::{AwsCredentials, Notices, Slack, Sqs, Statsd};
use anyhow::{Context, Result, anyhow};

use crate::environment::Environment;

const WEBHOOK_PREFIX: &str = "AIRLOCK_WEBHOOK_";

/// All sinks, by whether a workflow may use them.
pub struct Sinks {
    /// `log`, and those of the others that the operator has not left out.
    pub enabled: Vec<Arc<dyn BuiltIn>>,
    pub disabled: Vec<Arc<dyn BuiltIn>>,
}

/// Makes the sinks. All are enabled, unless the operator lists some.
pub fn read(environment: &Environment, max_rows: usize) -> Result<Sinks> {
    let sinks: Vec<Arc<dyn BuiltIn>> = vec![
        Arc::new(SinkActivity::new(Log, max_rows)),
        Arc::new(SinkActivity::new(slack(environment)?, max_rows)),
        Arc::new(SinkActivity::new(sqs(environment)?, max_rows)),
        Arc::new(SinkActivity::new(statsd(environment)?, max_rows)),
    ];
    let modules = listed_modules(environment);
    let is_enabled = |sink: &str| {
        sink == "log"
            || modules.is_empty()
            || modules.iter().any(|module| is_module_of(module, sink))
    };
    let (enabled, disabled) = sinks.into_iter().partition(|sink| is_enabled(sink.name()));
    Ok(Sinks { enabled, disabled })
}

fn listed_modules(environment: &Environment) -> Vec<String> {
    let modules = environment.list("WORKFLOW_ACTIVITY_MODULES");
    let fallback = environment.list("SCHEDULED_QUERY_MODULES");
    if modules.is_empty() {
        fallback
    } else {
        modules
    }
}

/// Says whether `module`, which may be a Python module's dotted path, ends in the sink's name.
fn is_module_of(module: &str, sink: &str) -> bool {
    let last_part = module.rsplit('.').next().unwrap_or_default();
    last_part.eq_ignore_ascii_case(sink)
}

/// Makes what tells of failed runs, and adds the webhooks' URLs to `secrets`.
pub fn notifier(environment: &Environment, secrets: &mut Vec<String>) -> Result<Arc<dyn Notifier>> {
    let mut webhooks = BTreeMap::new();
    for (setting, _) in environment.starting_with(WEBHOOK_PREFIX) {
        let url = environment
            .url(&setting)?
            .map(String::from)
            .unwrap_or_default();
        let name = setting[WEBHOOK_PREFIX.len()..].to_ascii_lowercase();
        secrets.push(url.clone());
        webhooks.insert(name, url.into());
    }
    let for_all = OnFailure {
        slack: environment.string("AIRLOCK_ON_FAILURE_SLACK"),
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
        timeout: environment.seconds("SLACK_TIMEOUT", 30, 1..=300)?,
    })
}

fn sqs(environment: &Environment) -> Result<Sqs> {
    let default_region = environment.text_or("AWS_DEFAULT_REGION", "us-east-1");
    let region = environment.text_or("AWS_REGION", &default_region);
    let endpoint = environment
        .text_or("SQS_URL", &format!("https://sqs.{region}.amazonaws.com"))
        .parse()
        .context("SQS_URL must look like `https://sqs.us-east-1.amazonaws.com`")?;
    Ok(Sqs {
        endpoint,
        region,
        credentials: aws_credentials(environment),
        creates_queues: environment
            .flag("SQS_CREATE_SCHEDULED_QUERY_QUEUES")?
            .unwrap_or(false),
    })
}

fn aws_credentials(environment: &Environment) -> Option<AwsCredentials> {
    Some(AwsCredentials {
        key_id: environment.string("AWS_ACCESS_KEY_ID")?,
        secret: environment.text("AWS_SECRET_ACCESS_KEY")?.into(),
        session_token: environment.text("AWS_SESSION_TOKEN").map(Into::into),
    })
}

fn statsd(environment: &Environment) -> Result<Statsd> {
    Ok(Statsd {
        host: environment.string("STATSD_HOST"),
        port: environment.number("STATSD_PORT", 8125, 1..=u16::MAX)?,
        constant_tags: environment.list("STATSD_CONSTANT_TAGS"),
    })
}
