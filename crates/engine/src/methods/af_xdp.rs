//! The `af-xdp` settings.

use std::collections::HashMap;

use capture::bpf::{BpfError, Object};
use capture::live::xdp::{self, AfXdp, AttachMode, BindMode, BusyPoll};
use protocols::{BadOption, Options};

use super::interface::bypassed_flows;
use super::{Interface, InterfaceOptions, LiveChecksums, Plan, Wish};
use crate::Error;

const DEFAULT_RING_SIZE: u32 = 4096;
/// From one batch up to 4 GiB of buffers for a pair's queue.
const RING_SIZES: std::ops::RangeInclusive<u32> = 64..=262_144;

pub(super) fn plan(wish: &Wish<'_>) -> Result<Plan, Error> {
    if !Object::XDP.is_built() {
        return Err(Error::Capture(format!("AF_XDP cannot be used: {}", BpfError::NotBuilt)));
    }
    let mut interfaces = Interface::read_all(wish, "")?;
    let mut settings = HashMap::new();
    let queues_of = |name: &str| xdp::receive_queues(name).unwrap_or(usize::MAX).max(1);
    for interface in &mut interfaces {
        // A thread without a queue would have nothing to do.
        let most = queues_of(&interface.name).min(interface.peer.as_deref().map_or(usize::MAX, queues_of));
        interface.queues = interface.queues.min(most);
        // XDP is told nothing of checksums.
        if interface.checksums == LiveChecksums::Kernel {
            interface.checksums = LiveChecksums::Guess;
        }
        settings.insert(
            interface.name.clone(),
            read(&InterfaceOptions::new(wish.options, "", &interface.name), interface)?,
        );
    }
    let open = move |group: &[&Interface]| {
        let ports = xdp::open(&group.iter().map(|interface| settings[&interface.name].clone()).collect::<Vec<_>>())?;
        ports.into_iter().zip(group).map(|(port, one)| port.filtered(one.filter.as_deref(), group.len() > 1)).collect()
    };
    Ok(Plan { interfaces, open: Box::new(open) })
}

fn read(options: &dyn Options, interface: &Interface) -> Result<AfXdp, BadOption> {
    let attach_modes = [("none", None), ("drv", Some(AttachMode::Native)), ("skb", Some(AttachMode::Generic))];
    let bind_modes = [("none", None), ("zero", Some(BindMode::ZeroCopy)), ("copy", Some(BindMode::Copy))];
    let busy_poll = BusyPoll {
        microseconds: options.size("busy-poll-time", 20)?,
        budget: options.size("busy-poll-budget", 64)?,
        flush_nanoseconds: options.size("gro-flush-timeout", 2_000_000)?,
        deferred_interrupts: options.size("napi-defer-hard-irq", 2)?,
    };
    let sizes = format!("a number from {} to {}", RING_SIZES.start(), RING_SIZES.end());
    let ring_size =
        options.parsed("ring-size", &sizes, |text| text.parse().ok().filter(|size| RING_SIZES.contains(size)))?;
    Ok(AfXdp {
        interface: interface.name.clone(),
        threads: interface.queues,
        promiscuous: !options.flag("disable-promisc", false)?,
        attach_mode: options.choice("force-xdp-mode", &attach_modes, None)?,
        bind_mode: options.choice("force-bind-mode", &bind_modes, None)?,
        ring_size: ring_size.unwrap_or(DEFAULT_RING_SIZE),
        use_hugepages: options.flag("mem-unaligned", false)?,
        bypass: bypassed_flows(options)?,
        busy_poll: options.flag("enable-busy-poll", true)?.then_some(busy_poll),
    })
}
