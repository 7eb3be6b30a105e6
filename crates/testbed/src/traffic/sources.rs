//! The templates of each kind of background traffic.

use std::path::Path;

use capture::{Batch, Input, Reader};
use testkit::{Capture, Side, dns, ethernet, tls, udp};
use wire::{DecodeSettings, Frame, LinkType, Network, Packet};

use super::probes::MARKER;
use super::template::{Step, Template};
use super::{Block, ETHERNET_HEADER, Source, Traffic};
use crate::Result;
use crate::error::Context;

/// Captures are played from memory, so that no disk sets the pace.
const MOST_CAPTURED_BYTES: usize = 4 << 30;

/// Of each protocol in the built-in mix, so that no cache holds the answer to all.
const VARIANTS: u32 = 32;

/// Traffic that is ready to be played.
pub struct Background {
    pub(super) traffic: Traffic,
    /// None is empty.
    pub(super) templates: Vec<Template>,
}

impl Background {
    pub fn load(traffic: &Traffic) -> Result<Self> {
        let (outside, home) = (format!("{}:40000", Block::BACKGROUND.0), format!("{}:5001", Block::HOME));
        let templates = match (traffic.source, &traffic.file) {
            (Source::Udp, _) => vec![datagram(traffic, &outside, &home)],
            (Source::Tcp, _) => vec![bulk_flow(traffic, &outside, &home)],
            (Source::Mix | Source::Capture, Some(path)) => captures(path, traffic)?,
            (Source::Mix, None) => (0..VARIANTS).flat_map(short_flows).collect(),
            (Source::Capture | Source::None, _) => Vec::new(),
        };
        Ok(Self { traffic: traffic.clone(), templates })
    }
}

/// Words of random small letters, the same for the same seed.
fn text(seed: u32) -> impl Iterator<Item = u8> {
    let next = |state: &u64| Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1));
    let states = std::iter::successors(Some(u64::from(seed) + 1), next).skip(2);
    states.map(|state| b"abcdefghijklmnopqrstuvwxyz      "[(state >> 59) as usize])
}

fn datagram(traffic: &Traffic, from: &str, to: &str) -> Template {
    let marker = if traffic.marker { MARKER } else { "" };
    let payload: Vec<_> = marker.bytes().chain(text(0)).take(traffic.frame_size - ETHERNET_HEADER - 28).collect();
    Template(vec![Step::new(0.0, udp(from, to, payload).frame())])
}

/// An upload, in which each window and its acknowledgement are a burst.
fn bulk_flow(traffic: &Traffic, from: &str, to: &str) -> Template {
    let data: Vec<_> = text(0).take(traffic.flow_size).collect();
    let mut template = Template::scripted(|capture| {
        let mut flow = capture.tcp(from, to);
        flow.handshake();
        for window in data.chunks(traffic.window) {
            window.chunks(traffic.segment_size()).fold(&mut flow, |flow, data| flow.send(Side::Client, data));
            flow.ack(Side::Server);
        }
        flow.close();
    });
    let after_handshake = template.0.get_mut(3..).unwrap_or_default();
    for burst in after_handshake.chunks_mut(traffic.window.div_ceil(traffic.segment_size()) + 1) {
        let time = burst[0].time;
        burst.iter_mut().for_each(|step| step.time = time);
    }
    template
}

/// A look-up, a page and an encrypted exchange, each begun from inside.
fn short_flows(variant: u32) -> [Template; 3] {
    let word: String = text(variant).filter(u8::is_ascii_lowercase).take(9).map(char::from).collect();
    let (name, body) = (format!("{word}.example.org"), text(variant).take(400 + 25 * variant as usize));
    let body: Vec<_> = body.collect();
    let (client, server) = (format!("{}:40000", Block::HOME), |port: u16| format!("{}:{port}", Block::BACKGROUND.0));
    let look_up = |capture: &mut Capture| {
        capture.push(udp(&client, &server(53), dns::query(1, &name, dns::A)));
        capture.push(udp(&server(53), &client, dns::address_reply(1, &name, "192.0.2.1")));
    };
    let page = |capture: &mut Capture| {
        let agent = "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0";
        let request =
            format!("GET /{word}.html HTTP/1.1\r\nHost: {name}\r\nUser-Agent: {agent}\r\nAccept: */*\r\n\r\n");
        capture.tcp(&client, &server(80)).handshake().client(request).server(http_response(&body)).close();
    };
    let encrypted = |capture: &mut Capture| {
        let data = |size| tls::record(tls::APPLICATION_DATA, &body[..size]);
        let mut flow = capture.tcp(&client, &server(443));
        flow.handshake().client(tls::client_hello(&name)).server(tls::server_hello());
        flow.client(data(200)).server(data(body.len())).close();
    };
    [Template::scripted(look_up), Template::scripted(page), Template::scripted(encrypted)]
}

pub(super) fn http_response(body: &[u8]) -> Vec<u8> {
    let head = format!("HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: {}\r\n\r\n", body.len());
    [head.as_bytes(), body].concat()
}

/// A template from each file. Frames that the link cannot carry are left out, with a warning.
fn captures(path: &Path, traffic: &Traffic) -> Result<Vec<Template>> {
    let inputs = Input::expand(path, false).context(path.display())?;
    if traffic.source == Source::Capture && inputs.len() > 1 {
        return Err(format!("{} holds several captures; name one, or use the source `mix`", path.display()).into());
    }
    let (mut templates, mut room) = (Vec::new(), MOST_CAPTURED_BYTES);
    for input in &inputs {
        match read_capture(input, traffic, &mut room) {
            Ok(template) => templates.push(template),
            Err(error) if inputs.len() > 1 && room > 0 => log::warn!("{input}: {error}"),
            Err(error) => return Err(error).context(input),
        }
    }
    if templates.is_empty() { Err(format!("{} holds no capture", path.display()).into()) } else { Ok(templates) }
}

fn read_capture(input: &Input, traffic: &Traffic, room: &mut usize) -> Result<Template> {
    let (mut reader, mut batch) = (Reader::open(input)?, Batch::new());
    let (mut steps, mut start, mut left_out) = (Vec::<Step>::new(), None, 0);
    loop {
        match reader.fill(&mut batch) {
            Ok(true) => {}
            Ok(false) => break,
            Err(error) if error.is_damage() => break log::warn!("{input}: {error}"),
            Err(error) => return Err(error.into()),
        }
        for frame in batch.frames() {
            let Some(data) = as_ethernet(&frame).filter(|data| data.len() <= traffic.largest_frame()) else {
                left_out += 1;
                continue;
            };
            *room = room.saturating_sub(data.len() + size_of::<Step>());
            if *room == 0 {
                return Err(format!("captures may take up {} GiB of memory", MOST_CAPTURED_BYTES >> 30).into());
            }
            let time = frame.time.0.saturating_sub(*start.get_or_insert(frame.time.0)) as f64 / 1e6;
            // Times must rise, so that no two frames count as a burst.
            steps.push(Step::new(steps.last().map_or(time, |last| time.max(last.time.next_up())), data));
        }
    }
    if left_out > 0 {
        log::warn!("{input}: {left_out} frames are left out, being over the mtu, or neither Ethernet nor IP");
    }
    if steps.is_empty() { Err("it has no frame that can be sent".into()) } else { Ok(Template(steps)) }
}

/// The frame between the hardware addresses of all the other traffic, so that a switch or router treats it alike.
fn as_ethernet(frame: &Frame) -> Option<Vec<u8>> {
    if frame.link == LinkType::ETHERNET {
        let (ether_type, payload) = frame.data.get(12..)?.split_first_chunk()?;
        return Some(ethernet(u16::from_be_bytes(*ether_type), payload));
    }
    match Packet::decode(frame, &DecodeSettings::default()).network {
        Network::Ipv4(ip) => Some(ethernet(0x0800, ip.datagram)),
        Network::Ipv6(ip) => Some(ethernet(0x86dd, ip.datagram)),
        Network::Arp(_) | Network::None => None,
    }
}
