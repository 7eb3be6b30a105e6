//! A stored record, parsed, and what can be said of it in a line.

use std::net::IpAddr;

use jiff::Timestamp;
use serde_json::Value;
use store::Stored;

/// The longest summary, in characters.
const MAX_SUMMARY: usize = 300;

/// For each type of record, the members that say most.
#[rustfmt::skip]
const SUMMARIES: &[(&str, &[&str])] = &[
    ("alert", &["/alert/signature"]),
    ("anomaly", &["/anomaly/app_proto", "/anomaly/event"]),
    ("dns", &["/dns/type", "/dns/queries/0/rrtype", "/dns/rrtype", "/dns/queries/0/rrname", "/dns/rrname",
        "/dns/answers/0/rdata", "/dns/answers/1/rdata", "/dns/answers/2/rdata"]),
    ("fileinfo", &["/fileinfo/filename", "/fileinfo/magic", "/fileinfo/sha256"]),
    ("http", &["/http/http_method", "/http/hostname", "/http/url", "/http/status"]),
    ("notice", &["/notice/note", "/notice/msg"]),
    ("quic", &["/quic/sni", "/quic/version"]),
    ("smb", &["/smb/command", "/smb/filename", "/smb/share", "/smb/status"]),
    ("smtp", &["/smtp/mail_from", "/smtp/rcpt_to/0", "/email/subject"]),
    ("ssh", &["/ssh/client/software_version", "/ssh/server/software_version"]),
    ("tls", &["/tls/sni", "/tls/version", "/tls/subject"]),
];

pub struct Record(Value);

impl Record {
    pub fn of(stored: &Stored) -> Self {
        Self(serde_json::from_str(&stored.json).unwrap_or_default())
    }

    /// Null if there is no such member.
    pub fn at(&self, pointer: &str) -> &Value {
        self.0.pointer(pointer).unwrap_or(&Value::Null)
    }

    /// A string, number or flag as text. Anything else is empty.
    pub fn text(&self, pointer: &str) -> String {
        scalar(self.at(pointer))
    }

    pub fn number(&self, pointer: &str) -> Option<u64> {
        self.at(pointer).as_u64()
    }

    pub fn address(&self, pointer: &str) -> Option<IpAddr> {
        self.at(pointer).as_str()?.parse().ok()
    }

    pub fn time(&self, pointer: &str) -> Option<Timestamp> {
        self.at(pointer).as_str()?.parse().ok()
    }

    pub fn summary(&self) -> String {
        let kind = self.text("/event_type");
        let sum = |pointers: [&str; 2]| pointers.iter().filter_map(|it| self.number(it)).fold(0, u64::saturating_add);
        let parts: Vec<String> = match (SUMMARIES.iter().find(|(known, _)| *known == kind), kind.as_str()) {
            (Some((_, pointers)), _) => pointers.iter().map(|pointer| self.text(pointer)).collect(),
            (None, "flow") => vec![
                self.text("/proto"),
                self.text("/app_proto").replace("failed", ""),
                format!("packets={}", sum(["/flow/pkts_toserver", "/flow/pkts_toclient"])),
                format!("bytes={}", sum(["/flow/bytes_toserver", "/flow/bytes_toclient"])),
            ],
            (None, _) => {
                let members = self.0[&kind].as_object().into_iter().flatten().map(|(name, it)| (name, scalar(it)));
                members.filter(|(_, text)| !text.is_empty()).map(|(name, text)| format!("{name}={text}")).collect()
            }
        };
        let parts: Vec<String> = parts.into_iter().filter(|part| !part.is_empty()).collect();
        parts.join(" ").chars().take(MAX_SUMMARY).collect()
    }

    /// A search for the records of the same flow. Other sensors and other runs may reuse its id.
    pub fn flow_search(&self) -> Option<String> {
        let hosts = ["/src_ip", "/dest_ip"].into_iter().filter_map(|pointer| self.address(pointer));
        Some(hosts.fold(format!("flow:{}", self.number("/flow_id")?), |search, host| format!("{search} host:{host}")))
    }
}

fn scalar(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Number(_) | Value::Bool(_) => value.to_string(),
        Value::Null | Value::Array(_) | Value::Object(_) => String::new(),
    }
}
