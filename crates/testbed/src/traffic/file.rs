//! Traffic as a capture file.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::attacks::Attacks;
use super::schedule::{Kind, Stream, evenly, merge};
use super::template::Template;
use super::{Background, Block, Traffic};
use crate::Result;
use crate::error::Context;
use crate::rule_file::read_text;

/// What a capture holds.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Size {
    pub frames: u64,
    pub bytes: u64,
}

/// The time of a capture's first frame.
const START: Duration = Duration::from_micros(testkit::Capture::START);

pub fn write_capture(path: &Path, frames: Stream) -> Result<Size> {
    let write = || -> std::io::Result<Size> {
        let (mut file, mut size) = (BufWriter::new(File::create(path)?), Size::default());
        file.write_all(&testkit::Capture::new().pcap())?;
        for timed in frames {
            let (time, length) = (START + timed.due, timed.frame.len() as u32);
            let header = [time.as_secs() as u32, time.subsec_micros(), length, length];
            file.write_all(header.map(u32::to_le_bytes).as_flattened())?;
            file.write_all(&timed.frame)?;
            size = Size { frames: size.frames + 1, bytes: size.bytes + u64::from(length) };
        }
        file.flush().map(|()| size)
    };
    write().context(format_args!("cannot write {}", path.display()))
}

impl Traffic {
    /// This traffic's attacks, numbered from `first`.
    pub(crate) fn attacks<'a>(&self, flows: &'a [Template], first: u16) -> Stream<'a> {
        evenly(flows, Kind::Attack, first, self.attack_count(), self.seconds)
    }

    pub(crate) fn attack_count(&self) -> u16 {
        (self.attacks_per_second * self.seconds).ceil() as u16
    }
}

/// Writes traffic to a capture, and the ground truth of any attacks in it to a file beside that.
pub fn export(traffic: &Traffic, rules: Option<&Path>, out: &Path) -> Result {
    traffic.check()?;
    let attacks = match (rules, traffic.attack_count()) {
        (None, 0) => Attacks::default(),
        (Some(rules), 1..) => Attacks::from_rules(&read_text(rules)?).context(rules.display())?,
        _ => return Err("attacks need both --rules and --attacks-per-second".into()),
    };
    let background = Background::load(traffic)?;
    let size = write_capture(out, merge(background.stream(0), traffic.attacks(&attacks.flows, 0)))?;
    log::info!("wrote {} frames of {} bytes in all to {}", size.frames, size.bytes, out.display());
    if rules.is_some() {
        let path = out.with_extension("truth.csv");
        let mut truth = csv::Writer::from_path(&path).context(path.display())?;
        truth.write_record(["time", "sid", "address"])?;
        let mut last = None;
        for start in traffic.attacks(&attacks.flows, 0).filter(|timed| last.replace(timed.copy) != Some(timed.copy)) {
            let (time, serial) = (START + start.due, start.copy as u16);
            let time = format!("{}.{:06}", time.as_secs(), time.subsec_micros());
            truth.serialize((time, attacks.sid(serial), Block::ATTACKS.address(serial)))?;
        }
        truth.flush().context(path.display())?;
        log::info!("wrote the ground truth of {} attacks to {}", traffic.attack_count(), path.display());
    }
    Ok(())
}
