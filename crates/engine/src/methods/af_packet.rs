//! The `af-packet` settings.

use std::time::Duration;

use capture::live::CopyMode;
use capture::live::af_packet::{self, AfPacket, Fanout, RingSettings};
use capture::live::xdp::AttachMode;
use protocols::{BadOption, Options};

use super::interface::bypassed_flows;
use super::{Interface, InterfaceOptions, Plan, Wish};
use crate::Error;

/// Without `ring-size`, an interface's queues share this many frames, but none has fewer than the second figure.
const USUAL_FRAMES: (usize, usize) = (32_768, 4096);
const USUAL_BLOCK_SIZE: u32 = 128 << 10;
const USUAL_BLOCK_TIMEOUT: u64 = 10;
const LONGEST_BLOCK_TIMEOUT: u64 = 1000;
const USUAL_BUFFER_SIZE: u32 = 8 << 20;

/// The last three would scatter a flow over the workers, so they are taken as the first.
const CLUSTER_TYPES: [(&str, Fanout); 6] = [
    ("cluster_flow", Fanout::Flow),
    ("cluster_cpu", Fanout::Cpu),
    ("cluster_qm", Fanout::Queue),
    ("cluster_rollover", Fanout::Flow),
    ("cluster_round_robin", Fanout::Flow),
    ("cluster_random", Fanout::Flow),
];

/// No card runs our program itself, so `hw` is taken as `driver`.
const XDP_MODES: [(&str, Option<AttachMode>); 3] =
    [("soft", Some(AttachMode::Generic)), ("driver", Some(AttachMode::Native)), ("hw", Some(AttachMode::Native))];

pub(super) fn plan(wish: &Wish<'_>) -> Result<Plan, Error> {
    let interfaces = Interface::read_all(wish, "")?;
    let read = |interface: &Interface| read(interface, &InterfaceOptions::new(wish.options, "", &interface.name));
    let all = interfaces.iter().map(read).collect::<Result<Vec<_>, _>>()?;
    let open = move |wanted: &[&Interface]| {
        let settings = wanted.iter().filter_map(|wanted| all.iter().find(|one| one.interface == wanted.name));
        af_packet::open(&settings.cloned().collect::<Vec<_>>())
    };
    Ok(Plan { interfaces, open: Box::new(open) })
}

fn read(interface: &Interface, options: &dyn Options) -> Result<AfPacket, BadOption> {
    let milliseconds = |text: &str| text.parse().ok().filter(|time| (1..=LONGEST_BLOCK_TIMEOUT).contains(time));
    let timeout =
        options.parsed("block-timeout", &format!("1 to {LONGEST_BLOCK_TIMEOUT} milliseconds"), milliseconds)?;
    // A block holds frames back until its time is up, which suits only copies.
    let has_blocks = options.flag("tpacket-v3", interface.copy_mode == CopyMode::None)?;
    let ring = RingSettings {
        frames: options.size("ring-size", (USUAL_FRAMES.0 / interface.queues).max(USUAL_FRAMES.1) as u32)?,
        block_size: options.size(if has_blocks { "block-size" } else { "v2-block-size" }, USUAL_BLOCK_SIZE)?,
        block_timeout: has_blocks.then(|| Duration::from_millis(timeout.unwrap_or(USUAL_BLOCK_TIMEOUT))),
        locked: options.flag("mmap-locked", false)?,
    };
    Ok(AfPacket {
        interface: interface.name.clone(),
        queues: interface.queues,
        fanout: options.choice("cluster-type", &CLUSTER_TYPES, Fanout::Flow)?,
        ring,
        buffer_size: options.size("buffer-size", USUAL_BUFFER_SIZE)?,
        promiscuous: !options.flag("disable-promisc", false)?,
        filter: interface.filter.clone(),
        bypass: bypassed_flows(options)?,
        xdp_mode: options.choice("xdp-mode", &XDP_MODES, None)?,
    })
}
