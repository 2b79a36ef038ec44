pub mod chats;
pub mod people;
pub mod plugins;
pub mod reports;
pub mod run;
mod run_lanes;
pub mod runs;
pub mod workflows;

use askama::Template;
use serde::Deserialize;

use crate::page::link;

const PAGE_LENGTH: u32 = 50;

#[derive(Deserialize)]
pub struct Switch {
    enabled: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Search {
    name: String,
    /// Counts from 0.
    page: u16,
}

#[derive(Template)]
#[template(path = "parts/pager.html")]
struct Pager {
    previous: Option<String>,
    next: Option<String>,
}

impl Search {
    fn skip(&self) -> u32 {
        u32::from(self.page) * PAGE_LENGTH
    }

    /// `found` starts at this page, and is cut to it.
    fn pager<T>(&self, path: &str, found: &mut Vec<T>) -> Pager {
        let to = |page: u16| link(path, &[("name", &self.name), ("page", &page.to_string())]);
        let next = self
            .page
            .checked_add(1)
            .filter(|_| found.len() > PAGE_LENGTH as usize);
        found.truncate(PAGE_LENGTH as usize);
        Pager {
            previous: self.page.checked_sub(1).map(to),
            next: next.map(to),
        }
    }
}

/// For a workflow ID, which has colons.
fn run_path(id: &str) -> String {
    format!(
        "/runs/{}",
        String::from_iter(url::form_urlencoded::byte_serialize(id.as_bytes()))
    )
}
