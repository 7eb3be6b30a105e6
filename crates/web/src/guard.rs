//! Who may ask, and what a browser may do with the answer.

use std::net::IpAddr;
use std::str::FromStr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;

use crate::Console;

const MIN_TOKEN: usize = 16;

/// The page runs only its own scripts, talks only to its own server, and cannot turn a string into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

const HEADERS: &[(&str, &str)] = &[
    ("content-security-policy", POLICY),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

/// The secret that every request for data must carry.
pub struct Token(String);

impl FromStr for Token {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if text.len() < MIN_TOKEN || !text.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(format!("a token needs at least {MIN_TOKEN} ASCII characters, and no blanks"));
        }
        Ok(Self(text.to_owned()))
    }
}

pub async fn check(State(console): State<Arc<Console>>, request: Request, next: Next) -> Response {
    let mut response = match objection(request.headers(), console.token.is_some()) {
        Some(objection) => (StatusCode::FORBIDDEN, objection).into_response(),
        None => next.run(request).await,
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(*name, HeaderValue::from_static(value));
    }
    response
}

fn objection(headers: &HeaderMap, has_token: bool) -> Option<&'static str> {
    let Some(host) = headers.get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok()) else {
        return Some("the request has no valid Host");
    };
    // Another site can point its own name at loopback. It cannot learn the token that way.
    if !has_token && !is_loopback(host.host()) {
        return Some("without a token, the console answers only as localhost or a loopback address");
    }
    let is_ours = |origin: &HeaderValue| {
        let origin = origin.to_str().ok().and_then(|origin| origin.split_once("://"));
        origin.is_some_and(|(_, authority)| host == authority)
    };
    (!headers.get_all(header::ORIGIN).iter().all(is_ours)).then_some("the request comes from another site")
}

fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse().is_ok_and(|it: IpAddr| it.is_loopback())
}

pub async fn require_token(State(console): State<Arc<Console>>, request: Request, next: Next) -> Response {
    let offered = request.headers().get(header::AUTHORIZATION).and_then(|it| it.as_bytes().strip_prefix(b"Bearer "));
    if console.token.as_ref().is_none_or(|token| token.0.as_bytes().ct_eq(offered.unwrap_or_default()).into()) {
        return next.run(request).await;
    }
    (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], "this console needs its token").into_response()
}
