//! Against a scripted node, for the answers and the TLS that the real one of `make test-cluster` does not give.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::Command;
use std::sync::{Arc, Mutex};

use native_tls::{Identity, TlsAcceptor};
use tempfile::TempDir;

use super::*;
use crate::shift::Shift;

/// A status and a body, for a request's head and the numbers of the records in it.
trait Script: FnMut(&str, &[u64]) -> (u16, Value) + Send + 'static {}
impl<F: FnMut(&str, &[u64]) -> (u16, Value) + Send + 'static> Script for F {}

fn serve(stream: impl Read + Write, script: &mut impl Script) {
    let (mut stream, mut head) = (BufReader::new(stream), String::new());
    while !head.ends_with("\r\n\r\n") && stream.read_line(&mut head).unwrap() > 0 {}
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
    let mut body = vec![0; length.parse().unwrap()];
    stream.read_exact(&mut body).unwrap();
    let numbers = body.lines().filter_map(|line| line.unwrap().parse::<Value>().unwrap()["n"].as_u64());
    let (status, body) = script(&head, &numbers.collect::<Vec<_>>());
    let (body, stream) = (body.to_string(), stream.get_mut());
    write!(stream, "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len()).unwrap();
}

/// Gives its URL.
fn node(tls: Option<TlsAcceptor>, mut script: impl Script) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http{}://{}", if tls.is_some() { "s" } else { "" }, listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            match &tls {
                Some(tls) => tls.accept(stream).into_iter().for_each(|stream| serve(stream, &mut script)),
                None => serve(stream, &mut script),
            }
        }
    });
    url
}

fn items(numbers: &[u64], mut item: impl FnMut(u64) -> (u16, &'static str, &'static str)) -> (u16, Value) {
    let items = numbers.iter().map(|&number| match item(number) {
        (status, "", _) => json!({ "index": { "status": status } }),
        (status, kind, reason) => json!({ "index": { "status": status, "error": { "type": kind, "reason": reason } } }),
    });
    (200, json!({ "items": items.collect::<Vec<_>>() }))
}

/// Writes records with the numbers below `count`. Gives how many were stored and repeated, and why the rest were not.
fn write(urls: &str, count: usize) -> (usize, usize, Vec<String>) {
    let record = |n| json!({ "timestamp": "2024-01-01T00:00:00Z", "event_type": "a", "n": n }).to_string();
    let messages: Vec<_> = (0..count).map(|number| Record::message(number, record(number))).collect();
    let mut pending = messages.iter().map(|message| Record::read(message, false).unwrap()).collect();
    let (mut store, mut outcome) =
        (OpenSearch::read(&[("opensearch.urls", urls)]).unwrap().unwrap(), Outcome::default());
    Shift::default().persist(|| store.write(&mut pending, &mut outcome)).unwrap();
    (outcome.stored, outcome.repeated, outcome.rejected.into_iter().map(|(_, reason)| reason).collect())
}

#[test]
fn only_the_items_that_may_yet_succeed_are_sent_again() {
    let requests = Arc::new(Mutex::new(Vec::new()));
    let seen = requests.clone();
    let url = node(None, move |_: &str, numbers: &[u64]| {
        let mut seen = seen.lock().unwrap();
        seen.push(numbers.to_vec());
        items(numbers, |number| match (seen.len(), number) {
            (1, 1) => (200, "", ""),
            (1, 2) => (400, "mapper_parsing_exception", "failed to parse field"),
            (1, 3) => (403, "cluster_block_exception", "index [old] blocked by: [FORBIDDEN/8/index write (api)];"),
            (1 | 2, 4) => (429, "rejected_execution_exception", "queue capacity"),
            (1, 5) => (503, "unavailable_shards_exception", "primary shard is not active"),
            (1, 6) => (400, "validation_exception", "maximum shards open"),
            (1, 7) => (403, "security_exception", "no permissions"),
            _ => (201, "", ""),
        })
    });
    let (stored, repeated, rejected) = write(&url, 8);
    assert_eq!(requests.lock().unwrap()[1..], [vec![4, 5, 6, 7], vec![4]]);
    assert_eq!((stored, repeated, rejected.len()), (5, 1, 2));
    assert_eq!(rejected[0], "OpenSearch answers 400 mapper_parsing_exception: failed to parse field");
}

#[test]
fn requests_shrink_until_they_are_taken_and_a_record_that_is_too_large_alone_is_rejected() {
    let url = node(None, |_: &str, numbers: &[u64]| match numbers.len() > 10 || numbers.contains(&17) {
        true => (413, Value::Null),
        false => items(numbers, |_| (201, "", "")),
    });
    let (stored, _, rejected) = write(&url, 40);
    assert!(stored == 39 && rejected.len() == 1 && rejected[0].contains("413"), "{rejected:?}");
}

#[test]
fn a_node_that_fails_or_is_busy_or_answers_in_part_loses_nothing() {
    let mut answers = vec![(429, Value::Null), (200, json!("a proxy's page")), items(&[0], |_| (201, "", ""))];
    let busy = node(None, move |_: &str, numbers: &[u64]| answers.pop().unwrap_or(items(numbers, |_| (201, "", ""))));
    let failing = node(None, |_: &str, _: &[u64]| (503, Value::Null));
    assert_eq!(write(&format!("{failing},{busy}"), 3), (3, 0, Vec::new()));
}

#[test]
fn the_certificate_is_verified_and_the_login_is_sent() {
    let folder = TempDir::new().unwrap();
    let path = |name| folder.path().join(name).display().to_string();
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out ca -subj /CN=node \
        -addext subjectAltName=IP:127.0.0.1";
    assert!(Command::new("openssl").args(request.split(' ')).current_dir(&folder).output().unwrap().status.success());
    let [certificate, key] = ["ca", "key"].map(|name| std::fs::read(path(name)).unwrap());
    let tls = TlsAcceptor::new(Identity::from_pkcs8(&certificate, &key).unwrap()).unwrap();
    let url = node(Some(tls), |head: &str, _: &[u64]| {
        (if head.contains("authorization: Basic aHViOnNlY3JldA==\r\n") { 200 } else { 401 }, Value::Null)
    });
    let prepare = |password: &str, ca_key| {
        std::fs::write(path("password"), password).unwrap();
        let (ca, file) = (path("ca"), path("password"));
        let settings = [
            ("opensearch.urls", &*url),
            ("opensearch.username", "hub"),
            ("opensearch.password-file", &file),
            (ca_key, &ca),
        ];
        OpenSearch::read(&settings).unwrap().unwrap().prepare()
    };
    prepare("\u{feff}secret\r\n", "opensearch.ca-file").unwrap();
    assert!(matches!(prepare("wrong", "opensearch.ca-file"), Err(Error::Lasting(why)) if why.contains("401")));
    assert!(prepare("secret", "unused").unwrap_err().to_string().contains("certificate verify failed"));
}

#[test]
fn a_bad_setting_is_named_and_no_password_is_shown() {
    for setting in [
        ("opensearch.urls", "node:9200"),
        ("opensearch.urls", "https://hub:secret@node"),
        ("opensearch.index-prefix", "A\""),
    ] {
        let error = OpenSearch::read(&[setting]).err().unwrap().to_string();
        assert!(error.starts_with(setting.0) && !error.contains("secret"), "{error}");
    }
}
