//! What a flood is, and the capture that carries it together with one innocent connection.

use std::io::{self, Write};

use testkit::{Capture, Side};

/// The client of every script. Each copy of a script gets another address in this network.
pub const CLIENT: [u8; 4] = [10, 0, 0, 0];

/// How many requests the innocent connection makes while the flood lasts.
pub const PROBES: usize = 20;

pub struct Flood {
    pub name: &'static str,
    /// The caps that it fills.
    pub caps: &'static [&'static str],
    /// One of these must have counted.
    pub counters: &'static [&'static str],
    /// How many new flows take about as long as one of its steps.
    pub cost: f64,
    pub script: Script,
}

pub enum Script {
    /// One step. A larger flood has more copies.
    Fixed(fn(&mut Capture)),
    /// So many steps. A larger flood has more copies and longer ones, so that quadratic work within a flow shows too.
    Growing(fn(&mut Capture, u32)),
    /// All the steps, for a flood whose copies would be taken for repeats.
    Single(fn(&mut Capture, u32)),
}

/// Writes frames a microsecond apart, which gives nothing the time to expire.
struct Wire<W> {
    out: W,
    now: u64,
}

impl<W: Write> Wire<W> {
    fn send(&mut self, frame: &[u8]) -> io::Result<()> {
        self.now += 1;
        let header = [self.now / 1_000_000, self.now % 1_000_000, frame.len() as u64, frame.len() as u64];
        self.out.write_all(header.map(|word| (word as u32).to_le_bytes()).as_flattened())?;
        self.out.write_all(frame)
    }
}

/// The innocent connection: its opening, and then each probe. Only reassembly and parsing can find what they hold.
fn innocent() -> Vec<Vec<Vec<u8>>> {
    let mut capture = Capture::new();
    let mut connection = capture.tcp("192.168.0.1:40000", "192.0.2.80:80");
    connection.handshake();
    for _ in 0..=PROBES {
        connection.send(Side::Client, "GET /pro").client("be HTTP/1.1\r\nHost: a\r\n\r\n");
        connection.server("HTTP/1.1 204 No Content\r\n\r\n");
    }
    let frames: Vec<_> = capture.records().iter().map(|record| record.data.clone()).collect();
    let (opening, probes) = frames.split_at(3 + 5);
    [opening].into_iter().chain(probes.chunks(5)).map(<[_]>::to_vec).collect()
}

impl Flood {
    /// Writes a capture that costs about as much as `size` new flows. Checksums are not kept right. Gives its size.
    pub fn write(&self, size: u64, out: impl Write) -> io::Result<u64> {
        let (steps, mut script) = (size as f64 / self.cost, Capture::new());
        let copies = match self.script {
            Script::Fixed(write) => {
                write(&mut script);
                steps as usize
            }
            Script::Growing(write) => {
                write(&mut script, steps.sqrt() as u32);
                steps.sqrt() as usize
            }
            Script::Single(write) => {
                write(&mut script, steps as u32);
                1
            }
        };
        let mut frames: Vec<_> = script.records().iter().map(|record| record.data.clone()).collect();
        let clients: Vec<_> = frames.iter().map(|frame| if frame[26..30] == CLIENT { 26 } else { 30 }).collect();

        let mut wire = Wire { out: io::BufWriter::with_capacity(1 << 16, out), now: Capture::START };
        wire.out.write_all(&Capture::new().pcap())?;
        for (part, innocent) in innocent().iter().enumerate() {
            for copy in copies * part.saturating_sub(1) / PROBES..copies * part / PROBES {
                let address = (u32::from_be_bytes(CLIENT) + copy as u32).to_be_bytes();
                for (frame, &at) in frames.iter_mut().zip(&clients) {
                    frame[at..at + 4].copy_from_slice(&address);
                    wire.send(frame)?;
                }
            }
            innocent.iter().try_for_each(|frame| wire.send(frame))?;
        }
        wire.out.flush()?;
        Ok(wire.now - Capture::START)
    }
}
