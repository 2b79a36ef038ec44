use serde::{Deserialize, Deserializer};

/// What is wrong with a value, and for a wrong shape, where in it.
#[derive(Debug)]
pub struct Problem {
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

pub fn parse_at<'de, T: Deserialize<'de>>(value: impl Deserializer<'de>) -> Result<T, Problem> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let path = error
            .path()
            .iter()
            .map(|step| step.to_string().replace(['[', ']'], ""))
            .collect();
        Problem {
            path: Some(path),
            message: error.to_string(),
        }
    })
}

impl Problem {
    /// The path, or else the one that the message spells out: its stage and activity, then its first field.
    pub fn steps(&self) -> Vec<String> {
        self.path.clone().unwrap_or_else(|| {
            let words = Vec::from_iter(self.message.split(' ').take(4));
            let index = |word: &str| {
                word.parse::<usize>()
                    .map_or(String::new(), |number| number.saturating_sub(1).to_string())
            };
            let field = self
                .message
                .split('`')
                .nth(1)
                .unwrap_or_default()
                .to_owned();
            match words[..] {
                ["Stage", stage, "activity", activity] => {
                    let parameter = ["parameters".to_owned(), field]
                        .into_iter()
                        .filter(|_| self.message.contains("parameter `"));
                    [
                        "stages".into(),
                        index(stage),
                        "activities".into(),
                        index(activity),
                    ]
                    .into_iter()
                    .chain(parameter)
                    .collect()
                }
                _ => vec![field],
            }
        })
    }
}
