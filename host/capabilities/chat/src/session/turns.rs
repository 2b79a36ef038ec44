//! The loop: ask the model, run its tools, and stop when it answers or gets nowhere.

use airlock_models::Tokens;
use genai::chat::{ChatMessage, ContentPart, MessageContent, StopReason, ToolResponse};
use serde_json::{Value, json};

use super::{Session, Shortfall};

use crate::host::wit::Status;
use crate::model::Model;
use crate::opening;
use crate::tools::Used;

/// Turns in a row that achieve nothing, after which the session fails.
const MAX_IDLE_TURNS: u32 = 3;
const EMPTY: &str = "Your reply was empty. Go on with the task, or give your final answer.";
const ROWS_DUE: &str = "You have not handed in your rows. Call `submit_rows` first, with an empty list if there are none.";

pub(super) struct Conversation {
    pub messages: Vec<ChatMessage>,
    /// What the provider counted for the last request and its reply, and the bytes added since.
    pub known: Tokens,
    pub new_bytes: usize,
}

impl Conversation {
    fn push(&mut self, message: ChatMessage) {
        self.new_bytes += message.size();
        self.messages.push(message);
    }

    pub fn next_request(&self) -> Tokens {
        let input = self.known.input + Tokens::estimate(self.new_bytes, 0).input;
        Tokens {
            input,
            cache_read: self.known.cache_read + self.known.cache_written,
            ..Tokens::default()
        }
    }
}

impl Session<'_> {
    pub(super) async fn take_turns(
        &mut self,
        message: String,
        models: &[Model; 2],
    ) -> Result<(), Shortfall> {
        let mut conversation = Conversation {
            messages: Vec::new(),
            known: Tokens::default(),
            new_bytes: 0,
        };
        conversation.push(ChatMessage::system(opening::system_prompt(
            self.chat.settings.system_prompt.as_deref(),
        )));
        conversation.push(ChatMessage::user(message));
        let mut idle_turns = 0;
        loop {
            // What the store does not take now goes in with the next turn.
            self.transcript.save().await.ok();
            let (reply, model) = self.ask(&mut conversation, models).await?;
            let text = reply.captured_texts().unwrap_or_default().concat();
            let is_cut = matches!(reply.captured_stop_reason, Some(StopReason::MaxTokens(_)));
            self.transcript.add(
                "assistant",
                &text,
                json!({ "model": model.to_string(), "tool_calls": [] }),
            );
            if let Some(StopReason::ContentFilter(reason)) = &reply.captured_stop_reason {
                return Err(Shortfall(
                    Status::Failed,
                    format!("the model's provider refused to answer ({reason})"),
                ));
            }
            if let Some(reason) = self.ledger.exhaustion_reason.clone() {
                self.summary = text;
                return Err(Shortfall(Status::BudgetExhausted, reason));
            }
            let idleness = match reply.into_assistant_message_for_tool_use() {
                Some(message) => self.use_tools(message, is_cut, &mut conversation).await?,
                None if text.trim().is_empty() => {
                    Some(self.remind(&mut conversation, EMPTY, "the model's reply was empty"))
                }
                None if self.toolbox.awaits_rows() => {
                    conversation.push(ChatMessage::assistant(text));
                    Some(self.remind(
                        &mut conversation,
                        ROWS_DUE,
                        "the model handed in no rows that fit the schema",
                    ))
                }
                None => {
                    self.summary = text;
                    let cut =
                        "the answer was cut off at the model's output limit (CHAT_LLM_MAX_TOKENS)";
                    return if is_cut {
                        Err(Shortfall(Status::Partial, cut.into()))
                    } else {
                        Ok(())
                    };
                }
            };
            idle_turns = if idleness.is_some() {
                idle_turns + 1
            } else {
                0
            };
            if let Some(cause) = idleness.filter(|_| idle_turns == MAX_IDLE_TURNS) {
                return Err(Shortfall(
                    Status::Failed,
                    format!("{MAX_IDLE_TURNS} turns in a row led nowhere: {cause}"),
                ));
            }
        }
    }

    /// Gives the cause, if no call of this turn achieved anything.
    async fn use_tools(
        &mut self,
        mut message: ChatMessage,
        is_cut: bool,
        conversation: &mut Conversation,
    ) -> Result<Option<String>, Shortfall> {
        let calls = Vec::from_iter(message.content.tool_calls().into_iter().cloned());
        let (mut responses, mut idleness) = (Vec::new(), Vec::new());
        let transcript = &mut self.transcript;
        self.toolbox
            .use_all(&calls, is_cut, |call, Used { outcome, text, idleness: cause }| {
                let arguments = self.chat.secrets.mask(&call.fn_arguments.to_string());
                let arguments = serde_json::from_str(&arguments).unwrap_or(Value::String(arguments));
                transcript.note_call(
                    json!({ "name": call.fn_name, "arguments": arguments, "outcome": outcome, "result": text }),
                );
                responses.push(ToolResponse::from_tool_call(call, text));
                idleness.push(cause);
            })
            .await?;
        // Providers refuse a history that holds arguments which are no object, or text that is blank.
        let mended = message.content.into_iter().filter_map(|part| match part {
            ContentPart::Text(text) if text.trim().is_empty() => None,
            ContentPart::ToolCall(mut call) if !call.fn_arguments.is_object() => {
                call.fn_arguments = json!({});
                Some(ContentPart::ToolCall(call))
            }
            part => Some(part),
        });
        message.content = MessageContent::from_iter(mended);
        conversation.push(message);
        conversation.push(responses.into());
        Ok(idleness
            .into_iter()
            .collect::<Option<Vec<_>>>()
            .and_then(|mut causes| causes.pop()))
    }

    pub(super) fn remind(
        &mut self,
        conversation: &mut Conversation,
        reminder: &str,
        cause: &str,
    ) -> String {
        self.transcript
            .add("user", reminder, json!({ "from": "airlock" }));
        conversation.push(ChatMessage::user(reminder));
        cause.to_owned()
    }
}
