//! Settings as text: the environment, over a `.env` file. The file's values never enter the
//! process's own environment, so no child process inherits them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use parking_lot::Mutex;
use url::Url;

use crate::files;

const MAX_FILE_BYTES: u64 = 1 << 20;

/// The values, and the names that have been asked for.
#[derive(Clone)]
pub struct Environment(BTreeMap<String, String>, Arc<Mutex<BTreeSet<String>>>);

impl Environment {
    pub fn load() -> Result<Self> {
        let file = Path::new(".env");
        let text = if file.is_file() {
            files::read_text(file, MAX_FILE_BYTES)?
        } else {
            String::new()
        };
        let process = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        Self::new(&text, process)
    }

    pub fn new(file: &str, process: impl IntoIterator<Item = (String, String)>) -> Result<Self> {
        let (mut values, file) = (
            BTreeMap::new(),
            &file.replace("\r\n", "\n").replace('\r', "\n"),
        );
        for entry in dotenvy::from_read_iter(file.as_bytes()) {
            let (name, value) = entry.map_err(|error| unreadable(file, &error))?;
            values.insert(name.to_ascii_uppercase(), value);
        }
        values.extend(process);
        Ok(Self(values, Arc::default()))
    }

    /// For flags that stand for settings.
    pub fn with<'a>(&self, overrides: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        Self(
            self.0
                .clone()
                .into_iter()
                .chain(
                    overrides
                        .into_iter()
                        .map(|(name, value)| (name.into(), value.into())),
                )
                .collect(),
            self.1.clone(),
        )
    }

    /// An empty value counts as unset.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.verbatim(name)
            .map(str::trim)
            .filter(|value| !value.is_empty())
    }

    /// For a secret, whose spaces may matter.
    pub fn verbatim(&self, name: &str) -> Option<&str> {
        self.1.lock().insert(name.to_owned());
        self.0
            .get(name)
            .map(String::as_str)
            .filter(|value| !value.is_empty())
    }

    pub fn text_or(&self, name: &str, default: &str) -> String {
        self.text(name).unwrap_or(default).to_owned()
    }

    pub fn list(&self, name: &str) -> Vec<String> {
        let items = self
            .text(name)
            .unwrap_or_default()
            .split(',')
            .map(str::trim);
        items
            .filter(|item| !item.is_empty())
            .map(str::to_owned)
            .collect()
    }

    pub fn flag(&self, name: &str) -> Result<Option<bool>> {
        let Some(value) = self.text(name) else {
            return Ok(None);
        };
        match parse_flag(value) {
            None => bail!("{name} is {value:?}; it must be true or false"),
            flag => Ok(flag),
        }
    }

    pub fn number<T: FromStr + PartialOrd + Display>(
        &self,
        name: &str,
        default: T,
        range: RangeInclusive<T>,
    ) -> Result<T> {
        let Some(value) = self.text(name) else {
            return Ok(default);
        };
        let number = value.parse().ok().filter(|number| range.contains(number));
        number.ok_or_else(|| {
            anyhow!(
                "{name} is {value:?}; it must be a whole number from {} to {}",
                range.start(),
                range.end()
            )
        })
    }

    pub fn decimal(&self, name: &str, default: f64, range: RangeInclusive<f64>) -> Result<f64> {
        self.number(name, default, range.clone()).map_err(|_| {
            anyhow!(
                "{name} is {:?}; it must be a number like 0.5, from {} to {}",
                self.text_or(name, ""),
                range.start(),
                range.end()
            )
        })
    }

    /// The error leaves the value out, as a URL may hold a password.
    pub fn url(&self, name: &str) -> Result<Option<Url>> {
        let parse = |text| {
            Url::parse(text)
                .ok()
                .filter(|url| matches!(url.scheme(), "http" | "https"))
        };
        self.text(name)
            .map(|text| {
                parse(text).ok_or_else(|| {
                    anyhow!("{name} must be a URL that starts with https:// or http://")
                })
            })
            .transpose()
    }

    /// With no slash at its end.
    pub fn base_url(&self, name: &str) -> Result<Option<String>> {
        Ok(self
            .url(name)?
            .map(|url| url.as_str().trim_end_matches('/').to_owned()))
    }

    /// Puts each `${NAME}`'s value in its place, and adds that value to `used`.
    pub fn expand(&self, text: &str, used: &mut Vec<String>) -> Result<String> {
        let mut pieces = text.split("${");
        let mut expanded = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (name, rest) = piece
                .split_once('}')
                .ok_or_else(|| anyhow!("a `${{` lacks its `}}`"))?;
            let value = self
                .verbatim(name)
                .ok_or_else(|| anyhow!("it uses ${{{name}}}, which is not set"))?;
            used.push(value.to_owned());
            expanded.extend([value, rest]);
        }
        Ok(expanded)
    }

    /// Seconds, or a number with `s`, `m`, `h` or `d`.
    pub fn duration(&self, name: &str) -> Result<Option<Duration>> {
        let Some(value) = self.text(name).map(str::to_ascii_lowercase) else {
            return Ok(None);
        };
        let in_unit = |(unit, seconds): (&str, u64)| {
            value
                .strip_suffix(unit)?
                .trim()
                .parse::<u64>()
                .ok()?
                .checked_mul(seconds)
        };
        let seconds = [("", 1), ("s", 1), ("m", 60), ("h", 3600), ("d", 86_400)]
            .into_iter()
            .find_map(in_unit)
            .filter(|seconds| *seconds > 0);
        seconds
            .map(|seconds| Some(Duration::from_secs(seconds)))
            .ok_or_else(|| anyhow!("{name} is {value:?}; it must look like 3600, 90m, 12h or 30d"))
    }

    /// The names that have a value which nothing has asked for.
    pub fn unread(&self) -> Vec<String> {
        let asked = self.1.lock();
        self.starting_with("")
            .map(|(name, _)| name)
            .filter(|name| !asked.contains(name))
            .collect()
    }

    pub fn starting_with(&self, prefix: &str) -> impl Iterator<Item = (String, String)> {
        self.0
            .iter()
            .filter(move |(name, value)| name.starts_with(prefix) && !value.is_empty())
            .map(|(name, value)| (name.clone(), value.clone()))
    }
}

pub fn parse_flag(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Some(true),
        "false" | "no" | "off" | "0" => Some(false),
        _ => None,
    }
}

/// Gives the line's number and not its text, which may be a secret.
fn unreadable(file: &str, error: &dotenvy::Error) -> anyhow::Error {
    let dotenvy::Error::LineParse(text, _) = error else {
        return anyhow!(".env cannot be read");
    };
    let first_line = text.lines().next().unwrap_or_default().trim();
    let number = file
        .lines()
        .position(|line| line.trim_end().ends_with(first_line))
        .map_or(0, |index| index + 1);
    anyhow!(
        "line {number} of .env is not NAME=value; put a value that has spaces or quotes in single quotes"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_process_wins_over_the_file() {
        let environment = Environment::new(
            "A=file\r\n\r\n# note\rexport B='two words'\r\nC=\r\n",
            [("A".into(), "process".into())],
        )
        .unwrap();
        assert_eq!(
            ["A", "B", "C"].map(|name| environment.text(name)),
            [Some("process"), Some("two words"), None]
        );
    }

    #[test]
    fn flags_ignore_case_and_refuse_to_guess() {
        let environment = Environment::new("A=FALSE\nB=No\nC=Yes\nD=maybe", []).unwrap();
        assert_eq!(
            ["A", "B", "C"].map(|name| environment.flag(name).unwrap()),
            [Some(false), Some(false), Some(true)]
        );
        assert_eq!(
            environment.flag("D").unwrap_err().to_string(),
            "D is \"maybe\"; it must be true or false"
        );
    }

    #[test]
    fn a_bad_line_is_named_by_number_and_not_repeated() {
        let error = Environment::new("A=1\nNEO4J_PASSWORD=hunter two\n", [])
            .err()
            .unwrap()
            .to_string();
        assert!(
            error.starts_with("line 2 of .env") && !error.contains("hunter"),
            "{error}"
        );
    }
}
