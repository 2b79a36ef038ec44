//! Dates, as people write them.

use airlock_types::names::shorten;
use chrono::NaiveDate;

/// The ways to write a date that have only one meaning.
const DATE_FORMS: [&str; 8] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%Y%m%d",
    "%d %B %Y",
    "%d-%B-%Y",
    "%B %d, %Y",
    "%B %d %Y",
];

/// Reads a date that has only one meaning. A time may follow it. An error begins with the text.
pub fn parse_date(text: &str) -> Result<NaiveDate, String> {
    let has_whole_year = |date: &NaiveDate| text.contains(&date.format("%Y").to_string());
    let read = |form: &&str| {
        let (date, rest) = NaiveDate::parse_and_remainder(text, form).ok()?;
        let is_followed_by_time = rest.starts_with(['T', 't', ' ']);
        (rest.is_empty() || is_followed_by_time).then_some(date)
    };
    let mut dates = DATE_FORMS.iter().filter_map(read);
    dates.find(has_whole_year).ok_or(format!(
        "{:?}, which is no date or could be several; write it like 2027-01-31",
        shorten(text, 50)
    ))
}
