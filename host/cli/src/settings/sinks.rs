//! Where rows can be sent, and who is told of a failure.

use std::collections::BTreeMap;
use std::sync::Arc;

use airlock_definition::{BuiltIn, Notifier, OnFailure, SinkActivity};
use airlock_log::Log;
use airlock_sinks::{AwsCredentials, Notices, Slack, Sqs, Statsd};
use anyhow::{Context, Result, anyhow, ensure};

use crate::environment::{Environment, FILE_SUFFIX, parse_web_url};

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

/// Makes what tells of failed runs.
pub fn notifier(environment: &Environment) -> Result<Arc<dyn Notifier>> {
    let mut webhooks = BTreeMap::new();
    for (setting, value) in environment.starting_with(WEBHOOK_PREFIX) {
        // A webhook's own name may end in `_FILE` too.
        let setting = match setting.strip_suffix(FILE_SUFFIX) {
            Some(secret) if parse_web_url(value.trim()).is_none() => secret,
            _ => &setting,
        };
        let url = environment.secret(setting)?.unwrap_or_default();
        ensure!(
            parse_web_url(&url.expose()).is_some(),
            "{setting} must be a URL that starts with https:// or http://"
        );
        let name = setting.strip_prefix(WEBHOOK_PREFIX).unwrap_or(setting);
        webhooks.insert(name.to_ascii_lowercase(), url);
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
        token: environment.secret("SLACK_OAUTH_BOT_TOKEN")?,
        timeout: environment.seconds("SLACK_TIMEOUT", 30, 1..=300)?,
    })
}

/// Reads the region in which AWS's services are asked.
pub fn aws_region(environment: &Environment) -> String {
    let default_region = environment.text_or("AWS_DEFAULT_REGION", "us-east-1");
    environment.text_or("AWS_REGION", &default_region)
}

fn sqs(environment: &Environment) -> Result<Sqs> {
    let region = aws_region(environment);
    let endpoint = environment
        .text_or("SQS_URL", &format!("https://sqs.{region}.amazonaws.com"))
        .parse()
        .context("SQS_URL must look like `https://sqs.us-east-1.amazonaws.com`")?;
    Ok(Sqs {
        endpoint,
        region,
        credentials: aws_credentials(environment)?,
        creates_queues: environment.flag_or("SQS_CREATE_SCHEDULED_QUERY_QUEUES", false)?,
    })
}

fn aws_credentials(environment: &Environment) -> Result<AwsCredentials> {
    environment.key_id("AWS_ACCESS_KEY_ID")?;
    environment.secret("AWS_SECRET_ACCESS_KEY")?;
    environment.secret("AWS_SESSION_TOKEN")?;
    Ok(AwsCredentials::new(environment.with_secrets()))
}

fn statsd(environment: &Environment) -> Result<Statsd> {
    Ok(Statsd {
        host: environment.string("STATSD_HOST"),
        port: environment.number("STATSD_PORT", 8125, 1..=u16::MAX)?,
        constant_tags: environment.list("STATSD_CONSTANT_TAGS"),
    })
}
