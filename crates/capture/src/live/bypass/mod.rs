//! Bypass in the kernel: `bpf/bypass.c` looks each frame up in a map of flows (`table`), as a socket filter or in XDP.
//!
//! An interface that cannot have it says so, and leaves bypass to the engine.

mod table;

use std::os::fd::BorrowedFd;
use std::path::Path;
use std::sync::Arc;

use aya::maps::{Array, MapData};
use aya::programs::links::FdLink;
use aya::programs::{SocketFilter, XdpMode};
use wire::LinkType;

use self::table::{Table, Tables};
use super::af_packet::socket::Device;
use super::unclaimed::Unclaimed;
use super::{FlowMap, Link, LinkState, Losses};
use crate::bpf::{BpfError, Loaded, Object};

/// The name of the XDP program, which also feeds the AF_XDP sockets in the map `sockets`.
pub(super) const XDP_PROGRAM: &str = "divert";
/// What a frame may have besides its MTU: an Ethernet header and a VLAN tag.
const LINK_HEADERS: usize = 18;

/// The programs of one interface, yet to be attached.
pub(super) struct Bypass {
    pub programs: Loaded,
    /// Whether it is of a pair in which an interface has no hardware.
    pub forwards_to_virtual: bool,
    flows: Arc<Tables>,
    /// Where to count the frames that Linux takes for dropped.
    pub unclaimed: Unclaimed,
    /// Kept until the programs that read it are loaded.
    _settings: Array<MapData, [u32; 3]>,
}

impl Bypass {
    /// One for each of the interfaces, which are one to watch or two that forward to each other, and then `None` for ever.
    /// Each has room for `flows`, if any are wanted, and for the AF_XDP sockets of `queues`.
    pub fn of_each(interfaces: &[&str], flows: Option<u32>, queues: u32) -> impl Iterator<Item = Option<Self>> + use<> {
        let loaded =
            flows.and_then(|flows| or_in_engine(&interfaces.join(" and "), Self::load(interfaces, flows, queues)));
        loaded.into_iter().flatten().map(Some).chain(std::iter::repeat_with(|| None))
    }

    fn load(interfaces: &[&str], flows: u32, queues: u32) -> std::io::Result<Vec<Self>> {
        let devices = interfaces.iter().map(|name| Device::find(name)).collect::<Result<Vec<_>, _>>()?;
        if devices.iter().any(|device| device.link != LinkType::ETHERNET) {
            return Err(std::io::Error::other("it is not Ethernet"));
        }
        let forwards = devices.len() > 1;
        let is_virtual = |name: &&str| !Path::new("/sys/class/net").join(name).join("device").exists();
        let forwards_to_virtual = forwards && interfaces.iter().any(is_virtual);
        let entries = if forwards { flows } else { flows.saturating_mul(2) };
        let (mut all, mut tables) = (Vec::new(), Vec::new());
        for (device, peer) in devices.iter().zip(devices.iter().rev()) {
            let mut programs = Loaded::new(Object::BYPASS, &[("flows", entries), ("sockets", queues)])?;
            // `struct settings`.
            let settings =
                [if forwards { peer.index } else { 0 }, (peer.mtu + LINK_HEADERS) as u32, device.is_loopback.into()];
            let mut map: Array<MapData, [u32; 3]> = programs.take_map("settings")?;
            map.set(0, settings, 0).map_err(BpfError::load)?;
            tables.push(Table::take_from(&mut programs)?);
            all.push((programs, map));
        }
        let flow_maps = tables.iter().zip(tables.iter().rev()).map(|(own, peer)| Tables([own.clone(), peer.clone()]));
        Ok(all
            .into_iter()
            .zip(flow_maps)
            .map(|((programs, _settings), flows)| Self {
                programs,
                forwards_to_virtual,
                unclaimed: Unclaimed::default(),
                flows: Arc::new(flows),
                _settings,
            })
            .collect())
    }

    /// Replaces the filters of packet sockets that only watch.
    pub fn filter<'a>(&mut self, mut sockets: impl Iterator<Item = BorrowedFd<'a>>) -> Result<(), BpfError> {
        let program: &mut SocketFilter = self.programs.program("filter")?;
        program.load().map_err(BpfError::load)?;
        sockets.try_for_each(|socket| program.attach(socket)).map_err(BpfError::load)
    }

    /// Attaches the XDP program ahead of packet sockets.
    pub fn divert(&mut self, interface: &str, is_native: bool) -> std::io::Result<FdLink> {
        let mode = if is_native { XdpMode::Driver } else { XdpMode::Skb };
        Ok(self.programs.attach_xdp(XDP_PROGRAM, Device::find(interface)?.index, &[mode])?.0)
    }

    /// A link that also gives the flow map, and keeps `attachment` for as long as it lives.
    pub fn join(self, link: Box<dyn Link>, attachment: Option<FdLink>) -> Box<dyn Link> {
        Box::new(Bypassing { link, flows: self.flows, unclaimed: self.unclaimed, _attachment: attachment })
    }
}

/// Says what follows if a step towards bypass in the kernel has failed.
pub(super) fn or_in_engine<T>(interface: &str, step: Result<T, impl std::fmt::Display>) -> Option<T> {
    step.inspect_err(|error| {
        log::warn!("{interface}: flows will be bypassed in the engine, not in the kernel: {error}")
    })
    .ok()
}

struct Bypassing {
    link: Box<dyn Link>,
    flows: Arc<Tables>,
    unclaimed: Unclaimed,
    _attachment: Option<FdLink>,
}

impl Link for Bypassing {
    fn state(&mut self) -> LinkState {
        self.link.state()
    }

    fn take_losses(&mut self) -> Losses {
        self.unclaimed.add(self.flows.take_stacked());
        self.link.take_losses()
    }

    fn flow_map(&self) -> Option<Arc<dyn FlowMap>> {
        Some(self.flows.clone())
    }
}
