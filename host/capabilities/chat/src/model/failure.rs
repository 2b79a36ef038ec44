//! Which of a provider's errors are worth another request.

use std::time::Duration;

use airlock_types::names::shorten;
use genai::Error;
use serde_json::Value;

/// How Anthropic, OpenAI, DeepSeek, Gemini and llama.cpp say that the input is too long.
const OVERFLOWS: [&str; 7] = [
    "prompt is too long",
    "request_too_large",
    "context_length_exceeded",
    "context length",
    "context window",
    "maximum number of tokens",
    "context size",
];

#[derive(Debug)]
pub enum Failure {
    Passing {
        reason: String,
        retry_after: Option<Duration>,
    },
    /// Some models take no temperature, and say so only when they are given one.
    RefusesTemperature(String),
    Final(String),
}

impl Failure {
    pub fn passing(reason: String) -> Self {
        Self::Passing {
            reason,
            retry_after: None,
        }
    }

    /// `status` is None for an error in the middle of a reply.
    fn of_reply(status: Option<u16>, body: &str, retry_after: Option<Duration>) -> Self {
        let parsed: Value = serde_json::from_str(body).unwrap_or_default();
        let error = parsed.get("error").unwrap_or(&parsed);
        let kind = ["code", "type", "status"]
            .iter()
            .find_map(|key| error[key].as_str())
            .unwrap_or("an error");
        let answered = status.map_or(String::new(), |status| format!("{status}, "));
        let reason = format!(
            "the model's provider answered {answered}{kind}: {}",
            shorten(error["message"].as_str().unwrap_or(body), 500)
        );
        // Gemini names the wait in the body, as "45.8s".
        let delay = error["details"]
            .as_array()
            .into_iter()
            .flatten()
            .find_map(|detail| detail["retryDelay"].as_str());
        let retry_after = retry_after.or_else(|| seconds(delay?.strip_suffix('s')?));
        let says = |words: &str| reason.to_ascii_lowercase().contains(words);
        match status {
            Some(401 | 403) => Self::Final(format!("{reason}; check CHAT_LLM_API_KEY")),
            // OpenAI answers 429 for an empty account too.
            _ if says("insufficient_quota") => Self::Final(reason),
            Some(429) => Self::Passing {
                reason,
                retry_after,
            },
            _ if OVERFLOWS.into_iter().any(says) => Self::Final(format!(
                "context overflow: {reason}; give the session fewer rows, or lower CHAT_TOOL_RESULT_MAX_BYTES"
            )),
            Some(400) if says("temperature") => Self::RefusesTemperature(reason),
            None | Some(408 | 409 | 500..) => Self::Passing {
                reason,
                retry_after,
            },
            Some(_) => Self::Final(reason),
        }
    }
}

fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.parse().ok()?).ok()
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::HttpError {
                status,
                body,
                headers,
                ..
            } => {
                let retry_after = headers
                    .get("retry-after")
                    .and_then(|value| seconds(value.to_str().ok()?));
                Self::of_reply(Some(status.as_u16()), &body, retry_after)
            }
            // All that the library keeps of a reply of Gemini's that has no candidates.
            Error::ChatResponse { body, .. }
                if body.get("finishReason").is_some_and(Value::is_null) =>
            {
                Self::Final(
                    "the model gave no reply, as it does when its provider blocks a prompt".into(),
                )
            }
            Error::ChatResponse { body, .. } => Self::of_reply(None, &body.to_string(), None),
            // OpenAI's `response.failed` comes as this too.
            Error::StreamParse { serde_error, .. } => {
                Self::of_reply(None, &serde_error.to_string(), None)
            }
            Error::WebStream { error, .. } => match error.downcast::<Error>() {
                Ok(inner) => (*inner).into(),
                Err(other) => Self::passing(format!(
                    "cannot reach the model's provider ({}); check CHAT_LLM_BASE_URL",
                    anyhow::anyhow!(other).root_cause()
                )),
            },
            other => Self::Final(format!(
                "the model's reply cannot be read: {}",
                shorten(&other.to_string().replace('\n', " "), 300)
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use genai::ModelIden;
    use genai::adapter::AdapterKind;
    use serde_json::json;

    use super::*;

    #[test]
    fn geminis_wait_is_read_from_the_body() {
        let body = json!({ "error": { "status": "RESOURCE_EXHAUSTED", "details": [{}, { "retryDelay": "45.5s" }] } });
        let Failure::Passing { retry_after, .. } =
            Failure::of_reply(Some(429), &body.to_string(), None)
        else {
            panic!("a rate limit passes")
        };
        assert_eq!(retry_after, Some(Duration::from_millis(45_500)));
    }

    #[test]
    fn a_failed_response_passes_and_a_blocked_prompt_does_not() {
        let model_iden = ModelIden::new(AdapterKind::Gemini, "m");
        let failed = Error::StreamParse {
            model_iden: model_iden.clone(),
            serde_error: serde::de::Error::custom("The server had an error"),
        };
        assert!(matches!(failed.into(), Failure::Passing { .. }));
        let blocked = Error::ChatResponse {
            model_iden,
            body: json!({ "finishReason": null, "usageMetadata": null }),
        };
        assert!(
            matches!(blocked.into(), Failure::Final(reason) if reason.contains("blocks a prompt"))
        );
    }
}
