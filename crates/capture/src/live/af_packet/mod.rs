//! Linux's packet sockets, read through rings that the kernel shares with us (packet_mmap in its documentation).
//!
//! An interface has a socket for each queue, and the kernel deals frames among them (`fanout`). Inline, a frame leaves
//! by the other interface along with its offload state: through a ring (`departures`), or else as a message (`outlet`).

mod departures;
mod fanout;
pub(super) mod outlet;
mod ring;
pub(super) mod socket;

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;

use libc::sock_filter;
use wire::LinkType;

use self::departures::Departures;
pub use self::fanout::Fanout;
use self::outlet::{Outgoing, send_all};
use self::ring::Ring;
pub use self::ring::RingSettings;
use self::socket::{Device, Socket};
use super::PerFrame;
use super::bypass::{Bypass, or_in_engine};
use super::xdp::AttachMode;
use super::{Inspect, Losses, Port, Source, SystemLink, classic, pcap};

#[derive(Clone, Debug)]
pub struct AfPacket {
    pub interface: String,
    pub queues: usize,
    pub fanout: Fanout,
    pub ring: RingSettings,
    /// Bytes of frames that may wait beside the ring because they are too long for it, and as many again to be sent.
    pub buffer_size: u32,
    pub promiscuous: bool,
    pub filter: Option<String>,
    /// How many flows the kernel may bypass.
    pub bypass: Option<u32>,
    /// Where XDP does that. Otherwise it is the socket filter or, in a pair, generic XDP.
    pub xdp_mode: Option<AttachMode>,
}

/// Opens one interface to watch, or two that forward to each other.
pub fn open(interfaces: &[AfPacket]) -> io::Result<Vec<Port>> {
    let forwards = interfaces.len() > 1;
    let opened = interfaces.iter().map(|settings| Opened::new(settings, forwards));
    let mut opened = opened.collect::<io::Result<Vec<_>>>()?;
    if let [one, other] = &mut opened[..] {
        std::mem::swap(&mut one.exits, &mut other.exits);
    }
    let names: Vec<_> = interfaces.iter().map(|settings| &*settings.interface).collect();
    let bypasses = Bypass::of_each(&names, interfaces.iter().find_map(|settings| settings.bypass), 1);
    let ports = interfaces.iter().zip(bypasses).zip(opened).map(|((settings, bypass), opened)| {
        let sockets: Vec<_> = opened.queues.iter().map(|(socket, _)| socket.clone()).collect();
        let mut exits = opened.exits.into_iter();
        let sources = opened.queues.into_iter().map(|(socket, ring)| {
            socket.set_filter(&opened.filter)?;
            Ok(Box::new(Queue { socket, ring, exit: exits.next(), unsent: 0 }) as Box<dyn Source>)
        });
        let unclaimed = opened.link.unclaimed();
        let port = Port { sources: sources.collect::<io::Result<_>>()?, link: Box::new(opened.link) };
        match bypass {
            Some(mut bypass) => {
                bypass.unclaimed = unclaimed;
                with_bypass(port, bypass, settings, &sockets, forwards)
            }
            None => Ok(port),
        }
    });
    ports.collect()
}

fn with_bypass(
    port: Port,
    mut bypass: Bypass,
    settings: &AfPacket,
    sockets: &[Arc<Socket>],
    forwards: bool,
) -> io::Result<Port> {
    let name = &settings.interface;
    if forwards || settings.xdp_mode.is_some() {
        let is_native = settings.xdp_mode == Some(AttachMode::Native);
        let Some(attachment) = or_in_engine(name, bypass.divert(name, is_native)) else { return Ok(port) };
        return Ok(Port { link: bypass.join(port.link, Some(attachment)), ..port });
    }
    if or_in_engine(name, bypass.filter(sockets.iter().map(|socket| socket.as_fd()))).is_none() {
        return Ok(port);
    }
    // A socket has one filter, so the user's now runs here.
    Port { link: bypass.join(port.link, None), ..port }
        .filtered(settings.filter.as_deref(), false)
        .map_err(io::Error::other)
}

/// An interface whose sockets take no frames yet, since a flow's socket changes as long as more of them join.
struct Opened {
    queues: Vec<(Arc<Socket>, Ring)>,
    /// In a pair, one for each queue of the other interface.
    exits: Vec<Exit>,
    filter: Vec<sock_filter>,
    link: SystemLink,
}

impl Opened {
    fn new(settings: &AfPacket, forwards: bool) -> io::Result<Self> {
        let device = Device::find(&settings.interface)?;
        if forwards && device.link != LinkType::ETHERNET {
            return Err(io::Error::other(format!("{} is not Ethernet, so it cannot be in a pair", settings.interface)));
        }
        let (mut queues, mut exits, mut group) = (Vec::new(), Vec::new(), None);
        let link = SystemLink::new(&settings.interface)?;
        for _ in 0..settings.queues {
            let socket = Arc::new(Socket::new(&device, settings.buffer_size)?);
            let ring = Ring::map(&socket, &device, &settings.ring, forwards, link.unclaimed())?;
            // The kernel would copy each frame that we forward, only for the filter to refuse it. An old one still does.
            let _ = socket.set(libc::SOL_PACKET, libc::PACKET_IGNORE_OUTGOING, &u32::from(forwards));
            socket.bind(&device, settings.promiscuous)?;
            if settings.queues > 1 {
                group = Some(settings.fanout.join(&socket, group, settings.queues, device.link, forwards)?);
            }
            if forwards {
                exits.push(Exit { ring: Departures::open(&device, settings.buffer_size)?, socket: socket.clone() });
            }
            queues.push((socket, ring));
        }
        // Loopback shows every frame twice, and what this machine sends on one side of a pair is not for the other.
        let mut filter = if forwards || device.is_loopback { classic::SKIP_OUTGOING.to_vec() } else { Vec::new() };
        match &settings.filter {
            Some(expression) => filter.extend(pcap::socket_filter(expression, &settings.interface, device.link)?),
            None => filter.push(classic::ACCEPT),
        }
        Ok(Self { queues, exits, filter, link })
    }
}

/// The way out by the other interface of a pair.
struct Exit {
    ring: Departures,
    /// For what the ring does not take.
    socket: Arc<Socket>,
}

struct Queue {
    socket: Arc<Socket>,
    ring: Ring,
    exit: Option<Exit>,
    unsent: u64,
}

impl Source for Queue {
    fn receive(&mut self, inspect: &mut Inspect<'_>) -> io::Result<usize> {
        let Self { socket, ring, exit, unsent } = self;
        Ok(ring.lend(socket, |arrivals, offloads| {
            let verdicts = inspect(arrivals);
            let rejects = verdicts.iter().flat_map(|verdict| &verdict.rejects);
            let Some(exit) = exit else {
                *unsent += send_all(socket, &rejects.map(|reject| Outgoing::bare(&reject.frame)).collect::<Vec<_>>());
                return;
            };
            let mut pending = verdicts.iter().peekable();
            let mut cut_short = 0;
            let forwarded = (0..).zip(arrivals.iter().zip(offloads)).filter_map(|(index, (arrival, &offload))| {
                match pending.next_if(|verdict| verdict.number == index) {
                    Some(verdict) if verdict.drop => None,
                    _ if arrival.frame.data.len() < arrival.frame.wire_length as usize => {
                        cut_short += 1;
                        None
                    }
                    Some(crate::Verdict { changed: Some(frame), .. }) => Some(Outgoing::new(frame, offload.summed())),
                    _ => Some(Outgoing::new(arrival.frame.data, offload)),
                }
            });
            let toward = |to_sender| {
                let wanted = rejects.clone().filter(move |reject| reject.to_sender == to_sender);
                wanted.map(|reject| Outgoing::new(&reject.frame, Default::default()))
            };
            let onward: PerFrame<_> = forwarded.chain(toward(false)).collect();
            let departed = exit.ring.send(&onward);
            *unsent +=
                send_all(&exit.socket, &onward[departed..]) + send_all(socket, &toward(true).collect::<Vec<_>>());
            *unsent += cut_short;
        }))
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        Some(self.socket.as_fd())
    }

    fn take_losses(&mut self) -> Losses {
        self.socket.clear_error();
        Losses { ring: self.socket.take_drops(), unsent: std::mem::take(&mut self.unsent), ..Losses::default() }
    }

    fn stop(&mut self) {
        // If it fails, frames keep coming until the caller tires of them.
        let _ = self.socket.set_filter(&[classic::REFUSE]);
        self.ring.wait_for_last_block();
    }
}
