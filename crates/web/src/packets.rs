//! Cuts one flow's packets out of the captures that were kept.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use capture::{Batch, Input, ReadError, Reader};
use wire::{Address, DecodeSettings, Frame, LinkType, Packet, Timestamp};

use crate::record::Record;

/// The largest download. It holds the start of a longer flow.
const MAX_SIZE: usize = 256 << 20;
/// How far around an event to look, in seconds, when no record says when its flow started or ended.
const UNKNOWN_MARGIN: u64 = 3600;
/// How far out of order the packets of a capture may be, in seconds.
const DISORDER: u64 = 60;
const SNAP_LENGTH: u32 = 262_144;

/// Where to look for packets. It is listed afresh each time, as a sensor adds and deletes files.
#[derive(Clone, Debug)]
pub enum PacketSource {
    /// A capture, or a folder of them.
    Captures(PathBuf),
    /// A log folder, in which only what `pcap-log` writes by default is a capture.
    LogFolder(PathBuf),
}

impl PacketSource {
    pub(crate) fn files(&self) -> Vec<PathBuf> {
        let (Self::Captures(path) | Self::LogFolder(path)) = self;
        let inputs =
            Input::expand(path, false).inspect_err(|error| log::warn!("cannot read {}: {error}", path.display()));
        let files = inputs.unwrap_or_default().into_iter().filter(|input| input.size().is_some());
        let files = files.filter_map(|input| if let Input::File(path) = input { Some(path) } else { None });
        let is_logged =
            |path: &PathBuf| path.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"log.pcap"));
        files.filter(|path| matches!(self, Self::Captures(_)) || is_logged(path)).collect()
    }
}

struct Flow {
    ends: [(Address, u16); 2],
    protocol: Option<u8>,
    time: RangeInclusive<Timestamp>,
}

impl Flow {
    /// `ending` is the flow's own record, if that has been written.
    fn of(event: &Record, ending: Option<&Record>) -> Option<Self> {
        let end =
            |address, port| Some((event.address(address)?.into(), event.number(port).unwrap_or(0).try_into().ok()?));
        let micros = |time: jiff::Timestamp| time.as_microsecond().max(0).unsigned_abs();
        let known = |pointer| ending.unwrap_or(event).time(pointer).map(micros);
        let (now, margin) = (micros(event.time("/timestamp")?), UNKNOWN_MARGIN * 1_000_000);
        let protocols = [("TCP", wire::protocol::TCP), ("UDP", wire::protocol::UDP), ("SCTP", wire::protocol::SCTP)];
        Some(Self {
            ends: [end("/src_ip", "/src_port")?, end("/dest_ip", "/dest_port")?],
            protocol: protocols.into_iter().find(|(name, _)| event.at("/proto") == name).map(|(_, number)| number),
            time: Timestamp(known("/flow/start").unwrap_or(now.saturating_sub(margin)))
                ..=Timestamp(known("/flow/end").unwrap_or(now + margin)),
        })
    }

    /// Fragments have no ports, so all those between the two hosts are taken.
    fn has(&self, packet: &Packet<'_>) -> bool {
        let [one, other] = self.ends;
        let is_between = |[src, dst]: [(Address, u16); 2]| match packet.fragment {
            Some(fragment) => {
                (packet.src, packet.dst) == (src.0, dst.0) && self.protocol.is_none_or(|it| it == fragment.protocol)
            }
            None if self.protocol.is_none() => (packet.src, packet.src_port, packet.dst) == (src.0, 0, dst.0),
            None => {
                [(packet.src, packet.src_port), (packet.dst, packet.dst_port)] == [src, dst]
                    && self.protocol == Some(packet.protocol)
            }
        };
        packet.is_ip() && (is_between([one, other]) || is_between([other, one]))
    }
}

/// A pcap file in the making.
#[derive(Default)]
pub struct Extract {
    pub file: Vec<u8>,
    /// Some of the flow's packets were left out.
    pub is_partial: bool,
    link: Option<LinkType>,
}

impl Extract {
    /// The flow's packets, or failing those the one that the event quotes.
    pub fn of(event: &Record, ending: Option<&Record>, sources: &[PacketSource]) -> Option<Self> {
        let mut extract = Self::default();
        if let Some(flow) = Flow::of(event, ending) {
            let mut files: Vec<PathBuf> = Vec::new();
            for file in sources.iter().flat_map(PacketSource::files).filter_map(|file| file.canonicalize().ok()) {
                if !files.contains(&file) {
                    files.push(file);
                }
            }
            for file in files {
                match extract.search(&file, &flow) {
                    // The file that a sensor is writing usually ends in the middle of a packet.
                    Ok(()) | Err(ReadError::CutShort { .. }) => {}
                    Err(error) => log::warn!("{}: {error}", file.display()),
                }
            }
        }
        if extract.file.is_empty() {
            let data = BASE64_STANDARD.decode(event.at("/packet").as_str()?).ok()?;
            let link = LinkType(event.number("/packet_info/linktype")?.try_into().ok()?);
            let time = Timestamp(event.time("/timestamp")?.as_microsecond().try_into().ok()?);
            extract.add(&Frame::new(&data, link, time, 1));
            extract.is_partial = true;
        }
        Some(extract)
    }

    fn search(&mut self, file: &Path, flow: &Flow) -> Result<(), ReadError> {
        let written = file.metadata()?.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default();
        let written = Timestamp::new(written.as_secs(), 0).plus_seconds(DISORDER);
        let (mut reader, mut batch) = (Reader::open(&Input::File(file.into()))?, Batch::new());
        let settings = DecodeSettings::default();
        while !(self.is_partial && self.file.len() >= MAX_SIZE) && reader.fill(&mut batch)? {
            for frame in batch.frames() {
                // A file's date is trusted as its end only if that is after its first packet.
                let is_too_old = frame.number == 1 && (frame.time..*flow.time.start()).contains(&written);
                if is_too_old || frame.time > flow.time.end().plus_seconds(DISORDER) {
                    return Ok(());
                }
                let layers =
                    || std::iter::successors(Some(Packet::decode(&frame, &settings)), |it| it.inner(&settings));
                if flow.time.contains(&frame.time) && layers().any(|packet| flow.has(&packet)) {
                    self.add(&frame);
                }
            }
        }
        Ok(())
    }

    fn add(&mut self, frame: &Frame<'_>) {
        let link = if frame.link == LinkType::RAW { LinkType::RAW_FILE } else { frame.link };
        if self.file.is_empty() {
            self.file.extend(
                [0xa1b2_c3d4, 0x0004_0002, 0, 0, SNAP_LENGTH, link.0.into()].into_iter().flat_map(u32::to_le_bytes),
            );
        }
        if *self.link.get_or_insert(link) != link || self.file.len() >= MAX_SIZE {
            self.is_partial = true;
            return;
        }
        let data = &frame.data[..frame.data.len().min(SNAP_LENGTH as usize)];
        let header = [frame.time.seconds() as u32, frame.time.microseconds(), data.len() as u32, frame.wire_length];
        self.file.extend(header.into_iter().flat_map(u32::to_le_bytes));
        self.file.extend_from_slice(data);
    }
}
