//! Tries something again after a short pause, inside one attempt of an activity.
//!
//! This is for waits of seconds, and for work that Temporal cannot repeat, such as one turn of a
//! session. A longer wait holds a worker and is lost with it, so a call leaves that to Temporal by
//! ending with a `Setback`.

#![warn(missing_docs)]

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use tokio::time::Instant;

/// The pauses between attempts, and when they end. Unless it is told otherwise, they never do.
#[derive(Debug, Clone, Copy)]
pub struct Pauses {
    schedule: ExponentialBuilder,
    timeout: Duration,
}

impl Pauses {
    /// Pauses for the same time after each attempt.
    pub const fn of(pause: Duration) -> Self {
        let mut pauses = Self::doubling_from(pause);
        pauses.schedule = pauses.schedule.with_max_delay(pause);
        pauses
    }

    /// Pauses for `first` after the first attempt, and then twice as long each time.
    pub const fn doubling_from(first: Duration) -> Self {
        let schedule = ExponentialBuilder::new()
            .with_min_delay(first)
            .without_max_delay()
            .without_max_times();
        Self {
            schedule,
            timeout: Duration::MAX,
        }
    }

    /// Keeps the usual pause from growing beyond `longest`.
    pub const fn up_to(mut self, longest: Duration) -> Self {
        self.schedule = self.schedule.with_max_delay(longest);
        self
    }

    /// Pauses for `first` after the first attempt, and then `factor` times as long each time.
    pub const fn growing_from(first: Duration, factor: f32) -> Self {
        let mut pauses = Self::doubling_from(first);
        pauses.schedule = pauses.schedule.with_factor(factor);
        pauses
    }

    /// Ends after this many attempts, the first included.
    pub const fn attempts(mut self, attempts: usize) -> Self {
        self.schedule = self.schedule.with_max_times(attempts.saturating_sub(1));
        self
    }

    /// Ends with the first attempt that fails once this much time has passed.
    pub const fn within(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }
}

/// Whether an error is worth another attempt.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Again {
    /// It is not, so the error is the result.
    No,
    /// It is, after the usual pause.
    Soon,
    /// It is, after the pause that the service asked for.
    After(Duration),
}

/// Runs `attempt` until it succeeds, `again` says no, or `pauses` end. Gives the last result.
///
/// Dropping the future stops it.
pub async fn retry<T, E, Attempt>(
    pauses: Pauses,
    attempt: impl FnMut() -> Attempt,
    mut again: impl FnMut(&E) -> Again,
) -> Result<T, E>
where
    Attempt: Future<Output = Result<T, E>>,
{
    let began = Instant::now();
    let next_pause = move |error: &E, usual: Option<Duration>| {
        let usual = usual.filter(|_| began.elapsed() < pauses.timeout)?;
        match again(error) {
            Again::No => None,
            Again::Soon => Some(usual),
            Again::After(asked) => Some(asked),
        }
    };
    attempt
        .retry(pauses.schedule)
        .sleep(tokio::time::sleep)
        .adjust(next_pause)
        .await
}

#[cfg(test)]
mod tests {
    use super::*;

    const BRIEF: Pauses = Pauses::of(Duration::from_millis(1));

    /// Counts the attempts at something that works the fifth time.
    async fn attempts(pauses: Pauses, again: Again) -> Result<u32, u32> {
        let mut count = 0;
        let attempt = || {
            count += 1;
            std::future::ready(if count == 5 { Ok(count) } else { Err(count) })
        };
        retry(pauses, attempt, |_| again).await
    }

    #[tokio::test]
    async fn it_goes_on_until_an_attempt_succeeds() {
        assert_eq!(attempts(BRIEF, Again::Soon).await, Ok(5));
    }

    #[tokio::test]
    async fn it_gives_the_last_error_once_its_attempts_are_used() {
        assert_eq!(attempts(BRIEF.attempts(3), Again::Soon).await, Err(3));
    }

    #[tokio::test]
    async fn an_error_that_will_not_pass_is_not_tried_again() {
        assert_eq!(attempts(BRIEF, Again::No).await, Err(1));
    }

    #[tokio::test]
    async fn nothing_is_tried_again_past_the_timeout() {
        assert_eq!(
            attempts(BRIEF.within(Duration::ZERO), Again::Soon).await,
            Err(1)
        );
    }

    #[tokio::test]
    async fn the_pause_that_a_service_asks_for_replaces_the_usual_one() {
        let endless = Pauses::of(Duration::from_secs(86_400)).attempts(2);
        assert_eq!(
            attempts(endless, Again::After(Duration::ZERO)).await,
            Err(2)
        );
    }
}
