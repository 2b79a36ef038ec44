//! Any JSON, laid out to be read.
//!
//! It knows no plugin: a field's look comes from its name and its value.

use airlock_types::names::shorten;
use askama::Template;
use serde_json::{Map, Value};

use super::Badge;

/// How many values are laid out in all, so that a page stays small whatever a run gave.
const MAX_VALUES: usize = 3000;
const MAX_ITEMS: usize = 100;
const MAX_DEPTH: usize = 5;
const MAX_COLUMNS: usize = 6;
const MAX_INLINE_BYTES: usize = 160;
const MAX_TEXT_BYTES: usize = 20_000;

/// The ways to show one value. What is inside a field, an item or a cell is already HTML.
#[derive(Template)]
#[template(path = "parts/value.html")]
enum Layout<'a> {
    Word(String),
    Status(Badge),
    Link(&'a str),
    /// A text that is folded away behind its start.
    Long {
        start: String,
        whole: String,
    },
    Fields(Vec<NamedValue<'a>>),
    /// The first items of a list, and how many more it has.
    List {
        items: Vec<String>,
        more: usize,
    },
    /// The same for a list of objects that have few fields.
    Table {
        columns: Vec<&'a str>,
        rows: Vec<Vec<String>>,
        more: usize,
    },
}

struct NamedValue<'a> {
    name: &'a str,
    html: String,
}

/// Lays out any JSON as HTML.
pub fn value_html(value: &Value) -> String {
    let mut renderer = Renderer {
        values_left: MAX_VALUES,
    };
    renderer.render("", value, 0)
}

/// Says whether a text is an HTTP or HTTPS URL, and so is safe to link to.
pub(super) fn is_web_address(text: &str) -> bool {
    let has_web_scheme = text.starts_with("https://") || text.starts_with("http://");
    has_web_scheme && !text.contains(char::is_whitespace)
}

struct Renderer {
    values_left: usize,
}

impl Renderer {
    /// Renders the value of the field `name`. Past the limits, lists and objects stay JSON.
    fn render(&mut self, name: &str, value: &Value, depth: usize) -> String {
        self.values_left = self.values_left.saturating_sub(1);
        let has_room = depth < MAX_DEPTH && self.values_left > 0;
        let layout = match value {
            Value::Null => Layout::Word("–".into()),
            Value::String(status) if name.ends_with("status") && status.len() < 40 => {
                Layout::Status(Badge::of(status))
            }
            Value::String(text) if is_web_address(text) => Layout::Link(text),
            Value::String(text) => text_layout(text),
            Value::Object(fields) if has_room && (1..=MAX_ITEMS).contains(&fields.len()) => {
                self.object(fields, depth)
            }
            Value::Array(items) if has_room && !items.is_empty() => self.list(items, depth),
            other => text_layout(&other.to_string()),
        };
        layout.to_string()
    }

    /// Lays out an object. Only the outermost shows its blank fields.
    fn object<'a>(&mut self, fields: &'a Map<String, Value>, depth: usize) -> Layout<'a> {
        let mut shown = Vec::new();
        for (name, value) in fields {
            if depth == 0 || !is_blank(value) {
                let html = self.render(name, value, depth + 1);
                shown.push(NamedValue { name, html });
            }
        }
        Layout::Fields(shown)
    }

    fn list<'a>(&mut self, all: &'a [Value], depth: usize) -> Layout<'a> {
        let shown = &all[..all.len().min(MAX_ITEMS)];
        let more = all.len() - shown.len();
        let Some(columns) = columns_of(shown) else {
            let items = shown
                .iter()
                .map(|item| self.render("", item, depth + 1))
                .collect();
            return Layout::List { items, more };
        };
        let mut rows = Vec::new();
        for item in shown {
            let cells = columns
                .iter()
                .map(|column| self.render(column, &item[column], depth + 1));
            rows.push(cells.collect());
        }
        Layout::Table {
            columns,
            rows,
            more,
        }
    }
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || value == "" || value.as_array().is_some_and(Vec::is_empty)
}

fn text_layout(text: &str) -> Layout<'static> {
    if text.len() <= MAX_INLINE_BYTES && !text.trim().contains('\n') {
        return Layout::Word(text.to_owned());
    }
    let first_line = text.trim().lines().next().unwrap_or_default();
    Layout::Long {
        start: shorten(first_line, 80),
        whole: shorten(text, MAX_TEXT_BYTES),
    }
}

/// Gives the columns of a table of these items, if all are objects with few fields between them.
fn columns_of(items: &[Value]) -> Option<Vec<&str>> {
    let mut columns = Vec::new();
    for item in items {
        for name in item.as_object()?.keys() {
            if !columns.contains(&name.as_str()) {
                columns.push(name.as_str());
            }
            if columns.len() > MAX_COLUMNS {
                return None;
            }
        }
    }
    (!columns.is_empty()).then_some(columns)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_status_is_a_badge() {
        assert_eq!(
            value_html(&json!({ "ci_status": "timed_out" })),
            "<dl class=\"fields\"><dt>ci_status</dt>\
         <dd><span class=\"badge bad\">timed out</span></dd></dl>"
        );
    }

    #[test]
    fn markup_is_escaped_wherever_it_is() {
        let html = value_html(&json!({ "<x>": [{ "<x>": "<x>", "status": "<x>" }] }));
        assert!(!html.contains("<x>"), "{html}");
    }

    #[test]
    fn a_long_list_says_how_much_is_left_out() {
        let html = value_html(&json!(vec![0; MAX_ITEMS + 2]));
        assert!(html.ends_with("and 2 more</p>"), "{html}");
    }

    #[test]
    fn a_table_has_the_fields_of_all_its_rows() {
        let rows = [json!({ "a": 1 }), json!({ "b": 1, "a": 2 })];
        assert_eq!(columns_of(&rows), Some(vec!["a", "b"]));
    }
}
