//! A job's output, in bounded memory.

use std::collections::VecDeque;

use airlock_types::CallError;
use tokio::fs::File;
use tokio::io::AsyncWriteExt;

use crate::{Exit, Job, JobOutcome, OutputFile, Stopped, unavailable};

/// This is twice what anyone is shown. A secret that is cut in half at the tail's start cannot be
/// masked, and so must not be shown.
const TAIL_BYTES: usize = 32 << 10;

/// The last 32 KB of a stream.
#[derive(Default)]
pub struct Tail(VecDeque<u8>);

impl Tail {
    /// Appends `bytes`, and forgets the oldest that no longer fit.
    pub fn push(&mut self, bytes: &[u8]) {
        let skipped = bytes.len().saturating_sub(TAIL_BYTES);
        self.0.extend(&bytes[skipped..]);
        let excess = self.0.len().saturating_sub(TAIL_BYTES);
        self.0.drain(..excess);
    }

    /// Gives what is kept, with a replacement character for whatever is not UTF-8.
    pub fn into_text(mut self) -> String {
        String::from_utf8_lossy(self.0.make_contiguous()).into_owned()
    }
}

/// Collects what a job prints, and says when that is too much.
pub struct Capture {
    tail: Tail,
    /// How much has gone through the tail.
    printed_bytes: u64,
    max_printed_bytes: u64,
    output: Option<BoundedFile>,
}

impl Capture {
    /// Prepares for `job`, and creates its output file if it has one. What goes into that file does
    /// not count towards `max_printed_bytes`.
    pub async fn new(job: &Job<'_>, max_printed_bytes: u64) -> Result<Self, CallError> {
        let output = match job.output {
            Some(output) => Some(BoundedFile::create(output).await?),
            None => None,
        };
        Ok(Self {
            tail: Tail::default(),
            printed_bytes: 0,
            max_printed_bytes,
            output,
        })
    }

    /// Takes bytes from the job's standard output. After an error the job must be ended.
    pub async fn take_output(&mut self, bytes: &[u8]) -> Result<(), Stopped> {
        match &mut self.output {
            Some(file) => file.write(bytes).await,
            None => self.add_to_tail(bytes),
        }
    }

    /// Takes bytes from the job's standard error. After an error the job must be ended.
    pub fn take_errors(&mut self, bytes: &[u8]) -> Result<(), Stopped> {
        self.add_to_tail(bytes)
    }

    /// Completes the output file, and gives the job's outcome.
    pub async fn end(self, exit: Exit) -> Result<JobOutcome, CallError> {
        if let Some(mut output) = self.output {
            output.file.flush().await.map_err(unavailable)?;
        }
        Ok(JobOutcome {
            exit,
            tail: self.tail.into_text(),
        })
    }

    fn add_to_tail(&mut self, bytes: &[u8]) -> Result<(), Stopped> {
        self.tail.push(bytes);
        self.printed_bytes += bytes.len() as u64;
        if self.printed_bytes > self.max_printed_bytes {
            let megabytes = self.max_printed_bytes >> 20;
            return Err(Stopped::Limit(format!(
                "it printed more than {megabytes} MB (AIRLOCK_SANDBOX_OUTPUT_MB)"
            )));
        }
        Ok(())
    }
}

struct BoundedFile {
    file: File,
    bytes_left: u64,
}

impl BoundedFile {
    async fn create(output: OutputFile<'_>) -> Result<Self, CallError> {
        Ok(Self {
            file: File::create(output.path).await.map_err(unavailable)?,
            bytes_left: output.max_bytes,
        })
    }

    async fn write(&mut self, bytes: &[u8]) -> Result<(), Stopped> {
        let length = bytes.len() as u64;
        if length > self.bytes_left {
            return Err(Stopped::OutputTooLarge);
        }
        self.bytes_left -= length;
        self.file
            .write_all(bytes)
            .await
            .map_err(|error| Stopped::Limit(format!("its output cannot be kept: {error}")))
    }
}
