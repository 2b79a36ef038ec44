//! What a handler gives, and the frame around it.

use airlock_types::{Permission, Refusal};
use askama::Template;
use axum::Extension;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Redirect, Response};

use crate::access::Visitor;

/// Each with the start of its paths, and the permission that shows it.
const SECTIONS: [(&str, &str, Permission); 6] = [
    ("Workflows", "/", Permission::WorkflowsRead),
    ("Runs", "/runs", Permission::WorkflowsRead),
    ("Plugins", "/plugins", Permission::WorkflowsRead),
    ("Reports", "/reports", Permission::ReportsRead),
    ("Users", "/users", Permission::UsersRead),
    ("Audit", "/audit", Permission::AuditRead),
];

pub type Answer = Result<Response, Failure>;

#[derive(Clone)]
struct Content {
    title: String,
    body: String,
}

#[derive(Template)]
#[template(path = "frame.html")]
struct Frame<'a> {
    content: Content,
    visitor: Option<&'a Visitor>,
    /// Name, path, and whether the page is in it.
    sections: Vec<(&'a str, &'a str, bool)>,
}

#[derive(Template)]
#[template(path = "failure.html")]
pub struct Failure {
    status: StatusCode,
    reason: String,
}

pub fn page(title: &str, body: &impl Template) -> Answer {
    let content = Content {
        title: title.to_owned(),
        body: body.render().map_err(anyhow::Error::from)?,
    };
    Ok(Extension(content).into_response())
}

pub fn go_to(path: &str) -> Answer {
    Ok(Redirect::to(path).into_response())
}

/// A path with a query, less its empty values.
pub fn link(path: &str, query: &[(&str, &str)]) -> String {
    let pairs = query.iter().filter(|(_, value)| !value.is_empty());
    format!(
        "{path}?{}",
        url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs(pairs)
            .finish()
    )
}

/// Any response but a page's is left as it is.
pub fn framed(mut response: Response, visitor: Option<&Visitor>, path: &str) -> Response {
    let Some(content) = response.extensions_mut().remove::<Content>() else {
        return response;
    };
    let path = path.replace("/chats", "/runs");
    let current = SECTIONS
        .iter()
        .rposition(|(_, start, _)| path.starts_with(start));
    let sections = (SECTIONS.iter().enumerate())
        .filter(|(_, (.., permission))| visitor.is_some_and(|visitor| visitor.may(*permission)))
        .map(|(position, (name, start, _))| (*name, *start, current == Some(position)));
    let frame = Frame {
        content,
        visitor,
        sections: sections.collect(),
    };
    (response.into_parts().0, Html(frame.to_string())).into_response()
}

impl Failure {
    pub fn missing(what: &str) -> Self {
        Refusal::NotFound(format!("there is no such {what}")).into()
    }

    fn title(&self) -> &'static str {
        match self.status {
            StatusCode::FORBIDDEN => "You may not do this",
            StatusCode::NOT_FOUND => "Not found",
            StatusCode::SERVICE_UNAVAILABLE => "Try again in a moment",
            _ => "That did not work",
        }
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self {
            status: airlock_api::status_of(&refusal),
            reason: refusal.to_string(),
        }
    }
}

impl From<anyhow::Error> for Failure {
    fn from(fault: anyhow::Error) -> Self {
        Refusal::Fault(fault).into()
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (
            self.status,
            Extension(Content {
                title: self.title().into(),
                body: self.to_string(),
            }),
        )
            .into_response()
    }
}
