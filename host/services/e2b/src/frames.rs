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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn first_frame(bytes: &[u8]) -> Result<Option<Frame>, CallError> {
        let mut decoder = Decoder::default();
        decoder.push(bytes);
        decoder.next()
    }

    #[test]
    fn a_frame_is_flags_then_length_then_json() {
        assert_eq!(encode(&json!([1])), b"\0\0\0\0\x03[1]");
    }

    #[test]
    fn frames_arrive_whole_wherever_the_chunks_end() {
        let messages = [json!({ "text": "é" }), json!({})];
        let stream: Vec<u8> = messages.iter().flat_map(encode).collect();
        for chunk_bytes in 1..=stream.len() {
            let mut decoder = Decoder::default();
            let mut frames = Vec::new();
            for chunk in stream.chunks(chunk_bytes) {
                decoder.push(chunk);
                while let Some(frame) = decoder.next().unwrap() {
                    frames.push(frame);
                }
            }
            assert_eq!(frames, messages.clone().map(Frame::Message));
        }
    }

    #[test]
    fn a_flag_marks_the_end_of_the_stream() {
        let frame = first_frame(b"\x02\0\0\0\x02{}");
        assert_eq!(frame, Ok(Some(Frame::EndOfStream(json!({})))));
    }

    #[test]
    fn a_frame_above_the_limit_is_refused_by_its_head() {
        assert_eq!(first_frame(&[0, 1, 0, 0, 0]), Ok(None));
        let too_large = stream_cut("it sent a message of more than 16 MB");
        assert_eq!(first_frame(&[0, 1, 0, 0, 1]), Err(too_large));
    }

    #[test]
    fn a_frame_must_hold_json() {
        assert!(first_frame(b"\0\0\0\0\x01{").is_err());
    }
}
