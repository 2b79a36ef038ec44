use airlock_definition::{Schedule, Timing};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

fn timing(schedule: Value) -> Result<Timing, String> {
    serde_json::from_value::<Schedule>(schedule)
        .unwrap()
        .timing()
}

#[test]
fn a_schedule_that_cannot_fire_as_written_is_refused_with_the_reason() {
    for (schedule, reason) in [
        (
            json!({ "type": "interval" }),
            "`interval_minutes` must be from 1 to 43200",
        ),
        (
            json!({ "type": "hourly", "interval_hours": 1, "timezone": "UTC" }),
            "no effect",
        ),
        (json!({ "type": "monthly" }), "at least one day"),
        (
            json!({ "type": "daily", "days_of_week": [0], "hour": 24 }),
            "`hour`",
        ),
        (
            json!({ "type": "cron", "cron": "0 0 * * * *" }),
            "five fields",
        ),
        (
            json!({ "type": "cron", "cron": "*/0 * * * *" }),
            "from 0 to 59",
        ),
        (
            json!({ "type": "cron", "cron": "0 0 30 feb *" }),
            "never have",
        ),
        (
            json!({ "type": "cron", "cron": "@daily", "timezone": "Mars/Olympus" }),
            "Europe/Paris",
        ),
    ] {
        let refusal = timing(schedule).unwrap_err();
        assert!(refusal.contains(reason), "{refusal}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_cron_field_is_refused_or_names_only_real_minutes(field in r"(\*|[0-9]{1,2}(-[0-9]{1,2})?)(/[0-9]{1,2})?(,[0-9*/-]{0,3})?") {
        if let Ok(Timing::At { calendars, .. }) = timing(json!({ "type": "cron", "cron": format!("{field} * * * *") })) {
            prop_assert!(calendars[0].minutes.last().is_some_and(|last| *last < 60));
        }
    }

    #[test]
    fn a_monthly_day_fires_once_in_every_month(day in 1..=31_u16, year in 2001..2100_u16, month in 1..=12_u16) {
        let Ok(Timing::At { calendars, .. }) = timing(json!({ "type": "monthly", "days_of_month": [day] })) else { panic!() };
        let length = [31, 28 + u16::from(year % 4 == 0), 31, 30, 31, 30, 31, 31, 30, 31, 30, 31][usize::from(month - 1)];
        let in_month = calendars.iter().filter(|calendar| calendar.months.contains(&month) && (calendar.years.is_empty() || calendar.years.contains(&year)));
        let days: std::collections::BTreeSet<_> = in_month.flat_map(|calendar| calendar.days_of_month.range(..=length).copied()).collect();
        prop_assert_eq!(Vec::from_iter(days), [day.min(length)]);
    }
}
