//! One labelled control of the editor's form.

use askama::Template;

/// A list to choose from if it has options, and else a text area or a line.
#[derive(Default, Template)]
#[template(path = "parts/input.html")]
pub struct Input {
    pub name: String,
    pub label: String,
    pub value: String,
    pub hint: String,
    pub placeholder: String,
    pub is_required: bool,
    /// Whether it takes several lines.
    pub is_long: bool,
    pub options: Vec<Choice>,
    pub error: Option<String>,
    pub has_focus: bool,
}

/// One option of a list.
pub struct Choice {
    pub value: String,
    pub label: String,
}

impl Choice {
    pub fn new(value: &str, label: impl Into<String>) -> Self {
        Self {
            value: value.to_owned(),
            label: label.into(),
        }
    }
}

impl Input {
    /// Makes it a list of what is `offered`, after an empty option with the label `blank`.
    ///
    /// What was chosen stays in the list even if it is not on offer, to show its error on.
    pub fn offer(&mut self, blank: &str, offered: &[&str]) {
        self.options.push(Choice::new("", blank));
        for &name in offered {
            self.options.push(Choice::new(name, name));
        }
        let chosen = self.value.as_str();
        if !chosen.is_empty() && !offered.contains(&chosen) {
            self.options
                .push(Choice::new(chosen, format!("{chosen} (not available)")));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_choice_that_is_not_on_offer_stays_selected() {
        let mut input = Input {
            value: "gone".into(),
            ..Input::default()
        };
        input.offer("None", &["here"]);
        let html = input.to_string();
        assert!(
            html.contains(r#"<option value="gone" selected>gone (not available)<"#),
            "{html}"
        );
    }
}
