//! Capture files, the headers of their frames, and settings files.

use std::hint::black_box;
use std::io::Cursor;

use capture::{Batch, Reader};
use engine::settings::{Settings, Sources};
use engine::{Engine, Request};
use wire::{DecodeSettings, Network, Packet, Transport};

use super::Work;

/// A compressed capture can be far longer than a run has time for.
const MOST_BATCHES: usize = 16;

pub fn each_batch(file: &[u8], batch: &mut Batch, mut take: impl FnMut(&Batch)) {
    let read = Reader::new(Cursor::new(file.to_vec())).and_then(|mut reader| {
        for _ in 0..MOST_BATCHES {
            if !reader.fill(batch)? {
                break;
            }
            take(batch);
        }
        Ok(())
    });
    read.unwrap_or_else(|error| log::error!("{error}"));
}

pub fn captures() -> Work {
    let mut batch = Batch::new();
    Box::new(move |file| {
        let mut numbers = 1..;
        each_batch(file, &mut batch, |batch| batch.frames().for_each(|it| assert_eq!(Some(it.number), numbers.next())));
    })
}

pub fn headers() -> Work {
    let (settings, mut batch) = (DecodeSettings::default(), Batch::new());
    Box::new(move |file| {
        each_batch(file, &mut batch, |batch| {
            for frame in batch.frames() {
                black_box(wire::host_pair_hash(&frame));
                let packets = std::iter::successors(Some(Packet::decode(&frame, &settings)), |it| it.inner(&settings));
                packets.for_each(|packet| look_into(&packet));
            }
        });
    })
}

/// Reads what the decoder leaves until somebody asks.
fn look_into(packet: &Packet<'_>) {
    assert!(!packet.invalid || !packet.events.is_empty());
    black_box((packet.ipv4_checksum(), packet.transport_checksum(), packet.ttl()));
    match packet.network {
        Network::Ipv4(ip) => _ = black_box((ip.header(), ip.payload(), ip.options().count())),
        Network::Ipv6(ip) => {
            _ = black_box((ip.header(), ip.extension_headers().filter_map(|it| it.fragment()).count()))
        }
        _ => {}
    }
    match packet.transport {
        Transport::Tcp(tcp) => _ = black_box((tcp.header(), tcp.options().sack_blocks().last())),
        Transport::Icmpv4(icmp) => _ = black_box((icmp.header(), icmp.id(), icmp.mtu(), icmp.embedded())),
        Transport::Icmpv6(icmp) => _ = black_box((icmp.header(), icmp.id(), icmp.mtu(), icmp.embedded())),
        _ => {}
    }
}

/// Builds an engine as `-T` does, which opens no output.
pub fn settings() -> Work {
    let folder = tempfile::tempdir().unwrap();
    Box::new(move |text| {
        // These would have the fuzzer read the machine's files.
        let (decoded, ..) = encoding_rs::UTF_8.decode(text);
        if ["include", "script"].iter().any(|word| decoded.contains(word)) {
            return;
        }
        let file = folder.path().join("fuzz.yaml");
        std::fs::write(&file, text).unwrap();
        match Settings::load(&Sources { file: Some(file), ..Sources::default() }) {
            Ok(settings) => {
                let engine = Engine::new(&settings, &Request { check_only: true, ..Request::default() });
                black_box((engine.map_err(|error| error.to_string()).is_ok(), settings.dump(), settings.audit()));
            }
            Err(error) => log::error!("{error}"),
        }
    })
}
