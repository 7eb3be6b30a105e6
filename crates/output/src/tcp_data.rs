//! `tcp-data`: reassembled streams, as a hex dump in one log or as a file for each direction.

use std::io::{self, Write};
use std::sync::Arc;

use flow::Direction;
use protocols::Options;

use crate::setup::Setup;
use crate::sink::{Buffer, Folder};
use crate::tuple::{Tuple, address_text};
use crate::writer::{MakeWriter, Writer};
use crate::{OutputError, PacketView};

pub fn open(options: &dyn Options, setup: &mut Setup<'_>) -> Result<MakeWriter, OutputError> {
    let kinds = [("file", (true, false)), ("dir", (false, true)), ("both", (true, true))];
    let (to_log, to_folder) = options.choice("type", &kinds, (true, false))?;
    let sinks = to_log.then(|| setup.log(options, "tcp-data.log")).transpose()?;
    let is_own = |name: &str| name.ends_with("-ts.data") || name.ends_with("-tc.data");
    let folder = to_folder.then(|| setup.folder(options, "tcp", is_own)).transpose()?;
    setup.needs.stream_data = true;
    Ok(Box::new(move |worker| {
        Box::new(TcpData { log: sinks.as_ref().map(|sinks| sinks.buffer(worker)), folder: folder.clone() })
    }))
}

struct TcpData {
    log: Option<Buffer>,
    folder: Option<Arc<Folder>>,
}

/// Such as `10.0.0.1_40000-10.0.0.2_80-ts`.
fn stream_name(tuple: Tuple, direction: Direction) -> String {
    let [client, server] = [tuple.src, tuple.dst].map(address_text);
    let way = if direction == Direction::ToServer { "ts" } else { "tc" };
    format!("{client}_{}-{server}_{}-{way}", tuple.src_port, tuple.dst_port)
}

fn write_dump(name: &str, data: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
    writeln!(out, "{name}:")?;
    for (row, bytes) in data.chunks(16).enumerate() {
        let (mut digits, mut letters) = (Vec::new(), String::new());
        for half in bytes.chunks(8) {
            half.iter().try_for_each(|byte| write!(digits, "{byte:02X} "))?;
            letters.extend(half.iter().map(|&byte| if matches!(byte, b' '..=b'~') { char::from(byte) } else { '.' }));
            digits.push(b' ');
            if half.len() == 8 && letters.len() == 8 {
                letters.push(' ');
            }
        }
        writeln!(out, " {:04X}  {:51}{letters}", row * 16, String::from_utf8_lossy(&digits))?;
    }
    Ok(())
}

impl Writer for TcpData {
    fn stream_data(&mut self, packet: &PacketView<'_>, direction: Direction, data: &[u8]) {
        let Some(tuple) = packet.tuple_towards(Direction::ToServer) else { return };
        let name = stream_name(tuple, direction);
        if let Some(log) = &mut self.log {
            log.record(packet.packet.time, |out| drop(write_dump(&name, data, out)));
        }
        if let Some(folder) = &self.folder {
            folder.append_soon(format!("{name}.data"), data.to_vec());
        }
    }

    fn flush(&mut self) {
        self.log.iter_mut().for_each(Buffer::flush);
    }
}
