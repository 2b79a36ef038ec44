//! Mistakes in what a user wrote, with the place of each.

use serde::{Deserialize, Deserializer};

/// What is wrong with a value.
#[derive(Debug)]
pub struct Problem {
    /// For a wrong shape, the keys and indices that lead to it. A broken rule has no path.
    pub path: Option<Vec<String>>,
    pub message: String,
}

impl From<String> for Problem {
    fn from(message: String) -> Self {
        Self {
            path: None,
            message,
        }
    }
}

impl From<&str> for Problem {
    fn from(message: &str) -> Self {
        message.to_owned().into()
    }
}

/// Deserializes `value`. If it has the wrong shape, the problem says where.
pub fn parse_at<'de, T: Deserialize<'de>>(value: impl Deserializer<'de>) -> Result<T, Problem> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let segments = error.path().iter();
        let path = segments
            .map(|segment| segment.to_string().replace(['[', ']'], ""))
            .collect();
        Problem {
            path: Some(path),
            message: error.to_string(),
        }
    })
}

impl Problem {
    /// Gives the keys and indices that lead to the mistake.
    ///
    /// With no path, they are read from the message: its stage and activity if it starts with
    /// those, and the first field that it quotes.
    pub fn place(&self) -> Vec<String> {
        if let Some(path) = &self.path {
            return path.clone();
        }
        let quoted_field = self.message.split('`').nth(1).unwrap_or_default();
        let words: Vec<&str> = self.message.split(' ').take(4).collect();
        let ["Stage", stage, "activity", activity] = words[..] else {
            return vec![quoted_field.to_owned()];
        };
        let mut place = vec![
            "stages".into(),
            index_of(stage),
            "activities".into(),
            index_of(activity),
        ];
        if self.message.contains("parameter `") {
            place.push("parameters".into());
            place.push(quoted_field.into());
        }
        place
    }
}

/// Turns a number of a message, which counts from 1, into an index.
fn index_of(number: &str) -> String {
    match number.parse::<usize>() {
        Ok(number) => number.saturating_sub(1).to_string(),
        Err(_) => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use airlock_definition::Workflow;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_wrong_shape_is_placed_by_its_path() {
        let workflow = json!({ "name": "a", "stages": [{ "activities": [{ "type": 1 }] }] });
        let problem = parse_at::<Workflow>(&workflow).unwrap_err();
        assert_eq!(problem.place(), ["stages", "0", "activities", "0", "type"]);
    }

    #[test]
    fn a_broken_rule_is_placed_by_its_message() {
        for (message, expected) in [
            ("`schedule`: `hour` is too late", "schedule"),
            ("nothing is quoted", ""),
            ("Stage 2 needs at least one activity", ""),
            (
                "Stage 2 activity 1 ('a'): `input` is unknown",
                "stages.1.activities.0",
            ),
            (
                "Stage 1 activity 3 ('a'): parameter `limit` is too high",
                "stages.0.activities.2.parameters.limit",
            ),
        ] {
            let place = Problem::from(message).place();
            assert_eq!(place.join("."), expected, "{message}");
        }
    }
}
