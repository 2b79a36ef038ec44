//! The public feeds that say which flaws are exploited, or likely to be.

use std::collections::BTreeMap;

use airlock_types::names::shorten;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::table;

/// Several times the number of CVEs that there are.
const MAX_CVES: usize = 2_000_000;

airlock_types::spelled_enum! {
    /// Which feed it is.
    pub enum FeedKind {
        /// CISA's catalog of known exploited vulnerabilities.
        KnownExploited = "kev",
        /// FIRST's EPSS scores.
        Epss = "epss",
    }
}

/// A whole feed, which replaces the last of its kind.
#[derive(Debug)]
pub struct Feed {
    /// Which feed it is.
    pub kind: FeedKind,
    /// The probability of an exploit, by CVE in capitals. That of a known exploit is 1.
    pub probabilities: BTreeMap<String, f64>,
}

#[derive(Deserialize)]
struct Catalog {
    vulnerabilities: Vec<Exploited>,
}

#[derive(Deserialize)]
struct Exploited {
    #[serde(rename = "cveID")]
    cve: String,
}

impl Feed {
    fn new(kind: FeedKind) -> Self {
        Self {
            kind,
            probabilities: BTreeMap::new(),
        }
    }

    fn add(&mut self, cve: &str, probability: f64) -> Result<(), String> {
        let name = cve.trim().to_ascii_uppercase();
        let number = name.strip_prefix("CVE-").unwrap_or("?");
        if number.len() > 30
            || !number
                .bytes()
                .all(|byte| byte.is_ascii_digit() || byte == b'-')
        {
            return Err(format!("{:?} is no CVE", shorten(cve, 50)));
        }
        if !(0.0..=1.0).contains(&probability) {
            return Err(format!("the score of {name} is no number from 0 to 1"));
        }
        if self.probabilities.len() == MAX_CVES {
            return Err(format!("it has more than {MAX_CVES} entries"));
        }
        self.probabilities.insert(name, probability);
        Ok(())
    }

    /// Refuses an empty feed, which would wipe out the last one.
    fn filled(self) -> Result<Self, String> {
        if self.probabilities.is_empty() {
            return Err("it has no entry; download it again".into());
        }
        Ok(self)
    }
}

/// Reads CISA's catalog, as JSON or CSV.
pub(crate) fn known_exploited(text: &str) -> Result<Feed, String> {
    let mut feed = Feed::new(FeedKind::KnownExploited);
    if text.starts_with('{') {
        for entry in crate::parse::<Catalog>(text)?.vulnerabilities {
            feed.add(&entry.cve, 1.0)?;
        }
    } else {
        table::for_each_row(text, |row| feed.add(cell(&row, "cveid"), 1.0))?;
    }
    feed.filled()
}

/// Reads the CSV of EPSS scores, which begins with a comment.
pub(crate) fn epss(mut text: &str) -> Result<Feed, String> {
    while text.starts_with('#') {
        text = text.split_once('\n').unwrap_or_default().1.trim_start();
    }
    let mut feed = Feed::new(FeedKind::Epss);
    table::for_each_row(text, |row| {
        let score = cell(&row, "epss").replace(',', ".").parse();
        feed.add(cell(&row, "cve"), score.unwrap_or(f64::NAN))
    })?;
    feed.filled()
}

fn cell<'a>(row: &'a Map<String, Value>, name: &str) -> &'a str {
    row.get(name).and_then(Value::as_str).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use crate::Document;

    #[test]
    fn each_form_of_each_feed_is_read() {
        for (text, expected) in [
            (
                "#model_version:v1,score_date:x\ncve,epss,percentile\nCVE-1-2,0.25,0.9\n",
                0.25,
            ),
            (
                r#"{"catalogVersion": "1", "vulnerabilities": [{"cveID": "CVE-1-2"}]}"#,
                1.0,
            ),
            ("\"cveID\",\"vendorProject\"\ncve-1-2,Acme", 1.0),
        ] {
            let Ok(Document::Feed(feed)) = Document::read(text) else {
                panic!("{text}");
            };
            assert_eq!(feed.probabilities["CVE-1-2"], expected);
        }
    }
}
