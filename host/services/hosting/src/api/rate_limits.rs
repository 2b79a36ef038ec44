//! How long to wait for a rate limit, and when to give up.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// How often in a row one request may wait.
pub const MAX_PAUSES: u32 = 4;
/// Long enough for the hourly limit to reset.
const LONGEST_PAUSE: Duration = Duration::from_secs(61 * 60);
/// A request that has not come back this long after its pause is forgotten.
const MEMORY: Duration = Duration::from_secs(10 * 60);

/// The requests that are waiting out a rate limit, by their method and URL.
///
/// A long pause is Temporal's, after which the call begins anew. So the count is kept here.
#[derive(Default)]
pub struct RateLimits(Mutex<HashMap<String, Streak>>);

/// The pauses that one request has made in a row.
struct Streak {
    pauses: u32,
    /// When the last of them ends.
    until: Instant,
}

impl RateLimits {
    /// Counts a rate limit, and gives the pause to make, or `None` if the call is to fail.
    ///
    /// `asked` gives the pause that the forge asks for, after a number of earlier pauses.
    pub fn pause(
        &self,
        request: &str,
        now: Instant,
        asked: impl FnOnce(u32) -> Duration,
    ) -> Option<Duration> {
        let mut streaks = self.0.lock();
        streaks.retain(|_, streak| now < streak.until + MEMORY);
        let earlier_pauses = match streaks.remove(request) {
            // Another call has made the same request, and this one joins its pause.
            Some(streak) if now < streak.until => streak.pauses - 1,
            Some(streak) => streak.pauses,
            None => 0,
        };
        let pause = asked(earlier_pauses);
        if earlier_pauses == MAX_PAUSES || pause > LONGEST_PAUSE {
            return None;
        }
        let streak = Streak {
            pauses: earlier_pauses + 1,
            until: now + pause,
        };
        streaks.insert(request.to_owned(), streak);
        Some(pause)
    }

    /// Ends the streak of a request that has met no rate limit.
    pub fn passed(&self, request: &str) {
        self.0.lock().remove(request);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    fn doubling(earlier_pauses: u32) -> Duration {
        MINUTE * (1 << earlier_pauses)
    }

    #[test]
    fn a_request_waits_four_times() {
        let limits = RateLimits::default();
        let mut now = Instant::now();
        let mut seconds = Vec::new();
        while let Some(pause) = limits.pause("GET /user", now, doubling) {
            seconds.push(pause.as_secs());
            now += pause;
        }
        assert_eq!(seconds, [60, 120, 240, 480]);
    }

    #[test]
    fn calls_that_meet_a_limit_together_share_one_pause() {
        let limits = RateLimits::default();
        let now = Instant::now();
        for _ in 0..10 {
            assert_eq!(limits.pause("GET /user", now, doubling), Some(MINUTE));
        }
    }

    #[test]
    fn a_request_that_passed_starts_over() {
        let limits = RateLimits::default();
        let now = Instant::now();
        limits.pause("GET /user", now, doubling);
        limits.passed("GET /user");
        assert_eq!(
            limits.pause("GET /user", now + MINUTE, doubling),
            Some(MINUTE)
        );
    }

    #[test]
    fn a_pause_beyond_the_hourly_reset_is_not_made() {
        let pause = RateLimits::default().pause("GET /user", Instant::now(), |_| MINUTE * 62);
        assert_eq!(pause, None);
    }
}
