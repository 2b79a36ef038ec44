//! The chart of findings opened against findings fixed.

use airlock_ledger::Week;
use askama::Template;

const WEEK_WIDTH: i64 = 44;
/// The height of the highest bar.
const BAR_HEIGHT: i64 = 120;

/// Two bars for each week, with the same numbers as a table for those who cannot see them.
#[derive(Template)]
#[template(path = "parts/chart.html")]
pub struct Chart {
    columns: Vec<Column>,
}

struct Column {
    left: i64,
    label: String,
    opened: Bar,
    fixed: Bar,
}

struct Bar {
    count: i64,
    height: i64,
}

impl Chart {
    pub fn of(weeks: &[Week]) -> Self {
        let counts = weeks.iter().map(|week| week.opened.max(week.fixed));
        let highest = counts.max().unwrap_or_default().max(1);
        let bar_of = |count: i64| Bar {
            count,
            // It is rounded up, so that a week with anything in it shows.
            height: (count.max(0) * BAR_HEIGHT + highest - 1) / highest,
        };
        let column_of = |(place, week): (i64, &Week)| Column {
            left: place * WEEK_WIDTH,
            label: week.monday.format("%b %-d").to_string(),
            opened: bar_of(week.opened),
            fixed: bar_of(week.fixed),
        };
        Self {
            columns: (0..).zip(weeks).map(column_of).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_finding_shows_beside_a_thousand() {
        let week = Week {
            monday: chrono::NaiveDate::default(),
            opened: 1000,
            fixed: 1,
        };
        let column = &Chart::of(&[week]).columns[0];
        assert_eq!([column.opened.height, column.fixed.height], [BAR_HEIGHT, 1]);
    }
}
