//! The paths and documents of each ecosystem's registry.

use axum::Json;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::SecondsFormat;
use serde_json::{Value, json};
use sha2::{Digest, Sha256, Sha512};

use super::{Need, Release, Shelf};

const SIMPLE_JSON: [(&str, &str); 1] = [("content-type", "application/vnd.pypi.simple.v1+json")];

pub fn serve(shelf: &Shelf, path: &str) -> Option<Response> {
    let parts: Vec<&str> = path.split('/').filter(|part| !part.is_empty()).collect();
    Some(match parts[..] {
        ["npm", name] => Json(packument(shelf, name)?).into_response(),
        ["npm", name, "-", file] => shelf.release_in(name, file)?.npm_tarball().into_response(),
        ["pypi", "simple", name] => {
            (SIMPLE_JSON, simple_page(shelf, name).to_string()).into_response()
        }
        ["pypi", "files", name, file] => match shelf.release_in(name, file)? {
            // As on many a mirror, some metadata can be had only from its wheel.
            _ if file.ends_with(".metadata") && name == "web" => return None,
            release if file.ends_with(".metadata") => release.python_metadata().into_response(),
            release => release.wheel().into_response(),
        },
        ["cargo", "config.json"] => {
            Json(json!({ "dl": format!("{}/crates", shelf.url) })).into_response()
        }
        ["cargo", .., name] => index_lines(shelf, name).into_response(),
        ["crates", name, version, "download"] => shelf
            .release_in(name, version)?
            .crate_file()
            .into_response(),
        ["go", _, name, "@v", "list"] => {
            let line = |release: &Release| format!("v{}\n", release.version);
            shelf
                .releases_of(name)
                .map(line)
                .collect::<String>()
                .into_response()
        }
        ["go", _, name, "@v", file] => go_file(shelf, shelf.release_in(name, file)?, file),
        _ => return None,
    })
}

impl Shelf {
    fn releases_of(&self, name: &str) -> impl Iterator<Item = &Release> {
        self.releases
            .iter()
            .filter(move |release| release.name == name)
    }

    /// Finds the release whose version is in a file's name.
    fn release_in(&self, name: &str, file: &str) -> Option<&Release> {
        let named = self
            .releases_of(name)
            .filter(|release| file.contains(&release.version));
        named.max_by_key(|release| release.version.len())
    }
}

impl Release {
    fn time(&self) -> String {
        self.published.to_rfc3339_opts(SecondsFormat::Secs, true)
    }
}

fn packument(shelf: &Shelf, name: &str) -> Option<Value> {
    let mut document = json!({ "name": name });
    // npm has no yanking. A release that is taken back is no longer listed.
    for release in shelf.releases_of(name).filter(|release| !release.is_yanked) {
        let version = &release.version;
        let tarball = release.npm_tarball();
        let mut manifest = release.package_json();
        manifest["dist"] = json!({
            "tarball": format!("{}/npm/{name}/-/{name}-{version}.tgz", shelf.url),
            "shasum": sha1_smol::Sha1::from(&tarball).hexdigest(),
            "integrity": format!("sha512-{}", BASE64_STANDARD.encode(Sha512::digest(&tarball))),
        });
        document["versions"][version] = manifest;
        document["time"][version] = release.time().into();
        document["dist-tags"]["latest"] = version.as_str().into();
    }
    document.get("versions").is_some().then_some(document)
}

fn simple_page(shelf: &Shelf, name: &str) -> Value {
    let file_of = |release: &Release| {
        let filename = format!("{name}-{}-py3-none-any.whl", release.version);
        json!({
            "url": format!("{}/pypi/files/{name}/{filename}", shelf.url),
            "filename": filename,
            "hashes": { "sha256": hex::encode(Sha256::digest(release.wheel())) },
            "core-metadata": name != "web",
            "yanked": release.is_yanked,
            "upload-time": release.time(),
        })
    };
    let files: Vec<Value> = shelf.releases_of(name).map(file_of).collect();
    json!({ "meta": { "api-version": "1.0" }, "name": name, "files": files })
}

fn index_lines(shelf: &Shelf, name: &str) -> String {
    let dependency = |need: &Need| {
        json!({
            "name": need.name, "req": need.range("=", "^"), "kind": "normal",
            "features": [], "optional": false, "default_features": true,
        })
    };
    let line = |release: &Release| {
        let dependencies: Vec<Value> = release.needs.iter().map(dependency).collect();
        let entry = json!({
            "name": name, "vers": release.version, "deps": dependencies, "features": {},
            "cksum": hex::encode(Sha256::digest(release.crate_file())),
            "yanked": release.is_yanked, "pubtime": release.time(),
        });
        format!("{entry}\n")
    };
    shelf.releases_of(name).map(line).collect()
}

fn go_file(shelf: &Shelf, release: &Release, file: &str) -> Response {
    if file.ends_with(".zip") {
        return release.go_zip().into_response();
    }
    if file.ends_with(".info") {
        return Json(json!({ "Version": format!("v{}", release.version), "Time": release.time() }))
            .into_response();
    }
    let mut manifest = release.go_mod();
    let is_newest = shelf
        .releases_of(&release.name)
        .last()
        .is_some_and(|last| last.version == release.version);
    for yanked in shelf
        .releases_of(&release.name)
        .filter(|other| other.is_yanked && is_newest)
    {
        manifest += &format!("retract v{}\n", yanked.version);
    }
    manifest.into_response()
}
