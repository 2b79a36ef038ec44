//! What a session has spent, and how it must therefore go on.

use std::time::Duration;

use airlock_models::{Price, Tokens};
use serde::Serialize;

/// OpenAI refuses a request for fewer tokens.
const LEAST_OUTPUT: u64 = 16;

/// Requests for a model that has a price, and for one that has none, unless the operator says otherwise.
const PRICED_CALLS: u64 = 104;
const UNPRICED_CALLS: u64 = 32;

/// A limit of 0 stands for its default, or for none.
#[derive(Debug, Clone)]
pub struct BudgetSettings {
    pub cost_usd: f64,
    pub tokens: u64,
    pub unpriced_tokens: u64,
    pub llm_calls: u64,
    pub soft_limit_percent: u8,
    pub reserve_percent: u8,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    Normal,
    /// The economy model takes over.
    Degraded,
    /// One more request, for an answer without tools.
    Finalizing,
    Exhausted,
}

#[derive(Debug, Serialize)]
pub struct Ledger {
    input_tokens: u64,
    output_tokens: u64,
    total_tokens: u64,
    cached_input_tokens: u64,
    cost_usd: f64,
    llm_calls: u64,
    token_limit: Option<u64>,
    cost_limit_usd: Option<f64>,
    max_llm_calls: u64,
    pub exhaustion_reason: Option<String>,
    pub mode: Mode,
    #[serde(skip)]
    settings: BudgetSettings,
    #[serde(skip)]
    timeout: Duration,
}

impl Ledger {
    pub fn new(settings: &BudgetSettings, is_priced: bool, timeout: Duration) -> Self {
        let set = |limit: u64| Some(limit).filter(|limit| *limit > 0);
        Self {
            input_tokens: 0,
            output_tokens: 0,
            total_tokens: 0,
            cached_input_tokens: 0,
            cost_usd: 0.0,
            llm_calls: 0,
            token_limit: set(settings.tokens)
                .or(set(settings.unpriced_tokens).filter(|_| !is_priced)),
            cost_limit_usd: Some(settings.cost_usd).filter(|limit| *limit > 0.0),
            max_llm_calls: set(settings.llm_calls).unwrap_or(if is_priced {
                PRICED_CALLS
            } else {
                UNPRICED_CALLS
            }),
            exhaustion_reason: None,
            mode: Mode::Normal,
            settings: settings.clone(),
            timeout,
        }
    }

    pub fn charge(&mut self, tokens: Tokens, price: Option<Price>) {
        self.llm_calls += 1;
        self.input_tokens += tokens.input;
        self.output_tokens += tokens.output;
        self.cached_input_tokens += tokens.cache_read;
        self.total_tokens = self.input_tokens + self.output_tokens;
        self.cost_usd =
            ((self.cost_usd + price.map_or(0.0, |price| price.of(tokens))) * 1e9).round() / 1e9;
    }

    /// The mode for a request that will take about `next`. It never goes back.
    pub fn plan(&mut self, next: Tokens, price: Option<Price>, elapsed: Duration) -> Mode {
        let cost = price.map_or(0.0, |price| price.of(next));
        let dimensions = [
            (
                self.cost_limit_usd,
                self.cost_usd,
                cost,
                "dollars (CHAT_RUN_COST_BUDGET_USD)",
            ),
            (
                self.token_limit.map(|limit| limit as f64),
                self.total_tokens as f64,
                next.input as f64,
                "tokens (CHAT_RUN_TOKEN_BUDGET)",
            ),
            (
                Some(self.max_llm_calls as f64),
                self.llm_calls as f64,
                1.0,
                "requests (CHAT_RUN_MAX_LLM_CALLS)",
            ),
            (
                Some(self.timeout.as_secs_f64()),
                elapsed.as_secs_f64(),
                0.0,
                "seconds (its timeout)",
            ),
        ];
        for (limit, spent, next, unit) in dimensions {
            let Some(limit) = limit else { continue };
            let has_used = |percent: u8| spent * 100.0 >= limit * f64::from(percent);
            let mode = match () {
                () if spent >= limit || spent + next > limit => Mode::Exhausted,
                // The second test keeps room for the answer when one request is larger than the reserve.
                () if self.llm_calls > 0
                    && (has_used(100 - self.settings.reserve_percent)
                        || spent + 2.0 * next > limit) =>
                {
                    Mode::Finalizing
                }
                () if has_used(self.settings.soft_limit_percent) => Mode::Degraded,
                () => Mode::Normal,
            };
            if mode > self.mode {
                self.mode = mode;
                self.exhaustion_reason = (mode >= Mode::Finalizing)
                    .then(|| format!("the session's budget of {limit} {unit} is spent"));
            }
        }
        self.mode
    }

    /// The most that a reply may hold without passing a limit.
    pub fn affordable_output(&self, next: Tokens, price: Option<Price>) -> u64 {
        let by_tokens = self
            .token_limit
            .map(|limit| limit.saturating_sub(self.total_tokens + next.input));
        let by_cost = self.cost_limit_usd.zip(price).map(|(limit, price)| {
            ((limit - self.cost_usd - price.of(next))
                / price.of(Tokens {
                    output: 1,
                    ..Tokens::default()
                })) as u64
        });
        by_tokens
            .into_iter()
            .chain(by_cost)
            .min()
            .unwrap_or(u64::MAX)
            .max(LEAST_OUTPUT)
    }
}

#[cfg(test)]
mod tests {
    use airlock_models::Prices;

    use super::*;

    const SETTINGS: BudgetSettings = BudgetSettings {
        cost_usd: 2.0,
        tokens: 0,
        unpriced_tokens: 1000,
        llm_calls: 0,
        soft_limit_percent: 75,
        reserve_percent: 20,
    };
    const MINUTE: Duration = Duration::from_secs(60);

    fn input(input: u64) -> Tokens {
        Tokens {
            input,
            ..Tokens::default()
        }
    }

    #[test]
    fn spending_degrades_then_finalizes_then_exhausts() {
        let price = Prices::new("m=1/1").unwrap().of("m");
        let mut ledger = Ledger::new(&SETTINGS, true, MINUTE);
        let modes = [1_400_000, 100_000, 100_000, 400_000].map(|tokens| {
            ledger.charge(input(tokens), price);
            ledger.plan(input(10), price, Duration::ZERO)
        });
        assert_eq!(
            modes,
            [
                Mode::Normal,
                Mode::Degraded,
                Mode::Finalizing,
                Mode::Exhausted
            ]
        );
        assert_eq!(
            (ledger.token_limit, ledger.max_llm_calls, ledger.cost_usd),
            (None, 104, 2.0)
        );
    }

    #[test]
    fn a_request_that_cannot_be_afforded_is_not_sent_and_a_large_one_is_the_last() {
        assert_eq!(
            Ledger::new(&SETTINGS, false, MINUTE).plan(input(1001), None, Duration::ZERO),
            Mode::Exhausted
        );
        let mut ledger = Ledger::new(&SETTINGS, false, MINUTE);
        ledger.charge(input(300), None);
        assert_eq!(
            (
                ledger.plan(input(400), None, Duration::ZERO),
                ledger.affordable_output(input(400), None)
            ),
            (Mode::Finalizing, 300)
        );
    }

    #[test]
    fn time_is_a_budget_too() {
        let mut ledger = Ledger::new(&SETTINGS, true, MINUTE);
        ledger.charge(input(1), None);
        assert_eq!(
            ledger.plan(input(1), None, Duration::from_secs(49)),
            Mode::Finalizing
        );
        assert_eq!(
            ledger.exhaustion_reason.unwrap(),
            "the session's budget of 60 seconds (its timeout) is spent"
        );
    }
}
