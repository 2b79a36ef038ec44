//! What no command shows: the store, Temporal's history, and raw HTTP.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use airlock_runs::{Temporal, TemporalSettings};
use airlock_store::Store;
use airlock_testkit::tool;
use temporalio_client::tonic::IntoRequest;
use temporalio_common::protos::temporal::api::common::v1::WorkflowExecution;
use temporalio_common::protos::temporal::api::enums::v1::EventType;
use temporalio_common::protos::temporal::api::history::v1::History;
use temporalio_common::protos::temporal::api::workflowservice::v1::GetWorkflowExecutionHistoryRequest;

use super::Host;

fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(work)
}

impl Host {
    pub fn with_store<T>(&self, act: impl AsyncFnOnce(&Store) -> anyhow::Result<T>) -> T {
        block_on(async {
            let store = Store::open(&self.path("data/airlock.db")).await.unwrap();
            let result = act(&store).await.unwrap();
            store.close().await;
            result
        })
    }

    pub fn sql(&self, statement: &str) {
        block_on(async {
            let pool = sqlx::SqlitePool::connect(self.path("data/airlock.db").to_str().unwrap()).await.unwrap();
            sqlx::raw_sql(sqlx::AssertSqlSafe(statement)).execute(&pool).await.unwrap();
            pool.close().await;
        });
    }

    /// Of the newest run under this ID.
    pub fn history(&self, workflow_id: &str) -> History {
        let (address, namespace) = (self.settings["TEMPORAL_ADDRESS"].clone(), "default".to_owned());
        let execution = Some(WorkflowExecution { workflow_id: workflow_id.into(), run_id: String::new() });
        let mut request =
            GetWorkflowExecutionHistoryRequest { namespace: namespace.clone(), execution, ..Default::default() };
        block_on(async {
            let settings = TemporalSettings { address, namespace, task_queue: String::new(), api_key: None, tls: None };
            let (mut service, mut events) = (Temporal::connect(settings).await.unwrap().service(), Vec::new());
            loop {
                let page =
                    service.get_workflow_execution_history(request.clone().into_request()).await.unwrap().into_inner();
                events.extend(page.history.unwrap().events);
                if page.next_page_token.is_empty() {
                    return History { events };
                }
                request.next_page_token = page.next_page_token;
            }
        })
    }

    pub fn count_events(&self, workflow_id: &str, kind: EventType) -> usize {
        self.history(workflow_id).events.iter().filter(|event| event.event_type() == kind).count()
    }

    pub fn temporal(&self, arguments: &[&str]) {
        let output = Command::new(tool("temporal"))
            .args(arguments)
            .args(["--address", &self.settings["TEMPORAL_ADDRESS"]])
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
    }

    /// Sends a request line and headers as they are, and gives the whole response.
    pub fn http(&self, head: &str, body: &str) -> String {
        let mut stream = TcpStream::connect(self.url.trim_start_matches("http://")).unwrap();
        let length = body.len();
        write!(
            stream,
            "{head}\r\nContent-Type: application/json\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n{body}"
        )
        .unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        response
    }
}
