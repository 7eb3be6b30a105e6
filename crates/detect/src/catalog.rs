//! Every keyword that looks at a buffer or a transaction, gathered from the protocols' declarations.

use std::sync::LazyLock;

use flow::{Direction, PerDirection};
use foldhash::HashMap;
use protocols::{FieldInfo, FieldKind, ProtocolId};
use rules::{Keyword, KeywordKind, Vocabulary};
use wire::{Network, Packet, Transport};

use crate::apps::AppSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FieldId(u16);

/// How a field's values are got.
#[derive(Clone, Copy)]
pub(crate) enum Source {
    Protocol(FieldKind),
    FileData,
    FileName,
    FileMagic,
    Packet(fn(&Packet<'_>, &mut protocols::Values)),
}

/// A field as one protocol offers it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Binding {
    /// Its index among the protocol's own fields.
    pub index: usize,
    pub stages: PerDirection<Option<u8>>,
}

pub(crate) struct Field {
    pub name: &'static str,
    pub summary: &'static str,
    pub aliases: Vec<&'static str>,
    pub source: Source,
    pub multi: bool,
    pub hex: bool,
    pub names: &'static [(&'static str, u64)],
    pub bits: bool,
    /// The protocols that offer it.
    pub apps: PerDirection<AppSet>,
    bindings: Vec<Binding>,
}

impl Field {
    #[inline]
    pub fn binding(&self, protocol: ProtocolId) -> &Binding {
        &self.bindings[protocol.index()]
    }

    /// Whether its values come and go, so that a rule must look when they are there.
    pub fn is_fleeting(&self) -> bool {
        self.is_body() || self.is_of_files()
    }

    /// Whether it is inspected window by window.
    pub fn is_body(&self) -> bool {
        matches!(self.source, Source::FileData | Source::Protocol(FieldKind::Body))
    }

    pub fn is_of_files(&self) -> bool {
        matches!(self.source, Source::FileData | Source::FileName | Source::FileMagic)
    }

    /// The earliest stage at which any protocol offers it.
    pub fn stage(&self) -> u8 {
        self.bindings.iter().flat_map(|binding| binding.stages.0).flatten().min().unwrap_or(0)
    }
}

fn address(address: wire::Address, values: &mut protocols::Values) {
    let bytes = address.as_u128().to_be_bytes();
    values.push(&bytes[if address.is_ipv4() { 12 } else { 0 }..]);
}

macro_rules! header {
    ($layer:ident, $variant:path) => {
        Source::Packet(|packet, values| {
            if let $variant(view) = packet.$layer {
                values.push(view.header());
            }
        })
    };
}

#[rustfmt::skip]
const BUILT_IN: [(&str, &[&str], &str, Source); 11] = [
    ("file.data", &["file_data"], "A file's content, decoded and decompressed", Source::FileData),
    ("file.name", &[], "A file's name", Source::FileName),
    ("file.magic", &[], "A file's type, from its first bytes", Source::FileMagic),
    ("ip.src", &[], "The source address, as 4 or 16 bytes", Source::Packet(|packet, values| address(packet.src, values))),
    ("ip.dst", &[], "The destination address, as 4 or 16 bytes", Source::Packet(|packet, values| address(packet.dst, values))),
    ("ipv4.hdr", &[], "The IPv4 header with its options", header!(network, Network::Ipv4)),
    ("ipv6.hdr", &[], "The IPv6 header with its extensions", header!(network, Network::Ipv6)),
    ("tcp.hdr", &[], "The TCP header with its options", header!(transport, Transport::Tcp)),
    ("udp.hdr", &[], "The UDP header", header!(transport, Transport::Udp)),
    ("icmpv4.hdr", &[], "The ICMP header", header!(transport, Transport::Icmpv4)),
    ("icmpv6.hdr", &[], "The ICMPv6 header", header!(transport, Transport::Icmpv6)),
];

pub struct Catalog {
    fields: Vec<Field>,
    by_name: HashMap<&'static str, FieldId>,
}

/// One line of the keyword list.
pub struct KeywordInfo {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    pub summary: &'static str,
    pub is_buffer: bool,
    pub protocols: Vec<&'static str>,
}

impl FieldId {
    pub const FILE_DATA: Self = Self(0);

    #[inline]
    pub fn field(self) -> &'static Field {
        &Catalog::get().fields[usize::from(self.0)]
    }
}

impl Catalog {
    #[inline]
    pub fn get() -> &'static Self {
        static CATALOG: LazyLock<Catalog> = LazyLock::new(Catalog::gather);
        &CATALOG
    }

    fn gather() -> Self {
        let mut catalog = Self { fields: Vec::new(), by_name: HashMap::default() };
        for (name, aliases, summary, source) in BUILT_IN {
            let stages = PerDirection::default();
            let multi = !matches!(source, Source::Packet(_));
            let info = FieldInfo {
                name,
                summary,
                aliases,
                stages,
                multi,
                once: false,
                hex: false,
                names: &[],
                bits: false,
                kind: FieldKind::Bytes,
            };
            let field = catalog.declare(&info, source);
            if field.is_of_files() {
                protocols::all().for_each(|(id, protocol)| field.bindings[id.index()].stages = protocol.files);
            }
        }
        for (id, protocol) in protocols::all() {
            for (index, info) in protocol.fields.iter().enumerate() {
                let source =
                    if info.kind == FieldKind::FileData { Source::FileData } else { Source::Protocol(info.kind) };
                catalog.declare(info, source).bindings[id.index()] = Binding { index, stages: info.stages };
            }
        }
        for field in &mut catalog.fields {
            field.apps =
                PerDirection::from_fn(|direction| AppSet::of(|id| field.binding(id).stages[direction].is_some()));
        }
        catalog
    }

    fn declare(&mut self, info: &FieldInfo, source: Source) -> &mut Field {
        let FieldInfo { name, summary, names, bits, .. } = *info;
        let id = *self.by_name.entry(name).or_insert_with(|| {
            let (aliases, apps) = Default::default();
            let bindings = vec![Binding::default(); protocols::all().len()];
            self.fields.push(Field {
                hex: info.hex,
                name,
                summary,
                aliases,
                source,
                multi: false,
                names,
                bits,
                apps,
                bindings,
            });
            FieldId(self.fields.len() as u16 - 1)
        });
        let field = &mut self.fields[usize::from(id.0)];
        field.multi |= info.multi;
        field.aliases.extend(info.aliases.iter().filter(|alias| self.by_name.insert(alias, id).is_none()));
        field
    }

    pub(crate) fn find(&self, name: &str) -> Option<FieldId> {
        self.by_name.get(name).copied()
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = FieldId> {
        (0..self.fields.len() as u16).map(FieldId)
    }

    pub fn keywords(&'static self) -> impl Iterator<Item = KeywordInfo> {
        self.fields.iter().map(|field| KeywordInfo {
            name: field.name,
            aliases: &field.aliases,
            summary: field.summary,
            is_buffer: kind_of(field) != KeywordKind::Value,
            protocols: field.apps[Direction::ToServer]
                .or(field.apps[Direction::ToClient])
                .protocols()
                .map(|id| id.protocol().name)
                .collect(),
        })
    }
}

fn kind_of(field: &Field) -> KeywordKind {
    match field.source {
        Source::Protocol(FieldKind::Number | FieldKind::Test) => KeywordKind::Value,
        _ => KeywordKind::Buffer { multi: field.multi },
    }
}

fn protocol_names() -> impl Iterator<Item = &'static str> {
    protocols::all().flat_map(|(_, protocol)| protocol.rule_names).copied()
}

impl Vocabulary for Catalog {
    fn keyword(&self, name: &str) -> Option<Keyword> {
        let field = self.find(name)?.field();
        Some(Keyword { canonical: field.name, kind: kind_of(field) })
    }

    fn protocol(&self, name: &str) -> Option<&'static str> {
        protocol_names().find(|&known| known == name)
    }

    fn names(&self) -> Vec<&'static str> {
        let mut names: Vec<&str> = self.by_name.keys().copied().chain(protocol_names()).collect();
        names.sort_unstable();
        names
    }
}
