//! A rule's header, description and the options that are neither packet tests nor payload checks.

use std::path::Path;
use std::sync::Arc;

use super::{AddressSet, IntTest, PacketTest, PortSet, Section, StateOp, Threshold};

#[derive(Clone, Debug, PartialEq)]
pub struct Rule {
    pub action: Action,
    /// From `drop:flow`, `pass:packet` and the like.
    pub action_scope: Option<Scope>,
    pub protocol: Protocol,
    pub source: Endpoint,
    pub destination: Endpoint,
    pub arrow: Arrow,
    pub dialect: Dialect,
    /// Snort's `service`, as canonical protocol names where the vocabulary knows them. On a flow
    /// recognised as one of these, the rule applies whatever its ports say.
    pub services: Vec<Box<str>>,
    pub description: Description,
    pub flow: FlowOptions,
    /// The rule acts (sets bits, drops, stores) without logging an alert.
    pub noalert: bool,
    /// The `alert` keyword, which makes a `pass` or `config` rule log an alert too.
    pub also_alert: bool,
    pub packet_tests: Vec<PacketTest>,
    /// Tests and changes of flow and host state, in written order.
    pub state: Vec<StateOp>,
    /// In order of first appearance, and never empty of checks. A Suricata rule has at most one payload section.
    pub sections: Vec<Section>,
    /// For a Snort 3 rule that reads the payload on its ports and the body on any HTTP flow, the
    /// sections that do the latter. See [`Self::on_http`].
    pub http_sections: Vec<Section>,
    /// It names a buffer in the way that is older than HTTP/2: by a content's modifier, or by a flag of `pcre`.
    pub is_for_http1: bool,
    /// How many variable slots the sections use.
    pub variables: u8,
    pub field_tests: Vec<FieldTest>,
    pub file_tests: Vec<FileTest>,
    /// In a `=>` rule, the direction of the file that `file_tests` look at.
    pub file_side: Option<Side>,
    /// Tried last, once all else holds.
    pub scripts: Vec<ScriptTest>,
    pub effects: Vec<Effect>,
    /// From `threshold` or `detection_filter`.
    pub thresholds: Vec<Threshold>,
}

/// The `lua` keyword.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ScriptTest {
    pub file: Box<str>,
    pub negated: bool,
    /// The names of the variables that the rule has extracted before it, by slot.
    pub variables: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    /// Also Snort's `activate`, which carries [`Effect::Activates`].
    Alert,
    Pass,
    /// Also Snort's `block`, and `sdrop` with `noalert`.
    Drop,
    /// Drop, and tell the sender.
    RejectSource,
    RejectDestination,
    RejectBoth,
    /// Only applies the rule's [`Effect::Config`].
    Config,
    /// Snort's `log` and `dynamic`: record the packet.
    Log,
}

impl Action {
    /// Whether it stops the packet, in prevention mode.
    pub const fn drops(self) -> bool {
        matches!(self, Self::Drop | Self::RejectSource | Self::RejectDestination | Self::RejectBoth)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Protocol {
    pub transport: Transport,
    /// The canonical name, when the header names an application protocol.
    pub application: Option<&'static str>,
    /// What follows the colon in `tcp:flow_start` or `http1:request_line`.
    pub hook: Option<Box<str>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Transport {
    /// `ip`, and rules that name an application protocol.
    #[default]
    Any,
    Ipv4,
    Ipv6,
    Tcp,
    /// `tcp-pkt`: single packets, never the reassembled stream.
    TcpPacket,
    /// `tcp-stream`: the reassembled stream, never single packets.
    TcpStream,
    Udp,
    /// Either version of ICMP.
    Icmp,
    Icmpv4,
    Icmpv6,
    Sctp,
    /// `pkthdr`: any packet, even one that did not decode.
    PacketHeader,
}

/// One end of a rule's header. Rules that spell a set the same way share it.
#[derive(Clone, Debug, PartialEq)]
pub struct Endpoint {
    pub addresses: Arc<AddressSet>,
    pub ports: Arc<PortSet>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arrow {
    /// `->`
    Forward,
    /// `<>`: the ends may be swapped.
    Either,
    /// `=>`: the rule inspects both request and response of a transaction.
    Transaction,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dialect {
    Suricata,
    Snort2,
    Snort3,
}

/// The direction of travel within a flow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    ToServer,
    ToClient,
}

/// The `flow` keyword. `None` leaves a property free.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct FlowOptions {
    /// The keyword was written, so the rule is not IP-only, even if it is just `stateless`.
    pub written: bool,
    pub side: Option<Side>,
    /// `established` or `not_established`.
    pub established: Option<bool>,
    pub stateless: bool,
    /// `only_stream` or `no_stream`.
    pub stream: Option<bool>,
    /// `only_frag` or `no_frag`: whether the packet was rebuilt from fragments.
    pub fragment: Option<bool>,
}

impl FlowOptions {
    /// Whether it asks for more than a direction.
    #[inline]
    pub fn tests_state(&self) -> bool {
        self.stateless || self.established.is_some() || self.stream.is_some() || self.fragment.is_some()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Description {
    pub gid: u32,
    pub sid: u32,
    pub rev: u32,
    pub message: Box<str>,
    pub class: Option<Arc<Class>>,
    /// From `priority`, else from the class, else 3.
    pub priority: u8,
    /// Each with its system's URL prefix applied.
    pub references: Vec<Box<str>>,
    pub metadata: Metadata,
    pub target: Option<Target>,
    /// The rule as written, with continued lines joined.
    pub text: Box<str>,
    pub location: Location,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Class {
    /// Its place in classification.config, from 1, by which unified2 names it; 0 if it is not there.
    pub id: u32,
    pub name: Box<str>,
    /// An alert's `category`.
    pub text: Box<str>,
    pub priority: u8,
}

/// The entries of all `metadata` options. Most recur in thousands of rules, which share them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Metadata(pub(crate) Vec<Arc<String>>);

impl Metadata {
    /// Keys and values in written order. Entries that lack a value are left out.
    pub fn pairs(&self) -> impl DoubleEndedIterator<Item = (&str, &str)> {
        self.0.iter().filter_map(|entry| entry.split_once(' ')).map(|(key, value)| (key, value.trim_start()))
    }
}

/// Which end of the alerting packet is under attack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Source,
    Destination,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub file: Arc<Path>,
    pub line: u32,
}

/// A protocol's keyword that takes a value, such as `dns.rcode:3`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldTest {
    pub keyword: &'static str,
    /// Trimmed and otherwise as written, quotes included. Empty if there is none.
    pub argument: Box<str>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FileTest {
    Size(IntTest),
    /// The file's digest is listed in `list`, a path as written (relative ones start at the rule folder).
    Digest {
        algorithm: Digest,
        list: Box<str>,
        negated: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Digest {
    Md5,
    Sha1,
    Sha256,
}

/// Something a rule does on matching, besides its action and changes of state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect {
    Bypass,
    Tag(Tag),
    /// `side` is `None` for both directions, and for the plain form, whose scope is the file that matched.
    FileStore {
        side: Option<Side>,
        scope: Scope,
    },
    /// `config: logging disable, type tx, scope ...`
    Config {
        subsystem: Subsystem,
        scope: Scope,
    },
    TlsStore,
    SetMark {
        mark: u32,
        mask: u32,
    },
    /// Snort: turns on the rules that are `ActivatedBy` this number.
    Activates(u32),
    /// Snort: the rule is off until activated, and then matches `count` packets.
    ActivatedBy {
        group: u32,
        count: u32,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    File,
    Transaction,
    Packet,
    Flow,
}

/// What a `config` rule turns off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subsystem {
    Logging,
    Tracking,
}

/// Log further packets after an alert.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tag {
    pub subject: TagSubject,
    pub count: u32,
    pub unit: TagUnit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TagSubject {
    Session,
    SourceHost,
    DestinationHost,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TagUnit {
    Packets,
    Bytes,
    Seconds,
}
