//! Any JSON, laid out to be read. It knows no plugin: a field's look comes from its name and its value.

use airlock_types::names::shorten;
use askama::Template;
use serde_json::Value;

use super::Badge;

/// Values shown in all, so that a page stays small whatever a run gave.
const MAX_VALUES: usize = 3000;
const MAX_ITEMS: usize = 100;
const MAX_DEPTH: usize = 5;
const MAX_COLUMNS: usize = 6;
const MAX_INLINE_BYTES: usize = 160;
const MAX_TEXT_BYTES: usize = 20_000;

/// Strings that are `|safe` in the template are rendered values.
#[derive(Template)]
#[template(path = "parts/value.html")]
enum Shown<'a> {
    Word(String),
    Link(&'a str),
    Long {
        start: String,
        whole: String,
    },
    Fields(Vec<(&'a str, String)>),
    List {
        items: Vec<String>,
        more: usize,
    },
    Table {
        columns: Vec<&'a str>,
        rows: Vec<Vec<String>>,
        more: usize,
    },
}

pub fn shown(value: &Value) -> String {
    render("", value, 0, &mut { MAX_VALUES })
}

pub(super) fn is_web_address(text: &str) -> bool {
    (text.starts_with("https://") || text.starts_with("http://"))
        && !text.contains(char::is_whitespace)
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || value == "" || value.as_array().is_some_and(Vec::is_empty)
}

fn render(name: &str, value: &Value, depth: usize, left: &mut usize) -> String {
    *left = left.saturating_sub(1);
    let has_room = depth < MAX_DEPTH && *left > 0;
    let mut inner = |name: &str, value: &Value| render(name, value, depth + 1, left);
    let shown = match value {
        Value::Null => Shown::Word("–".into()),
        Value::String(status) if name.ends_with("status") && status.len() < 40 => {
            return Badge::of(status).to_string();
        }
        Value::String(text) if is_web_address(text) => Shown::Link(text),
        Value::String(text) => text_of(text),
        Value::Object(fields) if has_room && (1..=MAX_ITEMS).contains(&fields.len()) => {
            let filled = fields
                .iter()
                .filter(|(_, value)| depth == 0 || !is_blank(value));
            Shown::Fields(
                filled
                    .map(|(name, value)| (name.as_str(), inner(name, value)))
                    .collect(),
            )
        }
        Value::Array(all) if has_room && !all.is_empty() => {
            let items = &all[..all.len().min(MAX_ITEMS)];
            let more = all.len() - items.len();
            match columns_of(items) {
                Some(columns) => {
                    let row = |item: &Value| {
                        columns
                            .iter()
                            .map(|column| inner(column, &item[column]))
                            .collect()
                    };
                    Shown::Table {
                        rows: items.iter().map(row).collect(),
                        columns,
                        more,
                    }
                }
                None => Shown::List {
                    items: items.iter().map(|item| inner("", item)).collect(),
                    more,
                },
            }
        }
        other => text_of(&other.to_string()),
    };
    shown.to_string()
}

fn text_of<'a>(text: &str) -> Shown<'a> {
    if text.len() <= MAX_INLINE_BYTES && !text.trim().contains('\n') {
        return Shown::Word(text.to_owned());
    }
    Shown::Long {
        start: shorten(text.trim().lines().next().unwrap_or_default(), 80),
        whole: shorten(text, MAX_TEXT_BYTES),
    }
}

/// None unless all are objects, with few fields between them.
fn columns_of(items: &[Value]) -> Option<Vec<&str>> {
    let mut columns = Vec::new();
    for item in items {
        for name in item.as_object()?.keys() {
            columns.extend((!columns.contains(&name.as_str())).then_some(name.as_str()));
            (columns.len() <= MAX_COLUMNS).then_some(())?;
        }
    }
    Some(columns).filter(|columns| !columns.is_empty())
}
