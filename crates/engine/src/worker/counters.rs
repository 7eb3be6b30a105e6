//! The counters of the pipeline itself, and the totals of all workers.

use detect::Verdict;
use flow::{Exception, ExceptionPolicy, counters};
use output::Counter;
use wire::tcp_flags::{ACK, RST, SYN, URG};
use wire::{Event, Layer, Layers, Packet};

use super::WorkerSettings;
use super::ledger::{Ledger, Omission};
use super::verdict::DropReason;

const PACKETS: &str = "decoder.pkts";
const BYTES: &str = "decoder.bytes";
const AVERAGE_SIZE: &str = "decoder.avg_pkt_size";
const LARGEST_SIZE: &str = "decoder.max_pkt_size";

counters! {
    Plain {
        invalid = "decoder.invalid",
        /// Frames that the capture cut short.
        truncated = "decoder.truncated",
        /// Segments left out of any stream because their connection began before the capture.
        without_session = "tcp.no_session",
        /// Flows with an address inside `HOME_NET`.
        home_flows = "flow.home_net",
        /// Flows inside tunnels that another worker has had too.
        split_flows = "flow.tunnel_split",
        bypassed_packets = "flow_bypassed.local_pkts",
        bypassed_bytes = "flow_bypassed.local_bytes",
        offloaded_flows = "flow_bypassed.kernel_flows",
        /// Flows that a kernel's map had no room for, or could not describe.
        flows_not_offloaded = "flow_bypassed.kernel_refused",
        panics = "engine.panics",
    }
}

counters! {
    Verdicts {
        accepted = "ips.accepted",
        blocked = "ips.blocked",
        rejected = "ips.rejected",
        replaced = "ips.replaced",
        /// Segments rewritten to the bytes that had been inspected in their place.
        mended = "ips.mended",
    }
}

pub(super) struct Counters {
    pub plain: Plain,
    pub frames: u64,
    pub ledger: Ledger,
    bytes: u64,
    largest: usize,
    layers: [u64; Layer::ALL.len()],
    /// The latest packets had these layers, and are not in `layers` yet.
    run: (Layers, u64),
    events: [u64; Event::ALL.len()],
    /// Segments by their six classic flags.
    tcp_flags: [u64; 64],
    pub verdicts: Verdicts,
    drops: [u64; DropReason::COUNT],
    pub exceptions: [u64; Exception::ALL.len()],
}

impl Counters {
    pub fn new() -> Self {
        Self {
            plain: Plain::default(),
            frames: 0,
            ledger: Ledger::default(),
            bytes: 0,
            largest: 0,
            layers: [0; _],
            run: Default::default(),
            events: [0; _],
            tcp_flags: [0; _],
            verdicts: Verdicts::default(),
            drops: [0; _],
            exceptions: [0; _],
        }
    }

    #[inline]
    pub fn frame(&mut self, packet: &Packet<'_>) {
        self.frames += 1;
        self.bytes += packet.data.len() as u64;
        self.largest = self.largest.max(packet.data.len());
        self.plain.truncated += u64::from(packet.data.len() < packet.wire_length as usize);
    }

    /// Counts the headers of a frame, or of a packet inside one.
    #[inline]
    pub fn packet(&mut self, packet: &Packet<'_>) {
        if packet.layers != self.run.0 {
            let (layers, count) = std::mem::replace(&mut self.run, (packet.layers, 0));
            layers.iter().for_each(|layer| self.layers[layer as usize] += count);
        }
        self.run.1 += 1;
        if let Some(tcp) = packet.tcp() {
            self.tcp_flags[usize::from(tcp.flags() % 64)] += 1;
        }
        if !packet.events.is_empty() {
            self.plain.invalid += u64::from(packet.invalid);
            packet.events.iter().for_each(|event| self.events[event as usize] += 1);
        }
    }

    #[inline]
    pub fn verdict(&mut self, verdict: Verdict, reason: Option<DropReason>) {
        if verdict.reject_source || verdict.reject_destination {
            self.verdicts.rejected += 1;
        } else if verdict.drop {
            self.verdicts.blocked += 1;
        } else {
            self.verdicts.accepted += 1;
        }
        if let Some(reason) = reason {
            self.drops[reason as usize] += 1;
        }
    }

    pub fn exception(&mut self, exception: Exception) {
        self.exceptions[exception as usize] += 1;
        Omission::of(exception).into_iter().for_each(|omission| self.omit(omission));
    }

    /// Notes that the latest frame is not fully inspected.
    #[inline]
    pub fn omit(&mut self, omission: Omission) {
        self.ledger.enter(self.frames, omission);
    }

    pub fn each(&self, settings: &WorkerSettings, visit: &mut dyn FnMut(&str, u64)) {
        visit(PACKETS, self.frames);
        visit(BYTES, self.bytes);
        for (&layer, count) in Layer::ALL.iter().zip(self.layers) {
            let pending = if self.run.0.contains(layer) { self.run.1 } else { 0 };
            visit(&format!("decoder.{}", layer.name()), count + pending);
        }
        visit(AVERAGE_SIZE, self.bytes / self.frames.max(1));
        visit(LARGEST_SIZE, self.largest as u64);
        if let Some(prefix) = &settings.decoder_events_prefix {
            for (event, count) in Event::ALL.iter().zip(self.events) {
                visit(&format!("{prefix}.{}", event.short_name()), count);
            }
        }
        let kinds = [("syn", SYN | ACK, SYN), ("synack", SYN | ACK, SYN | ACK), ("rst", RST, RST), ("urg", URG, URG)];
        for (name, mask, wanted) in kinds {
            let matching = (0..).zip(self.tcp_flags).filter(|(flags, _)| flags & mask == wanted);
            visit(&format!("tcp.{name}"), matching.map(|(_, count)| count).sum());
        }
        self.plain.each(visit);
        if settings.prevention {
            self.verdicts.each(visit);
            for (reason, count) in DropReason::counters().zip(self.drops) {
                visit(&format!("ips.drop_reason.{reason}"), count);
            }
        }
        for (exception, count) in Exception::ALL.into_iter().zip(self.exceptions) {
            let in_force = settings.exceptions.get(exception);
            let policies = ExceptionPolicy::NAMES.into_iter().skip(1).map(|(_, policy)| policy);
            for policy in policies.filter(|&policy| in_force != ExceptionPolicy::Ignore && exception.allows(policy)) {
                let name = format!("exception_policy.{}.{}", exception.counter(), policy.name());
                visit(&name, if policy == in_force { count } else { 0 });
            }
        }
    }
}

/// The totals of several workers' counters.
pub fn add_up<'a>(workers: impl IntoIterator<Item = &'a [Counter]>) -> Vec<Counter> {
    let mut workers = workers.into_iter();
    let mut totals = workers.next().unwrap_or_default().to_vec();
    for counters in workers {
        for ((name, total), &(_, value)) in totals.iter_mut().zip(counters) {
            *total = if name == LARGEST_SIZE { value.max(*total) } else { value + *total };
        }
    }
    let total = |wanted| totals.iter().find(|(name, _)| name == wanted).map_or(0, |&(_, value)| value);
    let average = total(BYTES) / total(PACKETS).max(1);
    totals.iter_mut().filter(|(name, _)| name == AVERAGE_SIZE).for_each(|(_, value)| *value = average);
    totals
}
