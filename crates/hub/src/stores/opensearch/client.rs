//! HTTP to the nodes of one OpenSearch cluster.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use protocols::{BadOption, Options};
use ureq::Agent;
use ureq::http::{Method, Request, StatusCode, Uri, header};
use ureq::tls::{PemItem, RootCerts, TlsConfig, TlsProvider, parse_pem};

use crate::Error;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Longer than the minute for which OpenSearch itself waits for a shard.
const TIMEOUT: Duration = Duration::from_secs(120);
const LARGEST_ANSWER: u64 = 64 << 20;
/// How much of an unexpected answer is shown.
const SHOWN: usize = 300;

pub struct Answer {
    pub status: StatusCode,
    pub body: Vec<u8>,
}

impl Answer {
    pub fn complaint(&self) -> String {
        let text = String::from_utf8_lossy(&self.body[..self.body.len().min(SHOWN)]);
        format!("OpenSearch answers {} {}", self.status, text.trim()).trim_end().to_owned()
    }
}

/// It holds a secret, and so is not `Debug`.
pub struct Client {
    agent: Agent,
    /// The first is in use.
    urls: Vec<String>,
    authorization: Option<String>,
}

impl Client {
    /// `None` where the settings name no node.
    pub fn read(options: &dyn Options) -> Result<Option<Self>, Error> {
        let listed = options.list("opensearch.urls").into_iter().flat_map(|urls| urls.split(','));
        let urls: Vec<String> = listed.map(|url| checked(url.trim(), options)).collect::<Result<_, _>>()?;
        if urls.is_empty() {
            return Ok(None);
        }
        let tls = TlsConfig::builder().provider(TlsProvider::NativeTls).root_certs(authorities(options)?).build();
        let config = Agent::config_builder().tls_config(tls).http_status_as_error(false).max_redirects(0).proxy(None);
        let config = config.timeout_connect(Some(CONNECT_TIMEOUT)).timeout_global(Some(TIMEOUT));
        let login = |name| {
            let password = cluster::password(options, "opensearch")?;
            Ok::<_, Error>(format!("Basic {}", BASE64_STANDARD.encode(format!("{name}:{password}"))))
        };
        let authorization = options.text("opensearch.username").map(login).transpose()?;
        Ok(Some(Self { agent: config.build().into(), urls, authorization }))
    }

    /// After a node has failed, the next request goes to another.
    pub fn ask(&mut self, method: Method, path: &str, (kind, body): (&str, &[u8])) -> Result<Answer, Error> {
        let url = self.urls.first().cloned().unwrap_or_default();
        let mut request =
            Request::builder().method(method).uri(format!("{url}/{path}")).header(header::CONTENT_TYPE, kind);
        if let Some(authorization) = &self.authorization {
            request = request.header(header::AUTHORIZATION, authorization);
        }
        let exchange = || {
            let mut response = self.agent.run(request.body(body)?)?;
            let body = response.body_mut().with_config().limit(LARGEST_ANSWER).read_to_vec()?;
            Ok::<_, ureq::Error>(Answer { status: response.status(), body })
        };
        let answer = exchange();
        if answer.as_ref().map_or(true, |answer| answer.status.is_server_error()) {
            self.urls.rotate_left(1);
        }
        answer.map_err(|error| Error::Passing(format!("cannot reach OpenSearch at {url}: {error}")))
    }
}

fn checked(url: &str, options: &dyn Options) -> Result<String, Error> {
    if url.contains('@') {
        return Err(Error::Lasting("opensearch.urls: a login belongs in opensearch.username and password-file".into()));
    }
    let is_sound = |uri: Uri| matches!(uri.scheme_str(), Some("http" | "https")) && uri.query().is_none();
    if !url.parse().is_ok_and(is_sound) {
        let bad = options.bad("opensearch.urls", "URLs such as https://HOST:9200");
        return Err(BadOption { found: url.to_owned(), ..bad }.into());
    }
    Ok(url.trim_end_matches('/').to_owned())
}

fn authorities(options: &dyn Options) -> Result<RootCerts, Error> {
    let Some(file) = options.text("opensearch.ca-file") else { return Ok(RootCerts::PlatformVerifier) };
    let unfit = |cause: &dyn std::fmt::Display| Error::Lasting(format!("cannot use {file}: {cause}"));
    let bytes = std::fs::read(file).map_err(|error| unfit(&error))?;
    let mut certificates = Vec::new();
    for item in parse_pem(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes)) {
        if let PemItem::Certificate(certificate) = item.map_err(|error| unfit(&error))? {
            certificates.push(certificate);
        }
    }
    if certificates.is_empty() {
        return Err(unfit(&"it holds no certificate in PEM"));
    }
    Ok(RootCerts::new_with_certs(&certificates))
}
