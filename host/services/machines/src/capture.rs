//! A job's output, in bounded memory.

use std::collections::VecDeque;

use airlock_types::CallError;
use tokio::fs::File;
use tokio::io::AsyncWriteExt;

use crate::{Ended, Job, Stopped, unavailable};

/// Twice what anyone is shown, so that a secret which is cut in half at its start is not.
const TAIL_BYTES: usize = 32 << 10;

#[derive(Default)]
pub struct Tail(VecDeque<u8>);

impl Tail {
    pub fn push(&mut self, bytes: &[u8]) {
        self.0
            .extend(&bytes[bytes.len().saturating_sub(TAIL_BYTES)..]);
        self.0.drain(..self.0.len().saturating_sub(TAIL_BYTES));
    }

    pub fn into_text(mut self) -> String {
        String::from_utf8_lossy(self.0.make_contiguous()).into_owned()
    }
}

pub struct Capture {
    tail: Tail,
    printed: u64,
    max_printed: u64,
    /// With the room that is left in it.
    file: Option<(File, u64)>,
}

impl Capture {
    pub async fn new(job: &Job<'_>, max_printed: u64) -> Result<Self, CallError> {
        let file = match job.output {
            Some((path, room)) => Some((File::create(path).await.map_err(unavailable)?, room)),
            None => None,
        };
        Ok(Self {
            tail: Tail::default(),
            printed: 0,
            max_printed,
            file,
        })
    }

    pub async fn take(&mut self, bytes: &[u8], is_standard_output: bool) -> Result<(), Stopped> {
        if let Some((file, room)) = self.file.as_mut().filter(|_| is_standard_output) {
            *room = room
                .checked_sub(bytes.len() as u64)
                .ok_or(Stopped::OutputTooLarge)?;
            return file
                .write_all(bytes)
                .await
                .map_err(|error| Stopped::Limit(format!("its output cannot be kept: {error}")));
        }
        self.tail.push(bytes);
        self.printed += bytes.len() as u64;
        match self.printed > self.max_printed {
            true => Err(Stopped::Limit(format!(
                "it printed more than {} MB (AIRLOCK_SANDBOX_OUTPUT_MB)",
                self.max_printed >> 20
            ))),
            false => Ok(()),
        }
    }

    pub async fn end(self, exit: Result<i32, Stopped>) -> Result<Ended, CallError> {
        if let Some((mut file, _)) = self.file {
            file.flush().await.map_err(unavailable)?;
        }
        Ok(Ended {
            exit,
            tail: self.tail.into_text(),
        })
    }
}

pub fn timed_out(after: std::time::Duration) -> Stopped {
    Stopped::Limit(format!(
        "it timed out after {} s",
        after.as_secs_f64().round()
    ))
}
