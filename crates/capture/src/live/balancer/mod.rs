//! The kernel's side of a balancer: an XDP program that forwards by a table, and the interfaces that it uses.

mod maps;

use std::io;

use aya::programs::XdpMode;
use aya::programs::links::FdLink;
use wire::LinkType;

pub use self::maps::{Count, Counts, PLACES, SLOTS, Selection, Treatment};
use self::maps::{Maps, Route};
use super::af_packet::socket::{Device, Socket};
use super::system::Status;
use crate::bpf::{BpfError, Loaded, Object};

/// What Linux lets a forwarded frame have besides its MTU: an Ethernet header and one tag.
const LINK_HEADER_ROOM: u32 = 18;

/// An Ethernet interface as it is at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interface {
    pub index: u32,
    pub mtu: u32,
    pub mac: [u8; 6],
    pub is_up: bool,
}

impl Interface {
    /// With the frames that it has dropped in place of sending them, a count that wraps.
    pub fn find(name: &str) -> io::Result<(Self, u32)> {
        let device = Device::find(name)?;
        let status = Status::of(name)?.filter(|_| device.link == LinkType::ETHERNET && !device.is_loopback);
        let status = status.ok_or_else(|| io::Error::other(format!("{name} is not Ethernet")))?;
        let this = Self { index: device.index, mtu: device.mtu as u32, mac: status.mac, is_up: status.is_running };
        Ok((this, status.send_drops()))
    }
}

/// Keeps a program on an interface.
pub struct Attached {
    _link: FdLink,
    /// A socket that receives nothing, and keeps an input promiscuous.
    _socket: Option<Socket>,
}

pub struct Balancer {
    programs: Loaded,
    maps: Maps,
    mode: XdpMode,
}

impl Balancer {
    /// Without a selection every frame is forwarded.
    pub fn load(selection: Option<&Selection>, in_driver: bool) -> io::Result<Self> {
        let mut programs = Loaded::new(Object::BALANCE, &[])?;
        let mut maps = Maps::take_from(&mut programs)?;
        maps.select(selection)?;
        Ok(Self { programs, maps, mode: if in_driver { XdpMode::Driver } else { XdpMode::Skb } })
    }

    /// From now on, the frames of this interface are balanced, and none reaches the machine's own stack.
    pub fn attach_input(&mut self, name: &str) -> io::Result<Attached> {
        let device = Device::find(name)?;
        let link = self.attach("balance", name, device.index)?;
        let socket = Socket::new(&device, 0)?;
        socket.bind(&device, true)?;
        Ok(Attached { _link: link, _socket: Some(socket) })
    }

    /// Readies an interface that is not an input to send what a driver's XDP hands it.
    pub fn attach_output(&mut self, name: &str, index: u32) -> io::Result<Option<Attached>> {
        let link = (self.mode == XdpMode::Driver).then(|| self.attach("enable_sending", name, index)).transpose()?;
        Ok(link.map(|link| Attached { _link: link, _socket: None }))
    }

    fn attach(&mut self, program: &'static str, name: &str, index: u32) -> io::Result<FdLink> {
        let named = |error: BpfError| io::Error::other(format!("{name}: {error}"));
        Ok(self.programs.attach_xdp(program, index, &[self.mode]).map_err(named)?.0)
    }

    /// Sends a place's frames by an interface, and to `mac` if one is given.
    pub fn route(&mut self, place: u8, interface: &Interface, mac: Option<[u8; 6]>) -> io::Result<()> {
        // With the mirrored hosts' own addresses as the source, a switch would learn them on our port.
        let addresses = mac.map(|mac| [mac, interface.mac]);
        let longest_frame = interface.mtu.saturating_add(LINK_HEADER_ROOM);
        self.maps.route(place, Route { interface_index: interface.index, longest_frame, addresses })
    }

    /// Counts a place's frames as failed.
    pub fn cut_off(&mut self, place: u8) {
        self.maps.cut_off(place);
    }

    /// Gives each slot to a place.
    pub fn deal(&mut self, places: &[u8; SLOTS]) -> io::Result<()> {
        self.maps.deal(places)
    }

    pub fn counts(&self) -> io::Result<Counts> {
        self.maps.counts()
    }
}
