//! Sending rejects by another way than the one that their cause came.

use std::collections::{HashSet, VecDeque};
use std::io;
use std::net::SocketAddr;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, Mutex, PoisonError};

use nix::sys::socket::{
    AddressFamily, LinkAddr, MsgFlags, SockFlag, SockProtocol, SockType, SockaddrStorage, sendto, setsockopt, socket,
    sockopt,
};
use wire::tcp_flags::{ACK, RST};
use wire::{DecodeSettings, Frame, LinkType, Packet, Timestamp, protocol};

use super::{Inspect, Losses, Port, Source};
use crate::Reject;

/// How many of the latest rejects are known again, which is more than can be on their way to a queue.
const REMEMBERED: usize = 16_384;

/// Sends rejects from their IP header on, by this machine's routes.
pub(super) struct Router {
    /// For IPv4 and IPv6. Either may be missing from the kernel, and both need a privilege that NFQUEUE does not.
    sockets: [nix::Result<OwnedFd>; 2],
    sent: Mutex<(HashSet<Identity>, VecDeque<Identity>)>,
}

/// A datagram from its addresses on. What lies before them changes on the way.
type Identity = Box<[u8]>;

impl Router {
    /// With a device, only its routes are used.
    pub fn new(device: Option<&str>) -> Self {
        let open = |family| {
            let socket = socket(family, SockType::Raw, SockFlag::SOCK_CLOEXEC, SockProtocol::Raw)?;
            device.map_or(Ok(()), |name| setsockopt(&socket, sockopt::BindToDevice, &name.into())).map(|()| socket)
        };
        Self { sockets: [AddressFamily::Inet, AddressFamily::Inet6].map(open), sent: Mutex::default() }
    }

    pub fn send(&self, reject: &Reject) -> io::Result<()> {
        let datagram = reject.frame.get(reject.ip_offset..).unwrap_or_default();
        let frame = Frame::new(datagram, LinkType::RAW, Timestamp::default(), 0);
        let destination = Packet::decode(&frame, &DecodeSettings::default()).dst;
        let socket = self.sockets[usize::from(destination.is_ipv6())].as_ref().map_err(|&error| error)?;
        if let Some(identity) = identity(datagram) {
            let (known, order) = &mut *self.sent.lock().unwrap_or_else(PoisonError::into_inner);
            order.extend(known.insert(identity.into()).then(|| identity.into()));
            order.drain(..order.len().saturating_sub(REMEMBERED)).for_each(|oldest| drop(known.take(&oldest)));
        }
        let address = SockaddrStorage::from(SocketAddr::new(destination.to_ip(), 0));
        sendto(socket.as_raw_fd(), datagram, &address, MsgFlags::MSG_DONTWAIT)?;
        Ok(())
    }

    #[inline]
    pub fn has_sent(&self, datagram: &[u8]) -> bool {
        identity(datagram).is_some_and(|one| self.sent.lock().unwrap_or_else(PoisonError::into_inner).0.contains(one))
    }
}

/// `None` unless the datagram is of a kind that a reject could be.
#[inline]
fn identity(datagram: &[u8]) -> Option<&[u8]> {
    const FLAGS_IN_TCP: usize = 13;
    let (protocol_at, addresses_at, header) = if datagram.first()? >> 4 == 4 { (9, 12, 20) } else { (6, 8, 40) };
    let could_be = match *datagram.get(protocol_at)? {
        protocol::TCP => datagram.get(header + FLAGS_IN_TCP) == Some(&(RST | ACK)),
        other => matches!(other, protocol::ICMP | protocol::ICMPV6),
    };
    datagram.get(addresses_at..).filter(|_| could_be)
}

/// The way out for the rejects of all interfaces.
pub struct RejectOutlet {
    router: Router,
    /// A packet socket, and the interface that it sends Ethernet frames on.
    device: Option<(OwnedFd, LinkAddr)>,
}

impl RejectOutlet {
    /// On a device, a reject keeps the MAC addresses and VLAN tags of its cause. Without one, it is routed.
    pub fn open(device: Option<&str>) -> io::Result<Arc<Self>> {
        let open = |name: &str| {
            let mut interfaces = nix::ifaddrs::getifaddrs()?.filter(|interface| interface.interface_name == name);
            let address = interfaces.find_map(|interface| interface.address?.as_link_addr().copied());
            let address =
                address.ok_or_else(|| io::Error::other(format!("there is no Ethernet interface named {name}")))?;
            io::Result::Ok((socket(AddressFamily::Packet, SockType::Raw, SockFlag::SOCK_CLOEXEC, None)?, address))
        };
        Ok(Arc::new(Self { router: Router::new(device), device: device.map(open).transpose()? }))
    }

    fn send(&self, reject: &Reject, link: LinkType) -> io::Result<()> {
        let Some((socket, address)) = self.device.as_ref().filter(|_| link == LinkType::ETHERNET) else {
            return self.router.send(reject);
        };
        sendto(socket.as_raw_fd(), &reject.frame, address, MsgFlags::MSG_DONTWAIT)?;
        Ok(())
    }
}

impl Port {
    pub fn rejecting_by(self, outlet: &Arc<RejectOutlet>) -> Self {
        let wrap = |source| Box::new(Diverted { source, outlet: outlet.clone(), unsent: 0 }) as Box<dyn Source>;
        Self { sources: self.sources.into_iter().map(wrap).collect(), ..self }
    }
}

struct Diverted {
    source: Box<dyn Source>,
    outlet: Arc<RejectOutlet>,
    unsent: u64,
}

impl Source for Diverted {
    fn receive(&mut self, inspect: &mut Inspect<'_>) -> io::Result<usize> {
        self.source.receive(&mut |arrivals| {
            let mut verdicts = inspect(arrivals);
            for verdict in &mut verdicts {
                let Some(arrival) = arrivals.get(verdict.number as usize) else { continue };
                let failures =
                    verdict.rejects.drain(..).filter(|one| self.outlet.send(one, arrival.frame.link).is_err());
                self.unsent += failures.count() as u64;
            }
            verdicts
        })
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.source.descriptor()
    }

    fn take_losses(&mut self) -> Losses {
        let losses = self.source.take_losses();
        Losses { unsent: losses.unsent + std::mem::take(&mut self.unsent), ..losses }
    }

    fn stop(&mut self) {
        self.source.stop();
    }
}
