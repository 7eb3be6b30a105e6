//! A rule, compiled.

use std::cmp::Ordering;
use std::sync::Arc;

use flow::tcp::StreamEvent;
use flow::{Direction, PerDirection};
use protocols::session::SessionEvent;
use protocols::{AnyTest, ProtocolId};
use rules::{
    Action, BitScope, BitVerb, Check, Comparison, DatasetVerb, Digest, Effect, Endpoint, FlowOptions, Hosts, IntTest,
    PacketTest, ProtocolMode, TextScope, Threshold, Transport,
};
use search::{Needle, Regex};
use wire::protocol;

use crate::apps::AppSet;
use crate::catalog::FieldId;
use crate::lists::{Dataset, DigestList};
use crate::{FlowState, Name, scripts};

/// A program's place in the order of evaluation.
pub type Rank = u32;

pub struct Program {
    pub kind: Kind,
    pub header: Header,
    pub conditions: Box<[Condition]>,
    /// In the order of evaluation.
    pub parts: Box<[Part]>,
    /// The part that holds the fast pattern. A transaction's rule starts when this part matches.
    pub trigger: u8,
    /// Parts pass numbers or captures on, so all are evaluated together each time.
    pub replay: bool,
    /// Its raw data reaches back to the start of the message whose body it inspects.
    pub looks_back: bool,
    pub payload: PayloadMode,
    /// Tried last, once all else holds.
    pub scripts: Box<[scripts::Test]>,
    pub outcome: Outcome,
}

/// When a rule is tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// On the first packet of each direction.
    IpOnly,
    /// On every packet and chunk of stream.
    Packet,
    Frame,
    Transaction,
}

pub struct Header {
    pub transport: Transport,
    pub source: Endpoint,
    pub destination: Endpoint,
    /// Empty for a direction in which the rule does not apply.
    pub apps: PerDirection<AppSet>,
    /// On flows of these protocols the ports do not matter.
    pub services: AppSet,
    pub flow: FlowOptions,
    /// The prefilters pass only packets with the right addresses and ports.
    pub ends_settled: bool,
}

/// Which raw bytes of a TCP flow a rule sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PayloadMode {
    Packet,
    /// The stream, and packets that did not enter it.
    Stream,
    StreamOnly,
    Both,
}

/// What a match brings about.
pub struct Outcome {
    /// An index into the rule set's signatures.
    pub signature: u32,
    pub action: Action,
    pub noalert: bool,
    /// Whether its action holds for the whole flow; `None` for only when it matched in a stream or a frame.
    pub whole_flow: Option<bool>,
    pub changes: Box<[Change]>,
    pub effects: Box<[Effect]>,
    pub limits: Vec<Limit>,
}

#[derive(Clone)]
pub enum Limit {
    Suppress(Hosts, Arc<rules::AddressSet>),
    Threshold(Threshold),
}

/// A test of the packet, or of state that other packets left.
#[derive(Clone, Debug, PartialEq)]
pub enum Condition {
    /// One that needs no more than its parsed form.
    Packet(PacketTest),
    DecoderEvent(wire::Event),
    StreamEvent(StreamEvent),
    RecognitionEvent(SessionEvent),
    App {
        apps: AppSet,
        negated: bool,
        mode: ProtocolMode,
    },
    Recognised,
    First,
    Reputation {
        hosts: Hosts,
        category: u8,
        score: Option<IntTest>,
    },
    /// Holds if any of the bits is in the wanted state.
    Bit {
        scope: BitScope,
        set: bool,
        names: Box<[Name]>,
    },
    Integer {
        name: Name,
        test: IntegerTest,
    },
    Text {
        scope: TextScope,
        name: Box<str>,
        needle: Needle,
    },
    Activated(u32),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum IntegerTest {
    IsSet(bool),
    Compare(Comparison, Integer),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Integer {
    Literal(u32),
    Named(Name),
}

impl Integer {
    /// An integer that is not set counts as zero.
    pub fn value_in(self, flow: &FlowState) -> u32 {
        match self {
            Self::Literal(value) => value,
            Self::Named(name) => flow.variables().and_then(|variables| variables.integer(name)).unwrap_or(0),
        }
    }
}

/// A flow integer's new value, from its old one and an operand. `None` is unset.
pub type Arithmetic = fn(Option<u32>, u32) -> Option<u32>;

pub enum Change {
    Bit {
        scope: BitScope,
        verb: BitVerb,
        name: Name,
        seconds: u32,
    },
    /// `apply` takes the old value and the operand.
    Integer {
        name: Name,
        operand: Integer,
        apply: Arithmetic,
    },
}

/// A test of some bytes or of a transaction.
pub struct Part {
    pub test: PartTest,
    /// Set where a rule that spans both directions reads the request.
    pub direction: Option<Direction>,
}

pub enum PartTest {
    Bytes {
        buffer: BufferId,
        steps: Steps,
    },
    Number(FieldId, IntTest),
    Custom(FieldId, Box<[(ProtocolId, AnyTest)]>),
    Event(&'static str),
    /// The transaction's progress compares so with the stage of that name; a hook accepts any later one too.
    Stage {
        name: Box<str>,
        ordering: Ordering,
        hook: bool,
    },
    /// Some one file passes all of these.
    Files(Box<[FileTest]>),
}

pub enum FileTest {
    Size(IntTest),
    Digest { algorithm: Digest, list: Arc<DigestList>, negated: bool },
}

/// An index into the rule set's buffers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BufferId(pub u32);

impl BufferId {
    /// The raw payload, untransformed.
    pub const PAYLOAD: Self = Self(0);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Some bytes, as some transforms leave them. Rules that name the same ones share the work.
pub struct Buffer {
    pub origin: Origin,
    pub transforms: Box<[Transform]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    Payload,
    Field(FieldId),
    Frame(&'static str),
}

pub enum Transform {
    Plain(rules::Transform),
    Extract(Arc<Regex>),
    Script(scripts::Transform),
}

#[derive(Default)]
pub struct Steps {
    pub steps: Box<[Step]>,
    pub absent: Absent,
}

/// What a buffer's absence means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Absent {
    #[default]
    Fails,
    Matches,
    /// Nothing else matches.
    Required,
}

pub enum Step {
    Content(ContentStep),
    Pcre(Box<PcreStep>),
    Size {
        test: IntTest,
        relative: bool,
    },
    /// One that needs no more than its parsed form.
    Plain(Box<Check>),
    Entropy(Box<(rules::Entropy, Name)>),
    Lookup(Box<LookupStep>),
    Base64(Box<Base64Step>),
    /// Notes the bytes to put in place of the content before it.
    Replace(Box<[u8]>),
}

pub struct ContentStep {
    pub needle: Needle,
    /// From the start or, if `relative`, from the cursor.
    pub skip: Bound,
    /// How far past `skip` the match must end.
    pub span: Option<Bound>,
    pub relative: bool,
    pub negated: bool,
    pub endswith: bool,
    pub fast_pattern: bool,
    /// A later step depends on where this one matched.
    pub retry: bool,
    /// If this step runs out of matches, so would it after any other choice of earlier ones.
    pub decisive: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bound {
    Literal(i32),
    Variable(u8),
}

pub struct PcreStep {
    pub regex: Arc<Regex>,
    pub negated: bool,
    pub relative: bool,
    pub retry: bool,
    pub captures: Vec<(TextScope, Box<str>)>,
}

pub struct LookupStep {
    pub set: Arc<Dataset>,
    pub verb: DatasetVerb,
    pub reputation: Option<IntTest>,
    /// Each suffix that starts at a dot is looked up too.
    pub subdomains: bool,
    /// The key under which a match adds the entry's JSON to the alert.
    pub context: Option<Name>,
}

pub struct Base64Step {
    pub bytes: usize,
    pub offset: usize,
    pub relative: bool,
    pub steps: Box<[Step]>,
}

impl Program {
    /// Whether its header and conditions give the same answer whenever a transaction is inspected.
    pub fn is_timeless(&self) -> bool {
        let FlowOptions { established, stream, fragment, .. } = self.header.flow;
        self.conditions.is_empty()
            && self.scripts.is_empty()
            && established != Some(false)
            && stream.is_none()
            && fragment.is_none()
    }

    pub fn packet_tests(&self) -> impl Iterator<Item = &PacketTest> {
        self.conditions.iter().filter_map(|condition| match condition {
            Condition::Packet(test) => Some(test),
            _ => None,
        })
    }

    pub fn trigger(&self) -> Option<&Part> {
        self.parts.get(usize::from(self.trigger))
    }
}

impl Part {
    pub fn bytes(&self) -> Option<(BufferId, &Steps)> {
        match &self.test {
            PartTest::Bytes { buffer, steps } => Some((*buffer, steps)),
            _ => None,
        }
    }

    pub fn is_payload(&self, buffers: &[Buffer]) -> bool {
        self.bytes().is_some_and(|(buffer, _)| buffers[buffer.index()].origin == Origin::Payload)
    }

    /// The field that says when the part can be evaluated.
    #[inline]
    pub fn field(&self, buffers: &[Buffer]) -> Option<FieldId> {
        match &self.test {
            PartTest::Bytes { buffer, .. } => match buffers[buffer.index()].origin {
                Origin::Field(field) => Some(field),
                Origin::Payload | Origin::Frame(_) => None,
            },
            PartTest::Number(field, _) | PartTest::Custom(field, _) => Some(*field),
            PartTest::Files(_) => Some(FieldId::FILE_DATA),
            PartTest::Event(_) | PartTest::Stage { .. } => None,
        }
    }

    /// Whether what it looks at may be gone by the next inspection.
    pub fn is_fleeting(&self, buffers: &[Buffer]) -> bool {
        self.is_payload(buffers) || self.field(buffers).is_some_and(|field| field.field().is_fleeting())
    }
}

impl Steps {
    pub fn contents(&self) -> impl Iterator<Item = &ContentStep> {
        self.steps.iter().filter_map(|step| match step {
            Step::Content(content) => Some(content),
            _ => None,
        })
    }
}

/// Whether a rule for `transport` applies to packets of that IP protocol.
pub fn carries(transport: Transport, protocol: u8) -> bool {
    match transport {
        Transport::Any | Transport::PacketHeader | Transport::Ipv4 | Transport::Ipv6 => true,
        Transport::Tcp | Transport::TcpPacket | Transport::TcpStream => protocol == protocol::TCP,
        Transport::Udp => protocol == protocol::UDP,
        Transport::Icmp => protocol == protocol::ICMP || protocol == protocol::ICMPV6,
        Transport::Icmpv4 => protocol == protocol::ICMP,
        Transport::Icmpv6 => protocol == protocol::ICMPV6,
        Transport::Sctp => protocol == protocol::SCTP,
    }
}
