//! Git over HTTP, served by git's own CGI program.

use std::io::{Seek, Write};
use std::process::{Command, Stdio};

use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName};
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};

use super::World;
use super::access::authorize;
use super::server::{header, refusal};

/// Serves one request of a fetch or a push, if its token allows that.
pub fn serve(world: &World, head: &Parts, body: &[u8]) -> Response {
    let written = head.uri.path().to_ascii_lowercase();
    let (name, rest) = written[1..].split_once(".git/").unwrap_or_default();
    // Git works under a repository's old name too.
    let repository = world.moved.get(name).map_or(name, String::as_str);
    let path = format!("/{repository}.git/{rest}");
    let is_push = head.uri.to_string().contains("git-receive-pack");
    let permission = if is_push {
        "contents=write"
    } else {
        "contents=read"
    };
    if let Err(denial) = authorize(world, &password(head), Some(repository), permission) {
        let challenge = [("www-authenticate", "Basic realm=\"GitHub\"")];
        return (challenge, refusal(denial.status(), "Refused")).into_response();
    }
    if !world.is_ready(repository) {
        return refusal(404, "Not Found");
    }
    cgi_response(&run_backend(world, head, &path, body))
}

fn password(head: &Parts) -> String {
    let encoded = header(head, "authorization").trim_start_matches("Basic ");
    let decoded = BASE64_STANDARD.decode(encoded).unwrap_or_default();
    let login = String::from_utf8_lossy(&decoded);
    login.rsplit(':').next().unwrap_or_default().to_owned()
}

fn run_backend(world: &World, head: &Parts, path: &str, body: &[u8]) -> Vec<u8> {
    let mut input = tempfile::tempfile().expect("a file");
    input.write_all(body).expect("room on the disk");
    input.rewind().expect("a file can be rewound");
    let mut backend = Command::new("git");
    backend
        .arg("http-backend")
        .stdin(input)
        .stderr(Stdio::null())
        .env("GIT_PROJECT_ROOT", world.folder.path())
        .env("GIT_HTTP_EXPORT_ALL", "1")
        .env("REMOTE_USER", "bot")
        .env("PATH_INFO", path)
        .env("REQUEST_METHOD", head.method.as_str())
        .env("QUERY_STRING", head.uri.query().unwrap_or_default())
        .env("CONTENT_TYPE", header(head, "content-type"))
        .env("HTTP_CONTENT_ENCODING", header(head, "content-encoding"))
        .env("GIT_PROTOCOL", header(head, "git-protocol"));
    if let Some(prefix) = &world.protected_prefix {
        backend.env("PROTECTED", format!("refs/heads/{prefix}"));
    }
    if world.permissions.contains("workflows=write") {
        backend.env("MAY_CHANGE_WORKFLOWS", "1");
    }
    backend.output().expect("git runs").stdout
}

fn cgi_response(output: &[u8]) -> Response {
    const BLANK_LINE: &[u8] = b"\r\n\r\n";
    let mut windows = output.windows(BLANK_LINE.len());
    let end_of_head = windows
        .position(|window| window == BLANK_LINE)
        .expect("a CGI reply");
    let mut headers = HeaderMap::new();
    for line in String::from_utf8_lossy(&output[..end_of_head]).lines() {
        let (name, value) = line.split_once(": ").expect("a header");
        let name: HeaderName = name.parse().expect("a header's name");
        headers.append(name, value.parse().expect("a header's value"));
    }
    let content = output[end_of_head + BLANK_LINE.len()..].to_vec();
    (headers, content).into_response()
}
