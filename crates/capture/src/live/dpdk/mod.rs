//! DPDK: a card's queues in our own memory or, in a secondary process, the rings that a primary one fills.
#![allow(unsafe_code)]

mod device;
mod eal;
mod shim;
mod source;

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use self::device::MOST_CACHE_SIZE;
use self::device::{Devices, Watch};
pub use self::eal::Eal;
use self::shim::Queue;
use self::source::{BurstSource, Outlet};
use super::{Losses, Port, Source};

/// Stands for the queue's number in the name of a ring.
pub const QUEUE_PLACEHOLDER: &str = "{queue}";

#[derive(Clone, Debug)]
pub struct Settings {
    /// A PCI address or the name of a virtual device. With rings it is only a label.
    pub name: String,
    pub rings: Option<Rings>,
    pub promiscuous: bool,
    pub multicast: bool,
    pub checksum_offload: bool,
    pub vlan_strip: bool,
    pub mtu: u16,
    /// `RTE_ETH_RSS_*` flags. By default the addresses are hashed.
    pub hash_functions: Option<u64>,
    pub rx_descriptors: u16,
    /// With none, the port cannot send.
    pub tx_descriptors: u16,
    /// The buffers of all queues together.
    pub pool_size: Option<u32>,
    pub cache_size: Option<u32>,
    /// How long to wait for a link. Zero means not to ask.
    pub link_timeout: Duration,
    /// Whether a thread may sleep while its queue is empty.
    pub may_sleep: bool,
}

/// The names of the rings that stand in for a port's queues.
#[derive(Clone, Debug)]
pub struct Rings {
    pub rx: String,
    pub tx: Option<String>,
}

struct Queues {
    port: Option<u16>,
    rx: Vec<Queue>,
    tx: Vec<Queue>,
}

/// Opens one interface, or two that forward to each other, with `threads` sources each.
pub fn open(eal: &Arc<Eal>, interfaces: &[&Settings], threads: usize) -> io::Result<Vec<Port>> {
    let mut devices = Devices::new(eal.clone());
    let mut all = if eal.is_secondary() {
        interfaces.iter().map(|settings| find_rings(eal, settings, threads)).collect::<io::Result<_>>()?
    } else {
        start_ports(&mut devices, interfaces, threads)?
    };
    let devices = Arc::new(devices);
    let share = |queues: &mut Queues| queues.tx.drain(..).map(|queue| Arc::new(Mutex::new(queue))).collect();
    let outlets: Vec<Vec<Outlet>> = all.iter_mut().map(share).collect();

    let mut ports = Vec::new();
    for (side, (queues, settings)) in all.into_iter().zip(interfaces).enumerate() {
        let peer = outlets.get(side ^ 1);
        if peer.is_some_and(|peer| peer.len() < queues.rx.len()) {
            let name = &settings.name;
            return Err(io::Error::other(format!(
                "the copy-iface of {name} has too few transmit queues to forward by"
            )));
        }
        let (mut inlets, mut sources) = (queues.rx.into_iter(), Vec::<Box<dyn Source>>::new());
        for index in 0..threads {
            let (back, onward) = (outlets[side].get(index).cloned(), peer.and_then(|peer| peer.get(index)).cloned());
            sources.push(Box::new(BurstSource::new(devices.clone(), inlets.next(), back, onward, settings.may_sleep)?));
        }
        let link = Box::new(Watch { devices: devices.clone(), port: queues.port, counted: Losses::default() });
        ports.push(Port { sources, link });
    }
    Ok(ports)
}

fn start_ports(devices: &mut Devices, interfaces: &[&Settings], threads: usize) -> io::Result<Vec<Queues>> {
    let (mut ports, mut queues) = (Vec::new(), u16::try_from(threads).unwrap_or(u16::MAX));
    for &settings in interfaces {
        let name = &settings.name;
        if settings.rings.is_some() {
            return Err(io::Error::other(format!("{name} has an rx-ring, which takes `proc-type: secondary`")));
        }
        let port = devices.eal.find_port(name)?;
        let most = devices.abilities(port)?.rx_queues;
        if most < queues {
            log::warn!("{name} has receive queues for only {most} of its {threads} threads");
            queues = most;
        }
        ports.push((port, settings));
    }
    let started =
        ports.iter().map(|&(port, settings)| devices.start(port, queues, settings)).collect::<io::Result<_>>()?;
    ports.iter().try_for_each(|&(port, settings)| devices.await_link(port, settings))?;
    Ok(started)
}

fn find_rings(eal: &Eal, settings: &Settings, threads: usize) -> io::Result<Queues> {
    let Some(rings) = &settings.rings else {
        let name = &settings.name;
        return Err(io::Error::other(format!("a secondary process is fed through rings, and {name} has no rx-ring")));
    };
    let find = |name: &String| -> io::Result<Vec<Queue>> {
        (0..threads).map(|index| eal.find_ring(&name.replace(QUEUE_PLACEHOLDER, &index.to_string()))).collect()
    };
    Ok(Queues { port: None, rx: find(&rings.rx)?, tx: rings.tx.as_ref().map(find).transpose()?.unwrap_or_default() })
}
