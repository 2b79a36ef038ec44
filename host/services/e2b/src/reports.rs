//! What the guard in the credential proxy's sandbox tells the host.

use airlock_machines::Tail;
use airlock_types::names::last_bytes;
use airlock_types::{CallError, Secrets};
use serde::Deserialize;

use crate::daemon::{Event, Process};

/// One line of JSON that the guard prints.
#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Report {
    /// It has begun to listen on this port.
    Port(u16),
    /// The agent has spent this many dollars in all.
    Spent(f64),
    /// It refused a request, with this many dollars spent.
    Exhausted(f64),
}

/// Reads the guard's reports from its standard output, and keeps the end of its log.
pub struct Reports {
    process: Process,
    unread: Vec<u8>,
    log: Tail,
    secrets: Secrets,
}

impl Reports {
    /// Follows the guard's process. `secrets` are masked wherever its log is shown.
    pub fn new(process: Process, secrets: Secrets) -> Self {
        Self {
            process,
            unread: Vec::new(),
            log: Tail::default(),
            secrets,
        }
    }

    /// Waits for the next report. It fails if the guard ends first.
    pub async fn next(&mut self) -> Result<Report, CallError> {
        loop {
            if let Some(report) = take_report(&mut self.unread) {
                return Ok(report);
            }
            match self.process.next().await? {
                Event::Output(bytes) => self.unread.extend(bytes),
                Event::Errors(bytes) => self.log.push(&bytes),
                Event::Exit(_) => return Err(self.failure("ended")),
            }
        }
    }

    /// Makes an error that says `what_happened` to the proxy, with the end of its log.
    pub fn failure(&mut self, what_happened: &str) -> CallError {
        let log = std::mem::take(&mut self.log).into_text();
        let masked = self.secrets.mask(&log);
        let shown = last_bytes(masked.trim(), 1500);
        CallError::Failed(format!("the credential proxy {what_happened}: {shown}"))
    }
}

/// Takes whole lines out of `unread` until one is a report.
fn take_report(unread: &mut Vec<u8>) -> Option<Report> {
    loop {
        let end = unread.iter().position(|byte| *byte == b'\n')?;
        let line: Vec<u8> = unread.drain(..=end).collect();
        if let Ok(report) = serde_json::from_slice(&line) {
            return Some(report);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_that_is_no_report_is_passed_over() {
        let mut unread = b"noise\n{\"spent\": 0.5}\n".to_vec();
        assert_eq!(take_report(&mut unread), Some(Report::Spent(0.5)));
    }

    #[test]
    fn a_report_waits_for_the_end_of_its_line() {
        let mut unread = b"{\"port\": 40".to_vec();
        assert_eq!(take_report(&mut unread), None);
        unread.extend(b"00}\n");
        assert_eq!(take_report(&mut unread), Some(Report::Port(4000)));
    }
}
