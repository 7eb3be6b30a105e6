//! Inert flows that each match one rule. They hold its literals in the right places, and filler.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::path::Path;

use engine::settings::{Settings, Sources, rule_options};
use rules::{Action, Buffer, Check, Endpoint, Loader, Operand, Rule, Section, Side, Transform, Transport};
use testkit::{dns, tls, udp};

use super::Block;
use super::sources::http_response;
use super::template::Template;
use crate::Result;
use crate::rule_file::spread;

/// How many rules get a flow.
const MOST_ATTACKS: usize = 200;

/// Each buffer fits a frame with room to spare.
const LONGEST_BUFFER: usize = 1200;
const LONGEST_NAME: usize = 253;
const FILLER: u8 = b'x';

/// The flows, and the rule that each should set off.
#[derive(Default)]
pub struct Attacks {
    pub sids: Vec<u32>,
    pub flows: Vec<Template>,
}

impl Attacks {
    /// From an even sample of those rules that ask for nothing but literals in common buffers.
    pub fn from_rules(text: &str) -> Result<Self> {
        let options = rule_options(Settings::load(&Sources::default())?.options())?;
        let (mut loader, mut found) = (Loader::new(detect::Catalog::get(), options), Vec::new());
        loader.add_text(Path::new("rules"), text);
        loader.finish(|rule| found.extend(Exchange::matching(&rule).map(|exchange| (rule.description.sid, exchange))));
        if found.is_empty() {
            return Err("no attack can be built, as no rule is made of plain `content` alone".into());
        }
        let (sids, flows) = spread(found, MOST_ATTACKS).map(|(sid, exchange)| (sid, exchange.template())).unzip();
        Ok(Self { sids, flows })
    }

    /// The rule behind the attack at this place in a trial, as the flows take turns.
    pub fn sid(&self, index: u16) -> Option<u32> {
        self.sids.get(usize::from(index).checked_rem(self.sids.len())?).copied()
    }
}

struct Exchange {
    is_udp: bool,
    client: String,
    server: String,
    request: Vec<u8>,
    response: Vec<u8>,
}

impl Exchange {
    fn matching(rule: &Rule) -> Option<Self> {
        let is_plain = (rule.action == Action::Alert || rule.action == Action::Drop)
            && !rule.noalert
            && rule.flow.established != Some(false)
            && (rule.packet_tests.is_empty() && rule.field_tests.is_empty() && rule.file_tests.is_empty())
            && (rule.thresholds.is_empty() && !rule.state.iter().any(|operation| operation.is_test()));
        let mut buffers = BTreeMap::new();
        for section in rule.sections.iter().filter(|_| is_plain) {
            let name = match section.buffer {
                Buffer::Payload => "payload",
                Buffer::Field(name) => name,
                Buffer::Frame(_) => return None,
            };
            if buffers.insert(name, bytes_matching(section)?).is_some() {
                return None;
            }
        }
        let (is_udp, port, side, message) = message(rule, buffers)?;
        if rule.flow.side.is_some_and(|wanted| wanted != side) {
            return None;
        }
        let (from, to) = [(Block::ATTACKS.0, Block::HOME), (Block::HOME, Block::ATTACKS.0)]
            .into_iter()
            .find(|&(from, to)| admits(&rule.source, from) && admits(&rule.destination, to))?;
        let (source, destination) = (|port| end(&rule.source, from, port), |port| end(&rule.destination, to, port));
        let greeting = b"GET / HTTP/1.1\r\nHost: example.org\r\n\r\n".to_vec();
        let (client, server, request, response) = match side {
            Side::ToServer => (source(50_000)?, destination(port)?, message, Vec::new()),
            Side::ToClient => (destination(50_000)?, source(port)?, greeting, message),
        };
        Some(Self { is_udp, client, server, request, response })
    }

    fn template(&self) -> Template {
        Template::scripted(|capture| {
            if self.is_udp {
                capture.push(udp(&self.client, &self.server, &self.request));
                capture.push_all((!self.response.is_empty()).then(|| udp(&self.server, &self.client, &self.response)));
            } else {
                let mut flow = capture.tcp(&self.client, &self.server);
                flow.handshake().client(&self.request).server(&self.response).close();
            }
        })
    }
}

/// Whether the end allows every copy of an address.
fn admits(end: &Endpoint, address: Ipv4Addr) -> bool {
    let (first, last) = (address.to_bits() & !0xffff, address.to_bits() | 0xffff);
    end.addresses.v4.ranges().iter().any(|range| range.0 <= first && last <= range.1)
}

fn end(end: &Endpoint, address: Ipv4Addr, usual_port: u16) -> Option<String> {
    let port = if end.ports.contains(usual_port) { usual_port } else { end.ports.ranges().first()?.1 };
    Some(format!("{address}:{port}"))
}

/// Whether it goes by UDP, its usual port, its direction, and the bytes that carry these buffers.
fn message(rule: &Rule, mut buffers: BTreeMap<&str, Vec<u8>>) -> Option<(bool, u16, Side, Vec<u8>)> {
    let first = *buffers.keys().next()?;
    let mut take = |name: &str| buffers.remove(name);
    let message = match (rule.protocol.application, first) {
        (None, "payload") => {
            let is_udp = match rule.protocol.transport {
                Transport::Udp if rule.flow.established.is_none() => true,
                Transport::Tcp | Transport::TcpPacket | Transport::TcpStream => false,
                _ => return None,
            };
            (is_udp, 4000, rule.flow.side.unwrap_or(Side::ToServer), take(first)?)
        }
        (Some("dns"), "dns.query") => (true, 53, Side::ToServer, dns::query(1, &host_name(take(first)?)?, dns::A)),
        (Some("tls"), "tls.sni") => (false, 443, Side::ToServer, tls::client_hello(&host_name(take(first)?)?)),
        (None | Some("http" | "http1"), "file.data") => (false, 80, Side::ToClient, http_response(&take(first)?)),
        (None | Some("http" | "http1"), _) => (false, 80, Side::ToServer, http_request(take)?),
        _ => return None,
    };
    buffers.is_empty().then_some(message)
}

/// A name that DNS can carry. A leading dot gets a label before it.
fn host_name(bytes: Vec<u8>) -> Option<String> {
    let name = String::from_utf8(bytes).ok()?;
    let name = if name.starts_with('.') { format!("www{name}") } else { name };
    let is_label = |label: &str| (1..64).contains(&label.len()) && label.bytes().all(|byte| byte.is_ascii_graphic());
    (name.len() <= LONGEST_NAME && name.split('.').all(is_label)).then_some(name)
}

fn http_request(mut take: impl FnMut(&str) -> Option<Vec<u8>>) -> Option<Vec<u8>> {
    let body = take("http.request_body").unwrap_or_default();
    let host = take("http.host").map_or(Some("example.org".into()), host_name)?;
    let mut text = |name, usual: &str| {
        let text = take(name).map_or(Some(usual.into()), |bytes| String::from_utf8(bytes).ok())?;
        (text.trim() == text && !text.contains(char::is_control)).then_some(text)
    };
    let method = text("http.method", if body.is_empty() { "GET" } else { "POST" })?;
    let (uri, agent) = (text("http.uri", "/")?, text("http.user_agent", "testbed")?);
    // Engines decode and tidy a URI, which would change these.
    if [" ", "%", "+", "\\", "#", "//", "./"].iter().any(|part| uri.contains(part)) {
        return None;
    }
    let slash = if uri.starts_with('/') { "" } else { "/" };
    let head = format!(
        "{method} {slash}{uri} HTTP/1.1\r\nHost: {host}\r\nUser-Agent: {agent}\r\nContent-Length: {}\r\n\r\n",
        body.len()
    );
    Some([head.as_bytes(), &body].concat())
}

/// A buffer that passes the section's checks, with its literals in written order.
fn bytes_matching(section: &Section) -> Option<Vec<u8>> {
    let number = |operand| match operand {
        None => Some(None),
        Some(Operand::Literal(number)) => usize::try_from(number).ok().map(Some),
        Some(Operand::Variable(_)) => None,
    };
    let (mut bytes, mut is_closed) = (Vec::new(), false);
    for check in &section.checks {
        let Check::Content(content) = check else { return None };
        let (base, skip, reach) = if content.is_relative() {
            (bytes.len(), number(content.distance)?, number(content.within)?)
        } else {
            (0, number(content.offset)?, number(content.depth)?)
        };
        let earliest = base.saturating_add(skip.unwrap_or(0));
        let start = earliest.max(bytes.len());
        let end = start.saturating_add(content.bytes.len());
        if content.negated || is_closed || end > LONGEST_BUFFER || reach.is_some_and(|reach| end - earliest > reach) {
            return None;
        }
        bytes.resize(start, FILLER);
        bytes.extend(&content.bytes);
        is_closed = content.endswith;
    }
    let is_harmless = |transform: &Transform| matches!(transform, Transform::DotPrefix | Transform::Lowercase);
    section.transforms.iter().all(is_harmless).then_some(bytes)
}
