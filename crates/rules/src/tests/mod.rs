//! Tests through the public interface, against a small vocabulary.

mod dialects;
mod files;
mod headers;
mod integers;
mod options;
mod payload;
mod properties;
mod refusals;

use crate::*;

const PROTOCOLS: [&str; 6] = ["http", "http1", "dns", "tls", "smb", "sip"];
const SINGLE: KeywordKind = KeywordKind::Buffer { multi: false };
const MULTI: KeywordKind = KeywordKind::Buffer { multi: true };
const WORDS: [(&str, &str, KeywordKind); 13] = [
    ("http.uri", "http.uri", SINGLE),
    ("http.host", "http.host", SINGLE),
    ("http.method", "http.method", SINGLE),
    ("http.header", "http.header", SINGLE),
    ("ja3.hash", "ja3.hash", SINGLE),
    ("tcp.hdr", "tcp.hdr", SINGLE),
    ("file.data", "file.data", MULTI),
    ("file_data", "file.data", MULTI),
    ("dns.query", "dns.query", MULTI),
    ("dns_query", "dns.query", MULTI),
    ("dns.rcode", "dns.rcode", KeywordKind::Value),
    ("dce_iface", "dcerpc.iface", KeywordKind::Value),
    ("dce_opnum", "dcerpc.opnum", KeywordKind::Value),
];

struct Words;

impl Vocabulary for Words {
    fn keyword(&self, name: &str) -> Option<Keyword> {
        WORDS.iter().find(|word| word.0 == name).map(|&(_, canonical, kind)| Keyword { canonical, kind })
    }

    fn protocol(&self, name: &str) -> Option<&'static str> {
        PROTOCOLS.into_iter().find(|&known| known == name)
    }

    fn names(&self) -> Vec<&'static str> {
        WORDS.iter().map(|word| word.0).chain(PROTOCOLS).collect()
    }
}

fn loader() -> Loader<'static> {
    let map = |pairs: &[(&str, &str)]| pairs.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    let variables = Variables {
        addresses: map(&[("HOME_NET", "[10.0.0.0/8]"), ("EXTERNAL_NET", "!$HOME_NET"), ("A", "[$B]"), ("B", "$A")]),
        ports: map(&[("HTTP_PORTS", "[80,8080]")]),
    };
    Loader::new(&Words, Options { variables, features: vec!["geoip".into()], ..Options::default() })
}

fn finish(loader: Loader<'_>) -> (Vec<Rule>, Report) {
    let mut rules = Vec::new();
    let report = loader.finish(|rule| rules.push(rule));
    (rules, report)
}

fn load(text: &str) -> (Vec<Rule>, Report) {
    testkit::offer_seed("rules", || text.into());
    let mut loader = loader();
    loader.add_text("test.rules".as_ref(), text);
    finish(loader)
}

fn sids(rules: &[Rule]) -> Vec<u32> {
    rules.iter().map(|rule| rule.description.sid).collect()
}

/// A whole rule as it is, or options put into a rule.
fn complete(text: &str) -> String {
    if text.ends_with(')') { text.into() } else { format!("alert ip any any -> any any ({text} sid:1;)") }
}

#[track_caller]
fn rule(text: &str) -> Rule {
    let (mut rules, report) = load(&complete(text));
    assert_eq!(report.diagnostics, [], "{text}");
    rules.pop().expect("a rule")
}

#[track_caller]
fn refusal(text: &str) -> Diagnostic {
    let (rules, mut report) = load(&complete(text));
    assert_eq!((rules.len(), report.failed), (0, 1), "{text}");
    report.diagnostics.pop().expect("a diagnostic")
}

/// The checks of a rule's only section.
#[track_caller]
fn checks(text: &str) -> Vec<Check> {
    let [section] = rule(text).sections.try_into().expect("one section");
    section.checks
}

/// Each section's buffer and what it checks, as in `http.uri: a, pcre`.
#[track_caller]
fn outline(text: &str) -> Vec<String> {
    let check = |check: &Check| match check {
        Check::Content(content) => content.bytes.escape_ascii().to_string(),
        other => format!("{other:?}").chars().take_while(char::is_ascii_alphanumeric).collect(),
    };
    let section = |section: &Section| {
        let buffer = match &section.buffer {
            Buffer::Payload => "payload",
            Buffer::Field(name) => name,
            Buffer::Frame(name) => &**name,
        };
        format!("{buffer}: {}", section.checks.iter().map(check).collect::<Vec<_>>().join(", "))
    };
    rule(text).sections.iter().map(section).collect()
}

fn content(bytes: &[u8]) -> Content {
    Content { bytes: bytes.into(), ..Content::default() }
}

fn literal(value: i64) -> Option<Operand> {
    Some(Operand::Literal(value))
}
