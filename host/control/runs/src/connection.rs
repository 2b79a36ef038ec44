use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use airlock_protocol::AuditEntry;
use airlock_types::{RunId, WorkflowId};
use anyhow::{Context, Result, anyhow};
use secrecy::{ExposeSecret, SecretString};
use temporalio_client::grpc::WorkflowService;
use temporalio_client::tonic::{Code, IntoRequest, Status};
use temporalio_client::{
    ClientTlsOptions, Connection, ConnectionOptions, GrpcCompression, RetryOptions, TlsOptions,
};
use temporalio_common::protos::temporal::api::common::v1::{Payload, Payloads};
use temporalio_common::protos::temporal::api::enums::v1::TaskQueueType;
use temporalio_common::protos::temporal::api::failure::v1::failure::FailureInfo;
use temporalio_common::protos::temporal::api::failure::v1::{ApplicationFailureInfo, Failure};
use temporalio_common::protos::temporal::api::taskqueue::v1::TaskQueue;
use temporalio_common::protos::temporal::api::workflowservice::v1::{
    DescribeNamespaceRequest, DescribeTaskQueueRequest, DescribeWorkflowExecutionRequest,
    RespondActivityTaskCompletedRequest, RespondActivityTaskFailedByIdRequest,
    TerminateWorkflowExecutionRequest,
};
use url::Url;

use crate::timeouts::proto_duration;

const IDENTITY_PREFIX: &str = "airlock@";
/// Long enough to ride out a blip, short enough that a person is told of an outage.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Debug, Clone)]
pub struct TemporalSettings {
    /// `host:port`
    pub address: String,
    pub namespace: String,
    pub task_queue: String,
    pub api_key: Option<SecretString>,
    pub tls: Option<TlsSettings>,
}

#[derive(Debug, Clone, Default)]
pub struct TlsSettings {
    /// The system's roots if None.
    pub server_ca: Option<PathBuf>,
    pub server_name: Option<String>,
    /// A certificate and its key.
    pub client: Option<(PathBuf, PathBuf)>,
}

/// A connection to one namespace.
#[derive(Clone)]
pub struct Temporal {
    pub connection: Connection,
    pub settings: Arc<TemporalSettings>,
}

impl Temporal {
    /// The setting that names the queue of workflows.
    pub const QUEUE_SETTING: &str = "TEMPORAL_TASK_QUEUE";
    pub async fn connect(settings: TemporalSettings) -> Result<Self> {
        let address = &settings.address;
        let scheme = if settings.tls.is_some() {
            "https"
        } else {
            "http"
        };
        let target = Url::parse(&format!("{scheme}://{address}"))
            .ok()
            .filter(|url| url.path() == "/" && url.username().is_empty());
        let options =
            ConnectionOptions::new(target.context("TEMPORAL_ADDRESS must look like `host:7233`")?)
                .identity(format!("{IDENTITY_PREFIX}{}", std::process::id()))
                .maybe_api_key(
                    settings
                        .api_key
                        .as_ref()
                        .map(|key| key.expose_secret().to_owned()),
                )
                .maybe_tls_options(settings.tls.as_ref().map(tls_options).transpose()?)
                .connect_timeout(PATIENCE)
                .retry_options(
                    RetryOptions::builder()
                        .max_elapsed_time(Some(PATIENCE))
                        .build(),
                )
                .dns_load_balancing(None)
                // Payloads are at most a few kilobytes, so compressing them only costs time.
                .grpc_compression(GrpcCompression::None)
                .build();
        let connecting = tokio::time::timeout(PATIENCE * 2, Connection::connect(options));
        let connected = connecting
            .await
            .map_err(anyhow::Error::from)
            .and_then(|result| Ok(result?));
        let connection = connected.map_err(|error| {
            anyhow!(
                "cannot reach Temporal at {address} ({}); start it, or check TEMPORAL_ADDRESS and TEMPORAL_TLS",
                error.root_cause()
            )
        })?;
        let temporal = Self {
            connection,
            settings: Arc::new(settings),
        };
        temporal.check().await?;
        Ok(temporal)
    }

    pub fn service(&self) -> Box<dyn WorkflowService> {
        self.connection.workflow_service()
    }

    pub fn namespace(&self) -> String {
        self.settings.namespace.clone()
    }

    /// Whether the server answers and has the namespace.
    pub async fn check(&self) -> Result<()> {
        let request = DescribeNamespaceRequest {
            namespace: self.namespace(),
            ..Default::default()
        };
        self.service()
            .describe_namespace(request.into_request())
            .await
            .map(drop)
            .map_err(|status| self.failure(&status))
    }

    /// A copied `.env` names the queue of a live Seizu, whose tasks a worker of Airlock's would hold up.
    pub async fn check_queue_is_ours(&self) -> Result<()> {
        self.foreign_poller(&self.settings.task_queue, Self::QUEUE_SETTING)
            .await?
            .map_or(Ok(()), Err)
    }

    /// The error to stop with, if anything but Airlock polls the queue that `setting` names.
    pub async fn foreign_poller(
        &self,
        queue: &str,
        setting: &str,
    ) -> Result<Option<anyhow::Error>> {
        for kind in [TaskQueueType::Workflow, TaskQueueType::Activity] {
            let task_queue = Some(TaskQueue {
                name: queue.to_owned(),
                ..Default::default()
            });
            let request = DescribeTaskQueueRequest {
                namespace: self.namespace(),
                task_queue,
                task_queue_type: kind.into(),
                ..Default::default()
            };
            let described = self
                .service()
                .describe_task_queue(request.into_request())
                .await
                .map_err(|status| self.failure(&status))?;
            if let Some(other) = described
                .into_inner()
                .pollers
                .iter()
                .find(|poller| !poller.identity.starts_with(IDENTITY_PREFIX))
            {
                return Ok(Some(anyhow!(
                    "the task queue {queue} is polled by {:?}, which is not Airlock; set {setting} to another, \
                     or stop that worker and wait five minutes for Temporal to forget it",
                    other.identity
                )));
            }
        }
        Ok(None)
    }

    pub async fn terminate(
        &self,
        workflow_id: &WorkflowId,
        run_id: &RunId,
        reason: String,
    ) -> Result<()> {
        let workflow_execution = crate::read::execution(workflow_id, Some(run_id));
        let request = TerminateWorkflowExecutionRequest {
            namespace: self.namespace(),
            workflow_execution,
            reason,
            ..Default::default()
        };
        self.service()
            .terminate_workflow_execution(request.into_request())
            .await
            .map(drop)
            .map_err(|status| self.failure(&status))
    }

    /// An activity that is gone was completed already, was cancelled, or will be tried again.
    pub async fn complete_activity(&self, task_token: Vec<u8>, result: Payload) -> Result<()> {
        let request = RespondActivityTaskCompletedRequest {
            namespace: self.namespace(),
            identity: self.connection.identity().to_owned(),
            task_token,
            result: Some(Payloads {
                payloads: vec![result],
            }),
            ..Default::default()
        };
        match self
            .service()
            .respond_activity_task_completed(request.into_request())
            .await
        {
            Err(status) if status.code() != Code::NotFound => Err(self.failure(&status)),
            _ => Ok(()),
        }
    }

    /// Has a pending call looked at again at once.
    ///
    /// A call that no worker has begun, or that has ended, needs no waking.
    pub async fn wake(&self, call: &AuditEntry) -> Result<()> {
        let info = ApplicationFailureInfo {
            next_retry_delay: proto_duration(Duration::from_millis(1)),
            ..Default::default()
        };
        // To Temporal, a failed attempt is the reason to make another.
        let failure = Failure {
            message: "what the call waits for has happened".into(),
            failure_info: Some(FailureInfo::ApplicationFailureInfo(info)),
            ..Default::default()
        };
        let request = RespondActivityTaskFailedByIdRequest {
            namespace: self.namespace(),
            identity: self.connection.identity().to_owned(),
            workflow_id: call.workflow_id.to_string(),
            run_id: call.run_id.to_string(),
            activity_id: call.call_number.to_string(),
            failure: Some(failure),
            ..Default::default()
        };
        match self
            .service()
            .respond_activity_task_failed_by_id(request.into_request())
            .await
        {
            Err(status) if status.code() != Code::NotFound => Err(self.failure(&status)),
            _ => Ok(()),
        }
    }

    pub async fn has_ended(&self, workflow_id: &WorkflowId, run_id: &RunId) -> Result<bool> {
        let execution = crate::read::execution(workflow_id, Some(run_id));
        let request = DescribeWorkflowExecutionRequest {
            namespace: self.namespace(),
            execution,
        };
        match self
            .service()
            .describe_workflow_execution(request.into_request())
            .await
        {
            Ok(described) => Ok(described
                .into_inner()
                .workflow_execution_info
                .is_some_and(|info| info.close_time.is_some())),
            Err(status) if status.code() == Code::NotFound => Ok(true),
            Err(status) => Err(self.failure(&status)),
        }
    }

    pub fn failure(&self, status: &Status) -> anyhow::Error {
        let TemporalSettings {
            address, namespace, ..
        } = &*self.settings;
        anyhow!(
            "Temporal at {address}, namespace {namespace}, failed ({:?}: {}); `airlock doctor` checks it",
            status.code(),
            status.message()
        )
    }
}

fn tls_options(settings: &TlsSettings) -> Result<TlsOptions> {
    let read = |path: &Path| {
        std::fs::read(path)
            .with_context(|| format!("cannot read {}, for TLS to Temporal", path.display()))
    };
    let client = |(certificate, key): &(PathBuf, PathBuf)| {
        anyhow::Ok(
            ClientTlsOptions::builder()
                .client_cert(read(certificate)?)
                .client_private_key(read(key)?)
                .build(),
        )
    };
    Ok(TlsOptions::builder()
        .maybe_server_root_ca_cert(settings.server_ca.as_deref().map(read).transpose()?)
        .maybe_domain(settings.server_name.clone())
        .maybe_client_tls_options(settings.client.as_ref().map(client).transpose()?)
        .build())
}
