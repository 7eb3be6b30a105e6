//! `tls-store`: the certificate chains that `tls.store` rules ask for.

use std::fmt::Write;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flow::Direction;
use protocols::{Clock, Options};

use crate::setup::Setup;
use crate::sink::Folder;
use crate::tuple::address_text;
use crate::writer::{MakeWriter, Writer};
use crate::{Inspected, OutputError, PacketView, fast, fields};

/// The bytes that make one line of 64 characters.
const PEM_LINE: usize = 48;

fn is_own_name(name: &str) -> bool {
    let stem = name.strip_suffix(".pem").or(name.strip_suffix(".meta"));
    stem.is_some_and(|stem| stem.contains('-') && stem.bytes().all(|c| c.is_ascii_digit() || b".-".contains(&c)))
}

pub fn open(options: &dyn Options, setup: &mut Setup<'_>) -> Result<MakeWriter, OutputError> {
    let folder = setup.folder(options, options.text("certs-log-dir").unwrap_or(""), is_own_name)?;
    let next_number = Arc::new(AtomicU64::new(1));
    Ok(Box::new(move |_| {
        Box::new(Certificates { folder: folder.clone(), next_number: next_number.clone(), clock: Clock::local() })
    }))
}

struct Certificates {
    folder: Arc<Folder>,
    next_number: Arc<AtomicU64>,
    clock: Clock,
}

fn pem(certificate: &[u8]) -> String {
    let lines: String = certificate.chunks(PEM_LINE).map(|line| BASE64_STANDARD.encode(line) + "\n").collect();
    format!("-----BEGIN CERTIFICATE-----\n{lines}-----END CERTIFICATE-----\n")
}

impl Writer for Certificates {
    fn packet(&mut self, packet: &PacketView<'_>, inspected: &Inspected<'_>) {
        let tx = inspected.findings.store_certificates.and_then(|id| inspected.parser?.tx_by_id(id));
        let (Some(tx), Some(flow), Some(tuple)) = (tx, packet.flow, packet.tuple_towards(Direction::ToServer)) else {
            return;
        };
        let read = |name| fields::read(flow, tx, name, packet.direction);
        let chain: String = read("tls.certs").iter().map(pem).collect();
        if chain.is_empty() {
            return;
        }
        let first =
            |name| read(name).iter().next().map(|value| String::from_utf8_lossy(value).replace(char::is_control, " "));
        let (time, mut when) = (packet.packet.time, Vec::new());
        fast::write_time(time, &mut self.clock, &mut when);
        let facts = [
            ("TIME:", Some(String::from_utf8_lossy(&when).into_owned())),
            ("PCAP PKT NUM:", packet.real().map(|packet| packet.number.to_string())),
            ("SRC IP:", Some(address_text(tuple.src))),
            ("DST IP:", Some(address_text(tuple.dst))),
            ("PROTO:", Some(tuple.protocol.to_string())),
            ("SRC PORT:", Some(tuple.src_port.to_string())),
            ("DST PORT:", Some(tuple.dst_port.to_string())),
            ("TLS SUBJECT:", first("tls.cert_subject")),
            ("TLS ISSUERDN:", first("tls.cert_issuer")),
            ("TLS FINGERPRINT:", first("tls.cert_fingerprint")),
        ];
        let mut meta = String::new();
        for (label, value) in facts {
            value.into_iter().for_each(|value| _ = writeln!(meta, "{label:19}{value}"));
        }
        let stem = format!("{}.{}-{}", time.seconds(), time.microseconds(), self.next_number.fetch_add(1, Relaxed));
        self.folder.append_soon(format!("{stem}.pem"), chain.into());
        self.folder.append_soon(format!("{stem}.meta"), meta.into());
    }
}
