//! Where interrupts, workers and memory lie.

use super::{Change, Opinion, Purpose};
use crate::{Cpus, Machine};

/// Where workers are not pinned yet, one CPU in this many is set aside for interrupts.
const CPUS_PER_INTERRUPT_CPU: usize = 8;
/// With fewer, a CPU is worth more as a worker.
const FEWEST_CPUS_TO_DIVIDE: usize = 4;
const HUGEPAGE_MIB: usize = 2;
/// DPDK's own needs, and a pool of the default size.
const DPDK_MIB: usize = 128;
const DPDK_MIB_PER_WORKER: usize = 64;

/// Which CPUs should do what.
pub(super) struct Layout {
    pub workers: Cpus,
    are_pinned: bool,
    for_interrupts: Cpus,
    uses_dpdk: bool,
}

impl Layout {
    pub fn new(machine: &Machine, purpose: &Purpose) -> Self {
        let local = &machine.node.as_ref().map_or(&machine.cpus, |(_, local)| local).0;
        let set_aside =
            if local.len() < FEWEST_CPUS_TO_DIVIDE { 0 } else { local.len().div_ceil(CPUS_PER_INTERRUPT_CPU) };
        let workers = purpose.workers.clone().unwrap_or_else(|| Cpus(local.iter().skip(set_aside).copied().collect()));
        let for_interrupts = Cpus(local - &workers.0);
        Self { workers, are_pinned: purpose.workers.is_some(), for_interrupts, uses_dpdk: purpose.uses_dpdk }
    }
}

fn write(file: &str, new: impl std::fmt::Display, old: impl std::fmt::Display) -> Change {
    Change { command: format!("echo {new} > {file}"), undo: format!("echo {old} > {file}") }
}

pub(super) fn interrupts(machine: &Machine, layout: &Layout) -> Option<Opinion> {
    machine.interrupts.first()?;
    let Layout { workers, for_interrupts, .. } = layout;
    if for_interrupts.0.is_empty() {
        let text = "They share CPUs with workers, and none near the card is left for them.";
        return Some(Opinion::Fault(text.to_owned(), Vec::new()));
    }
    let astray: Vec<_> = machine.interrupts.iter().filter(|irq| !irq.cpus.0.is_subset(&for_interrupts.0)).collect();
    let (mut sentences, mut changes) = (Vec::new(), Vec::new());
    if astray.iter().any(|irq| !irq.cpus.0.is_disjoint(&workers.0)) {
        sentences.push(format!("They share CPUs with the workers on {workers}, and take time and cache from them."));
    } else if !astray.is_empty() {
        sentences.push("They are handled on another NUMA node than the card's.".to_owned());
    }
    if machine.runs_irqbalance {
        sentences.push("irqbalance is free to move them onto workers.".to_owned());
        let [command, undo] = ["stop", "start"].map(|verb| format!("systemctl {verb} irqbalance"));
        changes.push(Change { command, undo });
    }
    let moves = astray.iter().zip(for_interrupts.0.iter().cycle());
    changes
        .extend(moves.map(|(irq, cpu)| write(&format!("/proc/irq/{}/smp_affinity_list", irq.number), cpu, &irq.cpus)));
    let pinning = if layout.are_pinned { String::new() } else { format!(" Pin the workers to {workers}.") };
    Some(match sentences[..] {
        [] => Opinion::Fine(format!("They stay on {for_interrupts}.{pinning}")),
        _ => Opinion::Fault(sentences.join(" ") + &pinning, changes),
    })
}

pub(super) fn numa(machine: &Machine, layout: &Layout) -> Option<Opinion> {
    let Some((node, local)) = &machine.node else {
        return Some(Opinion::Fine("All CPUs are equally near the card.".to_owned()));
    };
    let remote = Cpus(&layout.workers.0 - &local.0);
    if layout.are_pinned && remote.0.is_empty() {
        return Some(Opinion::Fine(format!("The workers are on the card's node, {node}.")));
    }
    let who = if layout.are_pinned {
        format!("The workers on {remote} read")
    } else {
        "Unpinned workers may read".to_owned()
    };
    let remedy = format!("The card is on node {node}: choose threading.cpu-affinity's worker-cpu-set from {local}.");
    Some(Opinion::Fault(format!("{who} every packet from another node's memory. {remedy}"), Vec::new()))
}

pub(super) fn hugepages(machine: &Machine, layout: &Layout) -> Option<Opinion> {
    let pages = machine.hugepages.as_ref()?;
    let (free, wanted) = (pages.free_mib, DPDK_MIB + DPDK_MIB_PER_WORKER * layout.workers.0.len());
    let text = format!("{free} MiB are free near the card.");
    Some(if free >= wanted {
        Opinion::Fine(text)
    } else if layout.uses_dpdk {
        let change = write(&pages.file, pages.reserved + (wanted - free).div_ceil(HUGEPAGE_MIB), pages.reserved);
        Opinion::Fault(format!("{text} DPDK needs about {wanted}."), vec![change])
    } else {
        Opinion::Fine(format!("{text} Only DPDK needs more; --dpdk reserves them."))
    })
}
