//! The `app-layer` settings: which protocols run, and on which ports they are looked for.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::recognise::Recogniser;
use flow::PerDirection;

use crate::file::Ranges;
use crate::{BadOption, Configure, Configured, FileSettings, Options, ProtocolId, Transport, all, parse_flag};

/// What all workers share. A copy shares the downloads under way.
#[derive(Clone)]
pub struct SessionSetup {
    /// By [`ProtocolId`].
    pub(super) protocols: Vec<Configuration>,
    pub(super) tcp: Arc<Recogniser>,
    pub(super) udp: Arc<Recogniser>,
    /// `stream.midstream`: whether a flow's first packet may well be the server's.
    pub midstream: bool,
    pub files: FileSettings,
    /// See [`crate::Link::zeek`].
    pub zeek: bool,
    /// Whether to keep a message's raw bytes for as long as its parser asks.
    pub lookback: PerDirection<bool>,
    pub(super) ranges: Arc<Ranges>,
}

#[derive(Clone)]
pub(super) struct Configuration {
    /// `None` for a protocol that is off, or only recognised.
    pub parser: Option<&'static dyn Configured>,
    pub enabled: bool,
    pub depth: Option<u32>,
    pub frames: bool,
    /// The most that its parsers may hold.
    pub memcap: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Off,
    DetectionOnly,
    On,
}

impl SessionSetup {
    /// Reads `app-layer`. `probe_all_ports` is the default for the setting of that name.
    pub fn configure(app_layer: &dyn Options, probe_all_ports: bool) -> Result<Self, BadOption> {
        let everywhere = app_layer.flag("probe-all-ports", probe_all_ports)?;
        let [mut tcp, mut udp] =
            [Transport::Tcp, Transport::Udp].map(|transport| Recogniser::new(transport, everywhere));
        let ranges = Ranges::configure(&Below { options: app_layer, path: "protocols.http.byterange".into() })?;
        let mut protocols = Vec::new();
        for (id, protocol) in all() {
            let options: &dyn Options = &Below { options: app_layer, path: format!("protocols.{}", protocol.name) };
            let overall = mode(options, "enabled")?.unwrap_or(if protocol.enabled { Mode::On } else { Mode::Off });
            let mut modes = Vec::new();
            for &transport in protocol.transports {
                let (name, recogniser) = match transport {
                    Transport::Tcp => ("tcp", &mut tcp),
                    Transport::Udp => ("udp", &mut udp),
                };
                let mode = *modes.push_mut(mode(options, &format!("{name}.enabled"))?.unwrap_or(overall));
                let ports = |side: &str| match ports(options, &format!("{name}.detection-ports.{side}"))? {
                    None => ports(options, &format!("detection-ports.{side}")),
                    found => Ok(found),
                };
                let defaults = protocol.ports.iter().filter(|port| port.0 == transport).map(|port| port.1..=port.1);
                let (server, client) = (ports("dp")?.unwrap_or_else(|| defaults.collect()), ports("sp")?);
                if mode != Mode::Off {
                    recogniser.add(id, server, client.unwrap_or_default());
                }
            }
            let depth = options.text("stream-depth").map(|_| options.size("stream-depth", 0)).transpose()?;
            protocols.push(Configuration {
                parser: Some((protocol.configure)(options)?).filter(|_| modes.contains(&Mode::On)),
                enabled: modes.iter().any(|&mode| mode != Mode::Off),
                depth,
                frames: false,
                memcap: Some(options.size("memcap", 0)?).filter(|&cap| cap > 0).unwrap_or(u64::MAX),
            });
        }
        Ok(Self {
            protocols,
            tcp: Arc::new(tcp),
            udp: Arc::new(udp),
            midstream: false,
            zeek: false,
            files: FileSettings::default(),
            lookback: PerDirection::default(),
            ranges: Arc::new(ranges),
        })
    }

    /// Gives each worker an equal part of the protocols' memory caps.
    pub fn share_among(&mut self, workers: usize) {
        self.protocols.iter_mut().for_each(|protocol| protocol.memcap /= workers as u64);
    }

    /// Whether the protocol is recognised.
    pub fn is_enabled(&self, id: ProtocolId) -> bool {
        self.protocols[id.index()].enabled
    }

    /// Tells the parsers that a rule uses a keyword. One whose settings rule that out says why.
    pub fn use_keyword(&self, keyword: &str) -> Result<(), String> {
        self.protocols.iter().filter_map(|protocol| protocol.parser).try_for_each(|parser| parser.use_keyword(keyword))
    }

    /// Has the protocol's frames recorded, for a rule or a log.
    pub fn want_frames(&mut self, id: ProtocolId) {
        self.protocols[id.index()].frames = true;
    }
}

fn mode(options: &dyn Options, key: &str) -> Result<Option<Mode>, BadOption> {
    options.parsed(key, "yes, no or detection-only", |text| match parse_flag(text) {
        Some(on) => Some(if on { Mode::On } else { Mode::Off }),
        None => text.eq_ignore_ascii_case("detection-only").then_some(Mode::DetectionOnly),
    })
}

fn ports(options: &dyn Options, key: &str) -> Result<Option<Vec<RangeInclusive<u16>>>, BadOption> {
    let range = |item: &str| match item.split_once(':') {
        _ if item == "any" => Some(0..=u16::MAX),
        Some((low, "")) => Some(low.parse().ok()?..=u16::MAX),
        Some((low, high)) => Some(low.parse().ok()?..=high.parse().ok()?),
        None => item.parse().ok().map(|port| port..=port),
    };
    let lists = options.list(key);
    let items = lists.iter().flat_map(|list| list.split([',', '[', ']', ' '])).filter(|item| !item.is_empty());
    let ranges: Option<Vec<_>> = items.map(range).collect();
    let ranges = ranges.ok_or_else(|| options.bad(key, "ports such as 80, 8000:8010"))?;
    Ok((!lists.is_empty()).then_some(ranges))
}

/// The part of `options` under `path`.
struct Below<'a> {
    options: &'a dyn Options,
    path: String,
}

impl Below<'_> {
    fn key(&self, key: &str) -> String {
        if key.is_empty() { self.path.clone() } else { format!("{}.{key}", self.path) }
    }
}

impl Options for Below<'_> {
    fn text(&self, key: &str) -> Option<&str> {
        self.options.text(&self.key(key))
    }

    fn children(&self, key: &str) -> Vec<String> {
        self.options.children(&self.key(key))
    }

    fn locate(&self, key: &str) -> String {
        self.options.locate(&self.key(key))
    }
}
