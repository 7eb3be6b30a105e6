//! A dataset's entries as its files write them.

use std::net::IpAddr;
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rules::{JsonLayout, SetKind};
use serde_json::Value;

use super::files;

pub type Key = Box<[u8]>;

#[derive(Clone, Debug, Default)]
pub struct Entry {
    pub reputation: Option<u16>,
    pub json: Option<Box<str>>,
    /// A rule or the operator added it, so it outlives a reload that reads the set's file again.
    pub is_learned: bool,
}

impl Entry {
    pub fn learned() -> Self {
        Self { is_learned: true, ..Self::default() }
    }
}

/// Whether `bytes` can be a value of that kind.
pub fn fits(kind: SetKind, bytes: &[u8]) -> bool {
    match kind {
        SetKind::String => true,
        SetKind::Md5 => bytes.len() == 16,
        SetKind::Sha256 => bytes.len() == 32,
        SetKind::Ipv4 => bytes.len() == 4,
        SetKind::Ip => matches!(bytes.len(), 4 | 16),
    }
}

pub fn parse_key(kind: SetKind, text: &str) -> Result<Key, String> {
    let (bytes, expected) = match kind {
        SetKind::String => (BASE64_STANDARD.decode(text).ok(), "base64"),
        SetKind::Md5 | SetKind::Sha256 => (hex::decode(text).ok(), "a digest of the set's type, in hex"),
        SetKind::Ipv4 | SetKind::Ip => {
            let octets = |address: IpAddr| match address.to_canonical() {
                IpAddr::V4(address) => address.octets().to_vec(),
                IpAddr::V6(address) => address.octets().to_vec(),
            };
            (text.parse().ok().map(octets), "an address of the set's type")
        }
    };
    bytes.filter(|bytes| fits(kind, bytes)).map(Key::from).ok_or_else(|| format!("`{text}` is not {expected}"))
}

/// Reads `value` or `value,reputation`.
pub fn parse_line(kind: SetKind, line: &str, scored: bool) -> Result<(Key, Entry), String> {
    let (value, reputation) = match line.split_once(',') {
        Some((value, score)) => (
            value,
            score.trim().parse().map(Some).map_err(|_| format!("`{score}` is not a reputation from 0 to 65535"))?,
        ),
        None if scored => return Err("expected `value,reputation`".into()),
        None => (line, None),
    };
    Ok((parse_key(kind, value.trim())?, Entry { reputation, ..Entry::default() }))
}

pub fn format_line(kind: SetKind, key: &[u8], entry: &Entry) -> String {
    let address = <[u8; 4]>::try_from(key).map(IpAddr::from).or_else(|_| <[u8; 16]>::try_from(key).map(IpAddr::from));
    let value = match (kind, address) {
        (SetKind::String, _) => BASE64_STANDARD.encode(key),
        (SetKind::Ipv4 | SetKind::Ip, Ok(address)) => {
            let mut text = Vec::new();
            protocols::write_address(address, &mut text);
            String::from_utf8_lossy(&text).into_owned()
        }
        _ => hex::encode(key),
    };
    entry.reputation.map_or(value.clone(), |reputation| format!("{value},{reputation}"))
}

pub fn read_json(kind: SetKind, path: &Path, layout: &JsonLayout) -> Result<Vec<(Key, Entry)>, String> {
    let in_file = |message: String| format!("{}: {message}", path.display());
    let pointer = |dotted: &str| format!("/{}", dotted.replace('.', "/"));
    let text = files::read_text(path)?;
    let documents = serde_json::Deserializer::from_str(&text).into_iter::<Value>().collect::<Result<Vec<_>, _>>();
    let mut objects = documents.map_err(|error| in_file(error.to_string()))?;
    if !layout.lines {
        let array = objects
            .first_mut()
            .and_then(|root| root.pointer_mut(&layout.array_key.as_deref().map_or_else(String::new, pointer)));
        objects = std::mem::take(
            array.and_then(Value::as_array_mut).ok_or_else(|| in_file("no array at `array_key`".into()))?,
        );
    }
    let entry = |mut object: Value| {
        let value = object.pointer(&pointer(&layout.value_key))?.as_str()?;
        let key =
            if kind == SetKind::String { Ok(value.as_bytes().into()) } else { parse_key(kind, value).map_err(in_file) };
        if layout.remove_key {
            let (parent, member) =
                layout.value_key.rsplit_once('.').map_or((String::new(), &*layout.value_key), |(a, b)| (pointer(a), b));
            object.pointer_mut(&parent)?.as_object_mut()?.remove(member);
        }
        Some(key.map(|key| (key, Entry { json: Some(object.to_string().into()), ..Entry::default() })))
    };
    let entries: Vec<_> = objects.into_iter().filter_map(entry).collect::<Result<_, _>>()?;
    if entries.is_empty() { Err(in_file(format!("no object has the key `{}`", layout.value_key))) } else { Ok(entries) }
}
