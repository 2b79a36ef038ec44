//! One turn's tool calls: each is checked for form, passes the gates, runs, and has its result bounded.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use airlock_definition::Schema;
use airlock_protocol::{AuditEntry, Verdict};
use airlock_types::names::shorten;
use airlock_types::{CallError, Permission, json};
use futures::StreamExt;
use genai::chat::ToolCall;
use serde_json::{Value, json};

use super::{Kind, Tool, Toolbox};

const MAX_CALLS_IN_A_TURN: usize = 100;
/// The same call with the same arguments. A second or third may well be a look at what has changed.
const MAX_SAME_CALLS: u32 = 3;
const BYPASS: Permission = Permission::ChatBypassPermissions;

pub struct Used {
    /// `ok`, `error`, `blocked`, or `refused` for a call that was not fit to run.
    pub outcome: &'static str,
    /// What the model is told.
    pub text: String,
    /// Why it achieved nothing, if the model is to blame.
    pub idleness: Option<String>,
}

impl Toolbox<'_> {
    /// `is_cut` says that the reply ended at the output limit, and so perhaps inside its last call.
    pub async fn use_all(
        &self,
        calls: &[ToolCall],
        is_cut: bool,
        mut report: impl FnMut(&ToolCall, Used),
    ) -> Result<(), CallError> {
        let mutates = calls.iter().any(|call| {
            self.tools
                .get(&call.fn_name)
                .is_some_and(|tool| tool.mutates)
        });
        let uses = Vec::from_iter((1..).zip(calls).map(|(number, call)| async move {
            (
                call,
                self.use_one(call, number, is_cut && number == calls.len())
                    .await,
            )
        }));
        let mut used = futures::stream::iter(uses).buffered(if mutates {
            1
        } else {
            self.chat.settings.tools.parallel_calls
        });
        while let Some((call, used)) = used.next().await {
            report(call, used?);
        }
        Ok(())
    }

    async fn use_one(
        &self,
        call: &ToolCall,
        number: usize,
        is_cut: bool,
    ) -> Result<Used, CallError> {
        let name = shorten(&call.fn_name, 100);
        let given = if call.fn_arguments == "" {
            &json!({})
        } else {
            &call.fn_arguments
        };
        let tool = match self.check_form(&name, given, number, is_cut) {
            Ok(tool) => tool,
            Err(cause) => {
                let text = json!({ "error": format!("Nothing was run: {cause}.") }).to_string();
                self.state.lock().unresolved.insert(name, cause.clone());
                return Ok(Used {
                    outcome: "refused",
                    text,
                    idleness: Some(cause),
                });
            }
        };
        let result = async {
            self.gate(&name, tool).await?;
            self.run(&name, tool, given).await
        };
        let (outcome, value) = match result.await {
            Ok(value) => {
                self.state.lock().unresolved.remove(&name);
                ("ok", value)
            }
            Err(CallError::Denied(reason)) => {
                self.audit(&name, given, Verdict::Denied(reason.clone()))
                    .await?;
                self.state
                    .lock()
                    .outcome
                    .blocked
                    .insert(format!("{name} was blocked: {reason}"));
                (
                    "blocked",
                    json!({ "error": format!("Blocked: {reason}. Do not try it again. Note this in your summary and go on.") }),
                )
            }
            Err(error) => {
                // A query that was wrong is part of exploring. A lost write or a dead service is not.
                if tool.mutates
                    || matches!(tool.kind, Kind::SubmitRows(_))
                    || matches!(error, CallError::Unavailable(_))
                {
                    self.state.lock().unresolved.insert(
                        name.clone(),
                        format!("{name} failed: {}", shorten(&error.to_string(), 500)),
                    );
                }
                ("error", json!({ "error": error.to_string() }))
            }
        };
        Ok(Used {
            outcome,
            text: self.bounded(value),
            idleness: None,
        })
    }

    fn check_form(
        &self,
        name: &str,
        given: &Value,
        number: usize,
        is_cut: bool,
    ) -> Result<&Tool, String> {
        if is_cut {
            return Err(format!(
                "the call of {name} was cut off at the model's output limit (CHAT_LLM_MAX_TOKENS), and has to be shorter"
            ));
        }
        if number > MAX_CALLS_IN_A_TURN {
            return Err(format!(
                "a turn may call {MAX_CALLS_IN_A_TURN} tools, and {name} came after those"
            ));
        }
        let tool = self
            .tools
            .get(name)
            .ok_or_else(|| format!("the model called an unknown tool, {name}"))?;
        if !given.is_object() || json::check_nesting(given).is_err() {
            return Err(format!(
                "the arguments for {name} were not a valid JSON object"
            ));
        }
        let mut state = self.state.lock();
        let made = state
            .made
            .entry(BuildHasherDefault::<DefaultHasher>::default().hash_one((name, given)))
            .or_default();
        *made += 1;
        if *made > MAX_SAME_CALLS {
            return Err(format!(
                "the model is looping, with the same call of {name} again and again"
            ));
        }
        Ok(tool)
    }

    /// The grant, then the user's permissions, then whether it may change things with nobody watching.
    async fn gate(&self, name: &str, tool: &Tool) -> Result<(), CallError> {
        if matches!(tool.kind, Kind::SubmitRows(_)) {
            return Ok(());
        }
        if !self.is_granted(name, tool) {
            return Err(CallError::Denied(
                "the plugin's phase does not grant this tool".into(),
            ));
        }
        self.caller
            .check(
                &[
                    &[Permission::ChatToolsCall],
                    tool.permissions,
                    tool.mutates.then_some(BYPASS).as_slice(),
                ]
                .concat(),
            )
            .await
    }

    async fn run(&self, name: &str, tool: &Tool, given: &Value) -> Result<Value, CallError> {
        let fields = given.as_object().cloned().unwrap_or_default();
        match &tool.kind {
            Kind::Graph(operation) => self.use_graph(*operation, given).await,
            Kind::Reports(operation) => self.use_reports(name, *operation, given).await,
            Kind::Stored(tool) => self.use_stored(tool, &fields).await,
            Kind::Skill(skill) => {
                let instructions = skill.render(&fields).map_err(CallError::Invalid)?;
                Ok(
                    json!({ "instructions": instructions, "unavailable_tools": self.unlock(&skill.tools_required) }),
                )
            }
            Kind::External {
                server,
                name: own_name,
            } => {
                if tool.mutates {
                    self.audit(name, given, Verdict::Allowed).await?;
                }
                server.call(own_name, fields).await
            }
            Kind::SubmitRows(schema) => self
                .take_rows(schema, &given["rows"])
                .map_err(CallError::Invalid),
        }
    }

    fn take_rows(&self, schema: &Schema, rows: &Value) -> Result<Value, String> {
        let (list, limit) = (
            rows.as_array().ok_or("`rows` must be a list")?,
            self.call.result_bytes / 2,
        );
        if json::size(rows) > limit {
            return Err(format!(
                "the rows have more than {limit} bytes, half of WORKFLOW_RESULT_MAX_BYTES"
            ));
        }
        for (number, row) in (1..).zip(list) {
            let checked = if row.is_object() {
                schema.check(row)
            } else {
                Err("it is not an object".into())
            };
            checked.map_err(|reason| format!("row {number}: {reason}"))?;
        }
        self.state.lock().outcome.rows = Some(list.clone());
        Ok(json!({ "accepted": list.len() }))
    }

    /// An allowed change is on record before it is made.
    pub(super) async fn audit(
        &self,
        name: &str,
        subject: &Value,
        verdict: Verdict,
    ) -> Result<(), CallError> {
        let number = {
            let mut state = self.state.lock();
            state.audited += 1;
            state.audited
        };
        let target = format!(
            "{name} #{number} {}",
            shorten(&self.chat.secrets.mask(&subject.to_string()), 300)
        );
        let entry = AuditEntry {
            action: "chat.tool".into(),
            target,
            ..self.caller.entry.clone()
        };
        self.chat
            .store
            .record(&entry, &verdict)
            .await
            .map_err(CallError::store)
    }

    fn bounded(&self, value: Value) -> String {
        let text = self.chat.secrets.mask(
            &value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned),
        );
        let limit = self.chat.settings.tools.max_bytes;
        if text.len() <= limit {
            return text;
        }
        format!(
            "{}\n[This result was cut after {limit} of its {} bytes (CHAT_TOOL_RESULT_MAX_BYTES).]",
            shorten(&text, limit),
            text.len()
        )
    }
}
