//! The console, as a browser without script sees it.

use super::inside::block_on;
use super::{Host, Server};

pub struct Page {
    pub status: u16,
    pub html: String,
    pub headers: reqwest::header::HeaderMap,
}

pub struct Browser {
    url: String,
    pub headers: Vec<(&'static str, String)>,
}

impl Page {
    pub fn header(&self, name: &str) -> &str {
        self.headers
            .get(name)
            .map_or("", |value| value.to_str().unwrap())
    }
}

impl Host {
    /// The role that the tests' provider gives to a browser.
    pub fn signing_in_as(self, role: &str) -> Self {
        self.set(
            "OIDC_AUTHORITY",
            format!("http://{}", Server::oidc().address()),
        )
        .set("OIDC_CLIENT_ID", role)
    }

    pub fn browser(&self) -> Browser {
        Browser {
            url: self.url.clone(),
            headers: vec![("origin", self.url.clone())],
        }
    }
}

impl Browser {
    pub fn get(&mut self, path: &str) -> Page {
        self.send(reqwest::Method::GET, path, &[])
    }

    pub fn post(&mut self, path: &str, form: &[(&str, &str)]) -> Page {
        self.send(reqwest::Method::POST, path, form)
    }

    /// It follows no redirect, and keeps the first cookie of each reply that sets one.
    fn send(&mut self, method: reqwest::Method, path: &str, form: &[(&str, &str)]) -> Page {
        #[allow(deprecated)]
        rustls::crypto::ring::default_provider()
            .install_default()
            .ok();
        let client = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .redirect(reqwest::redirect::Policy::none());
        let request = client.build().unwrap().request(
            method,
            url::Url::parse(&self.url).unwrap().join(path).unwrap(),
        );
        let request = self
            .headers
            .iter()
            .fold(request.form(form), |request, (name, value)| {
                request.header(*name, value)
            });
        let page = block_on(async {
            let response = request.send().await.unwrap();
            Page {
                status: response.status().as_u16(),
                headers: response.headers().clone(),
                html: response.text().await.unwrap(),
            }
        });
        if let Some((cookie, _)) = page.header("set-cookie").split_once(';') {
            self.headers.retain(|(name, _)| *name != "cookie");
            self.headers.push(("cookie", cookie.to_owned()));
        }
        page
    }
}
