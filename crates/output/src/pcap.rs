//! `pcap-log`: captures of all traffic, of flows with alerts, or of tagged packets.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;
use protocols::{BadOption, Options};
use wire::{Frame, LinkType, Origin, Timestamp};

use crate::setup::Setup;
use crate::sink::{Buffer, Framing, Health};
use crate::writer::{MakeWriter, Writer};
use crate::{FlowEnd, FlowView, FrameFilter, Inspected, OutputError, PacketView};

const FILE_HEADER: usize = 24;
const SNAP_LENGTH: u32 = 262_144;
/// The most bytes of earlier segments held in case of an alert: for a flow, and for a worker.
const MAX_FLOW_HISTORY: usize = 64 << 10;
const MAX_HISTORY: usize = 64 << 20;

const FRAMING: Framing = Framing::Counted {
    start: FILE_HEADER as u64,
    head: 16,
    length: |head| Some(u32::from_le_bytes(*head.get(8..)?.first_chunk()?)),
};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Condition {
    All,
    Alerts,
    Tag,
}

struct Shared {
    condition: Condition,
    use_stream_depth: bool,
    honor_pass_rules: bool,
    written: Arc<AtomicU64>,
    filtered: Arc<AtomicU64>,
    forgotten: Arc<AtomicU64>,
    filter_health: Arc<Health>,
}

/// The name of each worker's files, or one name for all.
fn names(options: &dyn Options, setup: &Setup<'_>) -> Result<Vec<String>, BadOption> {
    let time = options.choice("ts-format", &[("sec", "%s"), ("usec", "%s.%6f")], "%s")?;
    let name = options.text("filename").unwrap_or("log.pcap");
    let ending = if is_compressed(options)? { ".lz4" } else { "" };
    if !options.choice("mode", &[("normal", false), ("multi", true)], false)? {
        return Ok(vec![format!("{name}.{time}{ending}")]);
    }
    let number = if name.contains("%n") || name.contains("%i") { "" } else { ".%n" };
    let name = format!("{name}{number}{}{ending}", if name.contains("%t") { "" } else { ".%t" }).replace("%t", time);
    Ok(setup.per_worker(|number| name.replace("%i", "%n").replace("%n", &number.to_string())))
}

fn is_compressed(options: &dyn Options) -> Result<bool, BadOption> {
    options.choice("compression", &[("none", false), ("lz4", true)], false)
}

pub fn open(options: &dyn Options, setup: &mut Setup<'_>) -> Result<MakeWriter, OutputError> {
    let (compile, expression) = (setup.environment.compile_filter, options.text("bpf-filter").map(str::to_owned));
    if let Some(Err(reason)) = expression.as_deref().map(compile) {
        return Err(options.bad("bpf-filter", &format!("a filter that can be used ({reason})")).into());
    }
    let conditions = [("all", Condition::All), ("alerts", Condition::Alerts), ("tag", Condition::Tag)];
    let shared = Arc::new(Shared {
        condition: options.choice("conditional", &conditions, Condition::All)?,
        use_stream_depth: options.flag("use-stream-depth", false)?,
        honor_pass_rules: options.flag("honor-pass-rules", false)?,
        written: setup.counter("pcap_log.written"),
        filtered: setup.counter("pcap_log.filtered_bpf"),
        forgotten: setup.counter("pcap_log.history_memcap"),
        filter_health: setup.health(options.locate("bpf-filter")),
    });
    let (limit, files) = (options.size("limit", 100 << 20)?, options.size("max-files", 0)?);
    let lz4 = is_compressed(options)?.then_some(options.flag("lz4-checksum", false)?);
    let folder = setup.environment.log_dir.join(options.text("dir").unwrap_or_default());
    let sinks = setup.files(options, &folder, &names(options, setup)?, |plan| {
        (plan.series, plan.header_length, plan.lz4) = (true, FILE_HEADER, lz4);
        plan.framing = if lz4.is_some() { Framing::Unknown } else { FRAMING };
        plan.rotation.size.get_or_insert(limit);
        plan.rotation.files = (files > 0).then_some(files);
    })?;
    setup.needs.every_packet = true;
    Ok(Box::new(move |worker| {
        let filter = expression.as_deref().and_then(|expression| compile(expression).ok());
        let file =
            CaptureFile { shared: shared.clone(), buffer: sinks.buffer(worker), filter, latest: None, start: None };
        Box::new(PcapLog { file, histories: HashMap::default(), held: 0 })
    }))
}

struct CaptureFile {
    shared: Arc<Shared>,
    buffer: Buffer,
    filter: Option<FrameFilter>,
    /// The last frame written, which the packets inside it must not repeat.
    latest: Option<(u64, Timestamp)>,
    /// The time of the first frame offered, which names the first file even if the filter rejects it.
    start: Option<Timestamp>,
}

impl CaptureFile {
    fn write(&mut self, frame: &Frame<'_>) {
        let previous = self.latest.replace((frame.number, frame.time));
        if previous == self.latest {
            return;
        }
        if previous.is_none() {
            self.start = Some(frame.time);
        }
        let is_accepted = match self.filter.as_mut().map_or(Ok(true), |accepts| accepts(frame)) {
            Ok(is_accepted) => is_accepted,
            Err(reason) => return self.shared.filter_health.lose(1, reason),
        };
        let counter = if is_accepted { &self.shared.written } else { &self.shared.filtered };
        counter.fetch_add(1, Relaxed);
        if !is_accepted {
            return;
        }
        let link = if frame.link == LinkType::RAW { LinkType::RAW_FILE } else { frame.link };
        let data = &frame.data[..frame.data.len().min(SNAP_LENGTH as usize)];
        let file = [0xa1b2_c3d4, 0x0004_0002, 0, 0, SNAP_LENGTH, link.0.into()];
        let record = [frame.time.seconds() as u32, frame.time.microseconds(), data.len() as u32, frame.wire_length];
        self.buffer.record(self.start.take().unwrap_or(frame.time), |out| {
            out.extend(file.into_iter().chain(record).flat_map(u32::to_le_bytes));
            out.extend_from_slice(data);
        });
    }
}

/// A flow's latest segments. An alert on a stream comes after the packets that caused it.
#[derive(Default)]
struct History {
    /// Each frame, apart from its bytes.
    frames: VecDeque<(Frame<'static>, Box<[u8]>)>,
    size: usize,
}

struct PcapLog {
    file: CaptureFile,
    histories: HashMap<u64, History>,
    held: usize,
}

impl PcapLog {
    fn remember(&mut self, flow: u64, frame: &Frame<'_>) {
        if self.held + frame.data.len() > MAX_HISTORY {
            self.file.shared.forgotten.fetch_add(1, Relaxed);
            return;
        }
        let Frame { wire_length, time, link, number, .. } = *frame;
        let history = self.histories.entry(flow).or_default();
        self.held -= history.size;
        history.frames.push_back((Frame { data: &[], wire_length, time, link, number }, frame.data.into()));
        history.size += frame.data.len();
        while history.size > MAX_FLOW_HISTORY && history.frames.len() > 1 {
            history.size -= history.frames.pop_front().map_or(0, |(_, data)| data.len());
        }
        self.held += history.size;
    }

    fn forget(&mut self, flow: u64) -> History {
        let history = self.histories.remove(&flow).unwrap_or_default();
        self.held -= history.size;
        history
    }
}

impl Writer for PcapLog {
    fn packet(&mut self, view: &PacketView<'_>, inspected: &Inspected<'_>) {
        let (shared, findings) = (&self.file.shared, inspected.findings);
        let is_past_depth = view.stream().is_some_and(|stream| stream.depth_reached())
            || view.flow.is_some_and(|flow| !flow.inspect_payload);
        let is_passed = findings.verdict.pass || view.flow.is_some_and(|flow| flow.rules.verdict.pass);
        if (shared.use_stream_depth && is_past_depth) || (shared.honor_pass_rules && is_passed) {
            return;
        }
        let is_wanted = match shared.condition {
            Condition::All => true,
            Condition::Alerts => !findings.alerts.is_empty() || view.flow.is_some_and(|flow| flow.rules.alerted),
            Condition::Tag => findings.tagged || findings.starts_tag,
        };
        let frame =
            view.real().map(|packet| view.outer.unwrap_or(packet)).filter(|packet| packet.origin == Origin::Wire);
        let frame = frame.map(|packet| packet.frame());
        if is_wanted {
            let history = view.flow.filter(|_| self.held > 0).map(|flow| self.forget(flow.id)).unwrap_or_default();
            history.frames.iter().for_each(|(frame, data)| self.file.write(&Frame { data, ..*frame }));
            frame.iter().for_each(|frame| self.file.write(frame));
        } else if let Some((flow, frame)) = view.flow.zip(frame)
            && flow.tcp.is_some()
            && !view.packet.payload.is_empty()
        {
            self.remember(flow.id, &frame);
        }
    }

    fn flow(&mut self, flow: &FlowView<'_>, _: &FlowEnd<'_>) {
        self.forget(flow.id);
    }

    fn flush(&mut self) {
        self.file.buffer.flush();
    }
}
