//! The editor's page.

use airlock_definition::{Control, InputUse, Schedule};
use askama::Template;

use super::draft::{Draft, Texts, Types, text};
use super::field::Field;
use super::start;
use crate::parts::Diff;

/// What a request leaves to be shown beside the draft.
#[derive(Default)]
pub struct Notes {
    pub errors: Texts,
    pub focus: Option<String>,
    /// An activity's place, and its rendered rows.
    pub preview: Option<(String, String)>,
    /// Who has saved meanwhile, and what they changed.
    pub conflict: Option<(String, Diff)>,
}

#[derive(Template)]
#[template(path = "editor.html")]
pub struct Editor<'a> {
    pub id: Option<&'a str>,
    pub draft: &'a Draft,
    pub types: &'a Types,
    pub notes: Notes,
    pub may_query: bool,
}

#[derive(Default, Template)]
#[template(path = "parts/input.html")]
struct Input<'a> {
    name: String,
    label: &'a str,
    value: &'a str,
    hint: String,
    placeholder: &'a str,
    is_required: bool,
    is_long: bool,
    /// Values with their labels.
    options: Vec<(String, String)>,
    error: Option<&'a String>,
    has_focus: bool,
}

struct Card<'a> {
    place: String,
    kind: &'a str,
    description: &'a str,
    /// Rendered inputs.
    wiring: Vec<String>,
    parameters: Vec<String>,
    other: String,
    has_other: bool,
    preview: Option<&'a str>,
}

impl Editor<'_> {
    fn has(&self, name: &str) -> bool {
        self.draft.texts.contains_key(name)
    }

    fn text(&self, name: &str) -> &str {
        text(&self.draft.texts, name)
    }

    fn error(&self, name: &str) -> Option<&String> {
        self.notes.errors.get(name)
    }

    fn input<'a>(&'a self, name: String, label: &'a str, value: &'a str, hint: &str) -> Input<'a> {
        let focus = self
            .notes
            .focus
            .as_ref()
            .or(self.notes.errors.keys().next());
        Input {
            error: self.error(&name),
            has_focus: focus == Some(&name),
            name,
            label,
            value,
            hint: hint.into(),
            ..Input::default()
        }
    }

    fn line<'a>(&'a self, name: &str, label: &'a str, hint: &str) -> Input<'a> {
        self.input(name.into(), label, self.text(name), hint)
    }

    fn area<'a>(&'a self, name: &str, label: &'a str, hint: &str) -> Input<'a> {
        Input {
            is_long: true,
            ..self.line(name, label, hint)
        }
    }

    fn start(&self) -> Input<'_> {
        Input {
            options: start::KINDS
                .map(|(kind, label)| (kind.into(), label.into()))
                .into(),
            ..self.line("start", "Starts", "")
        }
    }

    /// Each with its field and whether it is ticked.
    fn weekdays(&self) -> Vec<(String, &'static str, bool)> {
        (0..)
            .zip(Schedule::WEEKDAYS)
            .map(|(day, label)| (format!("day.{day}"), label, self.has(&format!("day.{day}"))))
            .collect()
    }

    /// Those that are filled in, and one more.
    fn watches(&self) -> Vec<[Input<'_>; 3]> {
        let row = |number| {
            start::WATCH_FIELDS.map(|(field, label)| Input {
                placeholder: ".*",
                ..self.line(&format!("watch.{number}.{field}"), label, "")
            })
        };
        let is_filled = |number: &usize| row(*number).iter().any(|input| !input.value.is_empty());
        (0..=(0..start::watch_count(&self.draft.texts))
            .rfind(is_filled)
            .map_or(0, |last| last + 1))
            .map(row)
            .collect()
    }

    fn firings(&self) -> Result<Vec<String>, String> {
        start::preview(&self.draft.read(self.types, &mut Texts::new()))
    }

    fn picker(&self, stage: &usize) -> Input<'_> {
        let label = |name: &str, description: &str| {
            format!(
                "{name} – {}",
                airlock_types::names::shorten(description, 90)
            )
        };
        let options = self
            .types
            .0
            .iter()
            .map(|(kind, _)| (kind.name.clone(), label(&kind.name, &kind.description)))
            .collect();
        Input {
            options,
            ..self.input(format!("add.{stage}"), "Add an activity", "", "")
        }
    }

    fn cards(&self) -> Vec<(usize, Vec<Card<'_>>)> {
        let stages = self.draft.stages.iter().enumerate();
        stages
            .map(|(stage, all)| {
                (
                    stage,
                    all.iter()
                        .enumerate()
                        .map(|(index, one)| self.card(stage, index, one))
                        .collect(),
                )
            })
            .collect()
    }

    fn card<'a>(&'a self, stage: usize, index: usize, activity: &'a Texts) -> Card<'a> {
        let (place, kind) = (
            format!("{stage}.{index}"),
            self.types.get(text(activity, "type")).map(|(kind, _)| kind),
        );
        let input = |key: &str, label, hint: &str| {
            self.input(format!("{place}.{key}"), label, text(activity, key), hint)
        };
        let mut wiring = vec![
            Input {
                is_required: true,
                ..input(
                    "output",
                    "Output name",
                    "Later stages take its rows by this name.",
                )
            }
            .to_string(),
        ];
        let takes = kind.map_or(InputUse::Optional, |kind| kind.input);
        if takes != InputUse::None || !text(activity, "input").is_empty() {
            let options = options(
                "No input",
                self.draft.outputs_before(stage),
                text(activity, "input"),
            );
            wiring.push(
                Input {
                    options,
                    is_required: takes == InputUse::Required,
                    ..input("input", "Input", "The output of an earlier stage.")
                }
                .to_string(),
            );
        }
        let parameter = |field: &Field| {
            let (key, hint) = (
                format!("p.{}", field.name),
                format!("{} {}", sentence(&field.description), field.format()),
            );
            let blank = if field.default.is_empty() {
                "Not set".into()
            } else {
                format!("Default ({})", field.default)
            };
            let choices = field.choices();
            let input = Input {
                placeholder: &field.default,
                is_required: field.is_required,
                is_long: field.control != Control::Number,
                options: if choices.is_empty() {
                    Vec::new()
                } else {
                    options(
                        &blank,
                        choices.iter().map(String::as_str).collect(),
                        text(activity, &key),
                    )
                },
                ..self.input(
                    format!("{place}.{key}"),
                    &field.name,
                    text(activity, &key),
                    hint.trim(),
                )
            };
            input.to_string()
        };
        Card {
            kind: text(activity, "type"),
            description: kind.map_or("This type is missing or disabled.", |kind| {
                &kind.description
            }),
            wiring,
            parameters: self
                .types
                .fields_of(activity)
                .iter()
                .map(parameter)
                .collect(),
            other: Input {
                is_long: true,
                ..input(
                    "other",
                    "Other parameters",
                    "As YAML, for what the fields above cannot hold.",
                )
            }
            .to_string(),
            has_other: !text(activity, "other").is_empty(),
            preview: self
                .notes
                .preview
                .as_ref()
                .filter(|(of, _)| *of == place)
                .map(|(_, rows)| rows.as_str()),
            place,
        }
    }
}

/// What was chosen stays in the list even if it is no longer on offer, so that the error can be shown on it.
fn options(blank: &str, offered: Vec<&str>, chosen: &str) -> Vec<(String, String)> {
    let gone = (!chosen.is_empty() && !offered.contains(&chosen))
        .then(|| (chosen.into(), format!("{chosen} (not available)")));
    [(String::new(), blank.into())]
        .into_iter()
        .chain(offered.iter().map(|name| ((*name).into(), (*name).into())))
        .chain(gone)
        .collect()
}

fn sentence(text: &str) -> String {
    if text.is_empty() || text.ends_with('.') {
        text.into()
    } else {
        format!("{text}.")
    }
}
