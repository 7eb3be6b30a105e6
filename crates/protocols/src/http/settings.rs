//! `app-layer.protocols.http`: how servers read URIs, and how much of a message is kept.

use std::net::IpAddr;

use flow::{HostTable, PerDirection};

use super::content::FlashSettings;
use super::uri::{Decoding, InvalidEscape};
use crate::{BadOption, BodyLimits, Configure, Options, parse_network};

pub struct Settings {
    /// `default-config`, then each `server-config`.
    pub profiles: Vec<Profile>,
    servers: HostTable<usize>,
}

#[derive(Clone, Copy)]
pub struct Profile {
    pub uri: Decoding,
    pub limits: PerDirection<BodyLimits>,
    /// Whether bodies are inspected as they come; `None` for only when the stream is.
    pub inline_bodies: Option<bool>,
    /// The longest line that is waited for.
    pub line_limit: usize,
    pub header_limit: usize,
    pub layer_limit: usize,
    /// The largest LZMA dictionary; `None` where LZMA is not decoded.
    pub lzma_memory: Option<usize>,
    pub bomb_size: u64,
    pub bomb_count: u8,
    pub flash: Option<FlashSettings>,
}

const MINIMAL: Decoding = Decoding {
    backslashes: false,
    separators: false,
    compress: false,
    lowercase: false,
    percent_u: false,
    best_fit: false,
    replacement: b'?',
    raw_nul_ends: false,
    encoded_nul_ends: false,
    invalid: InvalidEscape::Keep,
    plus_is_space: false,
    path_twice: false,
    query_twice: false,
    include_all: false,
};
const GENERIC: Decoding = Decoding { backslashes: true, separators: true, compress: true, ..MINIMAL };
const IIS: Decoding = Decoding { percent_u: true, ..GENERIC };
const APACHE: Decoding = Decoding { compress: true, raw_nul_ends: true, ..MINIMAL };

const PERSONALITIES: &[(&str, Decoding)] = &[
    ("Minimal", MINIMAL),
    ("Generic", GENERIC),
    ("IDS", Decoding { best_fit: true, ..IIS }),
    ("IIS_4_0", MINIMAL),
    ("IIS_5_0", MINIMAL),
    ("IIS_5_1", GENERIC),
    ("IIS_6_0", IIS),
    ("IIS_7_0", IIS),
    ("IIS_7_5", IIS),
    ("Apache", APACHE),
    ("Apache_2", APACHE),
    ("Apache_2_2", APACHE),
];

impl Settings {
    pub fn profile_for(&self, server: IpAddr) -> usize {
        self.servers.get(server).unwrap_or(0)
    }
}

impl Configure for Settings {
    fn configure(options: &dyn Options) -> Result<Self, BadOption> {
        let mut profiles = vec![Profile::read(options, "libhtp.default-config")?];
        let mut servers = HostTable::default();
        for item in options.children("libhtp.server-config") {
            let item = format!("libhtp.server-config.{item}");
            for name in options.children(&item) {
                let key = format!("{item}.{name}.address");
                for address in options.list(&key) {
                    let bad = || BadOption { found: address.to_owned(), ..options.bad(&key, "addresses or networks") };
                    let network = parse_network(address).ok_or_else(bad)?;
                    servers.insert(network.addr(), network.prefix_len(), profiles.len());
                }
                profiles.push(Profile::read(options, &format!("{item}.{name}"))?);
            }
        }
        Ok(Self { profiles, servers })
    }
}

impl Profile {
    fn read(options: &dyn Options, root: &str) -> Result<Self, BadOption> {
        let key = |name: &str| format!("{root}.{name}");
        let limits = |message: &str| {
            let limit = options.size(&key(&format!("{message}_body_limit")), 4096)?;
            Ok(BodyLimits {
                limit: options.size(&key(&format!("{message}-body-limit")), limit)?,
                first_inspection: options.size(&key(&format!("{message}-body-minimal-inspect-size")), 32768)?,
                window: options.size(&key(&format!("{message}-body-inspect-window")), 4096)?,
            })
        };
        let inline = |text: &str| if text == "auto" { Some(None) } else { crate::parse_flag(text).map(Some) };
        let lzma_memory = options.size(&key("lzma-memlimit"), 1 << 20)?;
        Ok(Self {
            uri: read_decoding(options, root)?,
            limits: PerDirection::new(limits("request")?, limits("response")?),
            inline_bodies: options.parsed(&key("http-body-inline"), "yes, no or auto", inline)?.flatten(),
            line_limit: options.size(&key("meta-field-limit"), 18000)?,
            header_limit: options.size(&key("headers-limit"), 1024)?,
            layer_limit: options.size(&key("response-body-decompress-layer-limit"), 2)?,
            lzma_memory: options.flag(&key("lzma-enabled"), true)?.then_some(lzma_memory),
            bomb_size: options.size(&key("compression-bomb-limit"), 1 << 20)?,
            bomb_count: options.size(&key("compression-bomb-count"), 3)?,
            flash: FlashSettings::read(options, &key("swf-decompression"))?,
        })
    }
}

fn read_decoding(options: &dyn Options, root: &str) -> Result<Decoding, BadOption> {
    let key = |name: &str| format!("{root}.{name}");
    let mut uri = options.choice(&key("personality"), PERSONALITIES, MINIMAL)?;
    for (name, flag) in [
        ("path-convert-backslash-separators", &mut uri.backslashes),
        ("path-separators-decode", &mut uri.separators),
        ("path-separators-compress", &mut uri.compress),
        ("path-convert-lowercase", &mut uri.lowercase),
        ("path-u-encoding-decode", &mut uri.percent_u),
        ("path-utf8-convert-bestfit", &mut uri.best_fit),
        ("path-nul-raw-terminates", &mut uri.raw_nul_ends),
        ("path-nul-encoded-terminates", &mut uri.encoded_nul_ends),
        ("query-plusspace-decode", &mut uri.plus_is_space),
        ("double-decode-path", &mut uri.path_twice),
        ("double-decode-query", &mut uri.query_twice),
        ("uri-include-all", &mut uri.include_all),
    ] {
        *flag = options.flag(&key(name), *flag)?;
    }
    let handlings = [
        ("preserve_percent", InvalidEscape::Keep),
        ("remove_percent", InvalidEscape::DropPercent),
        ("decode_invalid", InvalidEscape::Decode),
    ];
    uri.invalid = options.choice(&key("path-url-encoding-invalid-handling"), &handlings, uri.invalid)?;
    let one_byte = |text: &str| <[u8; 1]>::try_from(text.as_bytes()).ok().map(|[byte]| byte);
    uri.replacement = options.parsed(&key("path-bestfit-replacement-char"), "one character", one_byte)?.unwrap_or(b'?');
    Ok(uri)
}
