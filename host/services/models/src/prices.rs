//! What models cost, for budgets. An operator can add to the list, or correct it.

use wildmatch::WildMatch;

/// Dollars for a million tokens of input, of output, and of input that was read from a cache. The
/// first pattern that fits wins.
const LIST_PRICES: &str = "
    claude-opus-4-1*=15/75/1.5, claude-opus-4-0*=15/75/1.5, claude-opus-4-2025*=15/75/1.5, claude-opus-*=5/25/0.5,
    claude-sonnet-*=3/15/0.3, claude-haiku-4*=1/5/0.1,
    gpt-5.4=2.5/15/0.25, gpt-5.4-mini=0.75/4.5/0.075, gpt-5=1.25/10/0.125, gpt-5-codex=1.25/10/0.125,
    gpt-5-mini=0.25/2/0.025, gpt-5-nano=0.05/0.4/0.005, gpt-4.1=2/8/0.5, gpt-4.1-mini=0.4/1.6/0.1,
    gpt-4o=2.5/10/1.25, gpt-4o-mini=0.15/0.6/0.075,
    gemini-2.5-pro=1.25/10/0.125, gemini-2.5-flash=0.3/2.5/0.03,
    deepseek-chat=0.28/0.42/0.028, deepseek-reasoner=0.28/0.42/0.028";

/// Anthropic's surcharges for writing to its cache, for five minutes and for an hour.
const CACHE_WRITE_FACTOR: f64 = 1.25;
const LONG_CACHE_WRITE_FACTOR: f64 = 2.0;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Price {
    input: f64,
    output: f64,
    cached: f64,
}

/// Of one request. `input` includes the two that follow it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Tokens {
    pub input: u64,
    pub cache_read: u64,
    pub cache_written: u64,
    /// The part of `cache_written` that is kept for an hour.
    pub cache_written_long: u64,
    pub output: u64,
}

impl Tokens {
    /// For a reply that reports no usage, or a request that is yet to be sent.
    pub fn estimate(sent_bytes: usize, received_bytes: usize) -> Self {
        Self {
            input: sent_bytes.div_ceil(4) as u64,
            output: received_bytes.div_ceil(4) as u64,
            ..Self::default()
        }
    }
}

impl Price {
    /// For a cap that must hold whatever the model is.
    pub const CAUTIOUS: Self = Self {
        input: 15.0,
        output: 75.0,
        cached: 1.5,
    };

    pub fn of(&self, tokens: Tokens) -> f64 {
        let fresh = tokens
            .input
            .saturating_sub(tokens.cache_read.saturating_add(tokens.cache_written));
        let written = tokens.cache_written as f64 * CACHE_WRITE_FACTOR
            + tokens.cache_written_long as f64 * (LONG_CACHE_WRITE_FACTOR - CACHE_WRITE_FACTOR);
        let input = (fresh as f64 + written) * self.input;
        (input + tokens.cache_read as f64 * self.cached + tokens.output as f64 * self.output) / 1e6
    }
}

#[derive(Debug, Clone)]
pub struct Prices(Vec<(WildMatch, Price)>);

impl Prices {
    /// `own` is the operator's list, in the form of [`LIST_PRICES`].
    pub fn new(own: &str) -> Result<Self, String> {
        let entries = own
            .split(',')
            .chain(LIST_PRICES.split(','))
            .map(str::trim)
            .filter(|entry| !entry.is_empty());
        let read = |entry| {
            parse(entry).ok_or_else(|| {
                format!("{entry:?} must look like `my-model=3/15` or `my-model=3/15/0.3`")
            })
        };
        entries.map(read).collect::<Result<_, _>>().map(Self)
    }

    /// For a meter in another language: each pattern with its three prices, and last a cautious one for all.
    pub fn table(&self) -> Vec<(String, [f64; 3])> {
        let listed = self
            .0
            .iter()
            .map(|(pattern, price)| (pattern.to_string(), *price))
            .chain([("*".into(), Price::CAUTIOUS)]);
        listed
            .map(
                |(
                    pattern,
                    Price {
                        input,
                        output,
                        cached,
                    },
                )| (pattern, [input, output, cached]),
            )
            .collect()
    }

    pub fn of(&self, model: &str) -> Option<Price> {
        let model = model.to_ascii_lowercase();
        let bare = model.rsplit('/').next().unwrap_or_default();
        self.0
            .iter()
            .find(|(pattern, _)| pattern.matches(&model) || pattern.matches(bare))
            .map(|(_, price)| *price)
    }
}

fn parse(entry: &str) -> Option<(WildMatch, Price)> {
    let (pattern, figures) = entry.split_once('=')?;
    let dollars = |text: &str| {
        text.trim()
            .parse()
            .ok()
            .filter(|dollars: &f64| dollars.is_finite() && *dollars >= 0.0)
    };
    let price = match figures
        .split('/')
        .map(dollars)
        .collect::<Option<Vec<_>>>()?[..]
    {
        [input, output] => Price {
            input,
            output,
            cached: input,
        },
        [input, output, cached] => Price {
            input,
            output,
            cached,
        },
        _ => return None,
    };
    Some((WildMatch::new(&pattern.trim().to_ascii_lowercase()), price))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_price_list_is_refused_or_never_pays_back(list in "m=(-|1|0\\.5|/|inf|nan|e9){1,7}", input in 0..9_u64, cache_read in 0..9_u64) {
            let price = Prices::new(&list).ok().map(|prices| prices.of("vendor/M").unwrap());
            let tokens = Tokens { input, cache_read, cache_written: 1, cache_written_long: 0, output: 1 };
            prop_assert!(price.is_none_or(|price| price.of(tokens) >= 0.0));
        }
    }
}
