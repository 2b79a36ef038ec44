//! The messages that each request repeats to the model, and how many tokens they come to.

use airlock_models::Tokens;
use genai::chat::{ChatMessage, ChatRequest, Tool};

/// All that has been said in a session, in the form that the model is sent.
#[derive(Default)]
pub(super) struct Conversation {
    messages: Vec<ChatMessage>,
    /// What the provider counted for the last request and its reply.
    counted: Tokens,
    /// The bytes of the messages that were added since.
    new_bytes: usize,
}

impl Conversation {
    pub fn push(&mut self, message: ChatMessage) {
        self.new_bytes += message.size();
        self.messages.push(message);
    }

    /// Makes the next request, which offers these tools.
    pub fn request(&self, tools: Vec<Tool>) -> ChatRequest {
        let mut request = ChatRequest::new(self.messages.clone());
        if !tools.is_empty() {
            request.tools = Some(tools);
        }
        request
    }

    /// Estimates the input of the next request.
    pub fn estimate(&self) -> Tokens {
        let added = Tokens::estimate(self.new_bytes, 0);
        Tokens {
            input: self.counted.input + added.input,
            cache_read: self.counted.cache_read + self.counted.cache_written,
            ..Tokens::default()
        }
    }

    /// Takes the provider's count of all messages so far, for later estimates to start from.
    pub fn note_count(&mut self, tokens: Tokens) {
        self.counted = tokens;
        self.new_bytes = 0;
    }
}
