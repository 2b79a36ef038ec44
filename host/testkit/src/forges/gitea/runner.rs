//! Plays a runner of Gitea's Actions, over the protocol that the real one speaks. It runs no job.

use reqwest::Method;
use serde_json::{Value, json};

use super::Gitea;
use crate::eventually;

impl Gitea {
    /// Takes a repository's next job that runs on `test`, and ends it as failed, with this log.
    pub fn fail_next_job(&self, path: &str, log: &str) {
        let token = self.call(
            Method::POST,
            &format!("repos/{path}/actions/runners/registration-token"),
            json!({}),
        );
        let registration = json!({ "name": "runner", "token": token["token"], "labels": ["test"] });
        let runner = self.tell(&Value::Null, "Register", registration)["runner"].take();
        let task = eventually("a job is queued", || {
            let reply = self.tell(&runner, "FetchTask", json!({}));
            reply.pointer("/task/id").cloned()
        });
        let rows = json!([{ "time": "2026-01-01T00:00:00Z", "content": log }]);
        self.tell(
            &runner,
            "UpdateLog",
            json!({ "taskId": task, "rows": rows, "noMore": true }),
        );
        let state = json!({ "id": task, "result": "RESULT_FAILURE" });
        self.tell(&runner, "UpdateTask", json!({ "state": state }));
    }

    fn tell(&self, runner: &Value, procedure: &str, message: Value) -> Value {
        let url = format!(
            "{}/api/actions/runner.v1.RunnerService/{procedure}",
            self.own_url()
        );
        let request = self.client.post(url).json(&message);
        let request = request
            .header("x-runner-uuid", runner["uuid"].as_str().unwrap_or_default())
            .header(
                "x-runner-token",
                runner["token"].as_str().unwrap_or_default(),
            );
        self.send(request)
            .expect("Gitea takes the runner's message")
    }
}
