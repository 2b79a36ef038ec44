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

#[cfg(test)]
mod tests {
    use tempfile::NamedTempFile;

    use super::*;

    /// Captures a job that may print four bytes, and write eight to `file`.
    async fn capture(file: Option<&NamedTempFile>) -> Capture {
        let output = file.map(|file| OutputFile {
            path: file.path(),
            max_bytes: 8,
        });
        let job = Job {
            output,
            ..Job::new("")
        };
        Capture::new(&job, 4).await.unwrap()
    }

    #[test]
    fn a_tail_keeps_the_last_bytes_however_they_arrive() {
        let kept = "b".repeat(TAIL_BYTES - 1) + "c";
        let stream = "a".repeat(TAIL_BYTES) + &kept;
        for chunk_bytes in [1000, TAIL_BYTES, stream.len()] {
            let mut tail = Tail::default();
            for chunk in stream.as_bytes().chunks(chunk_bytes) {
                tail.push(chunk);
            }
            assert!(tail.into_text() == kept, "in chunks of {chunk_bytes}");
        }
    }

    #[tokio::test]
    async fn both_streams_share_the_tail() {
        let mut capture = capture(None).await;
        capture.take_output(b"ab").await.unwrap();
        capture.take_errors(b"cd").unwrap();
        assert_eq!(capture.end(Exit::Code(0)).await.unwrap().tail, "abcd");
    }

    #[tokio::test]
    async fn a_job_that_prints_too_much_is_stopped_by_the_settings_name() {
        let mut capture = capture(None).await;
        capture.take_output(b"abcd").await.unwrap();
        let Err(Stopped::Limit(reason)) = capture.take_errors(b"e") else {
            panic!("it was not stopped");
        };
        assert!(reason.contains("AIRLOCK_SANDBOX_OUTPUT_MB"), "{reason}");
    }

    #[tokio::test]
    async fn a_file_takes_standard_output_in_place_of_the_tail() {
        let file = NamedTempFile::new().unwrap();
        let mut capture = capture(Some(&file)).await;
        capture.take_output(b"output").await.unwrap();
        capture.take_errors(b"err").unwrap();
        assert_eq!(capture.end(Exit::Code(0)).await.unwrap().tail, "err");
        assert_eq!(std::fs::read_to_string(&file).unwrap(), "output");
    }

    #[tokio::test]
    async fn a_job_is_stopped_at_the_first_byte_that_its_file_cannot_take() {
        let file = NamedTempFile::new().unwrap();
        let mut capture = capture(Some(&file)).await;
        capture.take_output(b"12345678").await.unwrap();
        assert_eq!(
            capture.take_output(b"9").await,
            Err(Stopped::OutputTooLarge)
        );
    }
}
