//! What no command shows: the store, Temporal's history, and raw HTTP.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use airlock_runs::{Temporal, TemporalSettings};
use airlock_store::Store;
use airlock_testkit::tool;
use sqlx::any::AnyRow;
use sqlx::{Connection, Row};
use temporalio_client::tonic::IntoRequest;
use temporalio_common::protos::temporal::api::common::v1::WorkflowExecution;
use temporalio_common::protos::temporal::api::enums::v1::EventType;
use temporalio_common::protos::temporal::api::history::v1::History;
use temporalio_common::protos::temporal::api::workflowservice::v1::{
    GetWorkflowExecutionHistoryRequest, ListScheduleMatchingTimesRequest,
};

use super::{Host, Server};

pub(super) fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap()
        .block_on(work)
}

fn sql(url: &str, statement: &str) -> Vec<AnyRow> {
    sqlx::any::install_default_drivers();
    block_on(async {
        let mut connection = sqlx::AnyConnection::connect(url).await.unwrap();
        let rows = sqlx::query(sqlx::AssertSqlSafe(statement))
            .fetch_all(&mut connection)
            .await
            .unwrap();
        connection.close().await.unwrap();
        rows
    })
}

pub fn new_postgres_database(name: &str) -> String {
    let server = format!("postgres://postgres@{}", Server::postgres().address());
    let name = name.replace('.', "_");
    sql(
        &format!("{server}/postgres"),
        &format!("CREATE DATABASE \"{name}\""),
    );
    format!("{server}/{name}")
}

impl Host {
    pub fn with_store<T>(&self, act: impl AsyncFnOnce(&Store) -> anyhow::Result<T>) -> T {
        block_on(async {
            let store = match self.postgres() {
                Some(url) => Store::connect(&url.into(), airlock_store::Schema::Migrated)
                    .await
                    .unwrap(),
                None => Store::open(&self.path("data/airlock.db")).await.unwrap(),
            };
            let result = act(&store).await.unwrap();
            store.close().await;
            result
        })
    }

    fn postgres(&self) -> Option<&str> {
        Some(self.settings["AIRLOCK_DATABASE_URL"].as_str()).filter(|url| !url.is_empty())
    }

    pub fn sql(&self, statement: &str) -> Vec<AnyRow> {
        sql(
            self.postgres().unwrap_or(&format!(
                "sqlite://{}",
                self.path("data/airlock.db").display()
            )),
            statement,
        )
    }

    /// Every text and blob in the store.
    pub fn stored(&self) -> Vec<u8> {
        let tables = [
            "users",
            "tokens",
            "components",
            "audit",
            "blobs",
            "run_events",
            "documents",
            "document_versions",
            "notes",
            "chat_sessions",
            "chat_messages",
            "plugin_state",
        ];
        let cell = |row: &AnyRow, column| {
            row.try_get::<String, _>(column)
                .map(String::into_bytes)
                .or_else(|_| row.try_get(column))
                .unwrap_or_default()
        };
        let rows = tables
            .iter()
            .flat_map(|table| self.sql(&format!("SELECT * FROM {table}")));
        rows.flat_map(|row| {
            (0..row.len())
                .flat_map(|column| cell(&row, column))
                .collect::<Vec<_>>()
        })
        .collect()
    }

    /// Of the newest run under this ID.
    pub fn history(&self, workflow_id: &str) -> History {
        let namespace = "default".to_owned();
        let execution = Some(WorkflowExecution {
            workflow_id: workflow_id.into(),
            run_id: String::new(),
        });
        let mut request = GetWorkflowExecutionHistoryRequest {
            namespace,
            execution,
            ..Default::default()
        };
        block_on(async {
            let mut service = self.connect().await.service();
            let mut events = Vec::new();
            loop {
                let page = service
                    .get_workflow_execution_history(request.clone().into_request())
                    .await
                    .unwrap()
                    .into_inner();
                events.extend(page.history.unwrap().events);
                if page.next_page_token.is_empty() {
                    return History { events };
                }
                request.next_page_token = page.next_page_token;
            }
        })
    }

    pub fn with_temporal<T>(&self, act: impl AsyncFnOnce(&Temporal) -> T) -> T {
        block_on(async { act(&self.connect().await).await })
    }

    async fn connect(&self) -> Temporal {
        let address = self.settings["TEMPORAL_ADDRESS"].clone();
        Temporal::connect(TemporalSettings {
            address,
            namespace: "default".into(),
            task_queue: String::new(),
            api_key: None,
            tls: None,
        })
        .await
        .unwrap()
    }

    /// The minutes at which Temporal itself would fire a schedule.
    pub fn matching_times(&self, schedule_id: &str, from: &str, to: &str) -> Vec<String> {
        let [start_time, end_time] = [from, to].map(|time| {
            Some(
                time.parse::<chrono::DateTime<chrono::Utc>>()
                    .unwrap()
                    .into(),
            )
        });
        let request = ListScheduleMatchingTimesRequest {
            namespace: "default".into(),
            schedule_id: schedule_id.into(),
            start_time,
            end_time,
        };
        let times = block_on(async {
            self.connect()
                .await
                .service()
                .list_schedule_matching_times(request.into_request())
                .await
                .unwrap()
        });
        times
            .into_inner()
            .start_time
            .iter()
            .map(|time| {
                chrono::DateTime::from_timestamp(time.seconds, 0)
                    .unwrap()
                    .format("%FT%R")
                    .to_string()
            })
            .collect()
    }

    pub fn count_events(&self, workflow_id: &str, kind: EventType) -> usize {
        self.history(workflow_id)
            .events
            .iter()
            .filter(|event| event.event_type() == kind)
            .count()
    }

    /// Gives what Temporal's own command line printed, if that is JSON.
    pub fn temporal(&self, arguments: &[&str]) -> serde_json::Value {
        let output = Command::new(tool("temporal"))
            .args(arguments)
            .args(["--address", &self.settings["TEMPORAL_ADDRESS"]])
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        serde_json::from_slice(&output.stdout).unwrap_or_default()
    }

    /// Sends a request line and headers as they are, and gives the whole response.
    pub fn http(&self, head: &str, body: &str) -> String {
        let mut stream = TcpStream::connect(self.url.trim_start_matches("http://")).unwrap();
        let length = body.len();
        write!(
            stream,
            "{head}\r\nContent-Type: application/json\r\nContent-Length: \
             {length}\r\nConnection: close\r\n\r\n{body}"
        )
        .unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        response
    }
}
