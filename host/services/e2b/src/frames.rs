//! The framing of Connect's streams: a byte of flags, four of length, and that much JSON.

use airlock_machines::unavailable;
use airlock_types::CallError;
use bytes::{Buf, BytesMut};
use serde_json::Value;

const MAX_MESSAGE_BYTES: usize = 16 << 20;
const HEAD_BYTES: usize = 5;
const NO_FLAGS: u8 = 0;
const END_OF_STREAM: u8 = 2;

#[derive(Debug, PartialEq)]
pub enum Frame {
    Message(Value),
    /// The stream's last frame, which holds its error if it had one.
    EndOfStream(Value),
}

/// Frames one message.
pub fn encode(message: &Value) -> Vec<u8> {
    let json = message.to_string();
    let mut frame = vec![NO_FLAGS];
    frame.extend((json.len() as u32).to_be_bytes());
    frame.extend(json.as_bytes());
    frame
}

/// Cuts a stream into frames, wherever its chunks end.
#[derive(Default)]
pub struct Decoder {
    unread: BytesMut,
}

impl Decoder {
    pub fn push(&mut self, chunk: &[u8]) {
        self.unread.extend_from_slice(chunk);
    }

    /// Takes the next frame, or gives None until all of it has arrived. A frame that is too large
    /// is refused by its head.
    pub fn next(&mut self) -> Result<Option<Frame>, CallError> {
        let Some(&[flags, length @ ..]) = self.unread.first_chunk::<HEAD_BYTES>() else {
            return Ok(None);
        };
        let length = u32::from_be_bytes(length) as usize;
        if length > MAX_MESSAGE_BYTES {
            return Err(stream_cut("it sent a message of more than 16 MB"));
        }
        let end = HEAD_BYTES + length;
        let Some(json) = self.unread.get(HEAD_BYTES..end) else {
            return Ok(None);
        };
        let message = serde_json::from_slice(json).map_err(unavailable)?;
        self.unread.advance(end);
        if flags & END_OF_STREAM != 0 {
            return Ok(Some(Frame::EndOfStream(message)));
        }
        Ok(Some(Frame::Message(message)))
    }
}

/// Makes the error for a stream that ended before its process did.
pub fn stream_cut(cause: &str) -> CallError {
    CallError::Unavailable(format!(
        "E2B's stream was cut in the middle of a command: {cause}"
    ))
}
