//! What AF_XDP does to an interface as a whole, and undoes when it ends.

use std::os::fd::AsFd;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::{fs, io};

use aya::maps::{MapData, XskMap};
use aya::programs::XdpMode;
use aya::programs::links::FdLink;
use wire::LinkType;

use super::socket::drops;
use super::{AfXdp, AttachMode};
use crate::bpf::{BpfError, Loaded, Object};
use crate::live::af_packet::socket::{Device, Socket};
use crate::live::bypass::{self, Bypass, or_in_engine};
use crate::live::{Link, LinkState, Losses, SystemLink};

const SEND_BUFFER_BYTES: u32 = 1 << 20;

fn folder(interface: &str) -> PathBuf {
    PathBuf::from("/sys/class/net").join(interface)
}

/// How many receive queues an interface has in use.
pub fn receive_queues(interface: &str) -> io::Result<usize> {
    let entries = fs::read_dir(folder(interface).join("queues"))?.flatten();
    Ok(entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"rx-")).count())
}

/// What the sockets are made to fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub index: u32,
    pub mtu: usize,
    pub queues: usize,
}

impl Shape {
    pub fn of(interface: &str) -> io::Result<Self> {
        let device = Device::find(interface)?;
        if device.link != LinkType::ETHERNET {
            return Err(io::Error::other(format!("{interface} is not Ethernet")));
        }
        let unknown = |error| io::Error::other(format!("cannot count the queues of {interface} in /sys: {error}"));
        Ok(Self { index: device.index, mtu: device.mtu, queues: receive_queues(interface).map_err(unknown)? })
    }
}

pub struct Attachment {
    /// A packet socket that receives nothing. It sends rejects, and keeps the interface promiscuous while it lives.
    pub sender: Socket,
    pub is_native: bool,
    link: Mutex<Option<FdLink>>,
    sockets: Mutex<XskMap<MapData>>,
    /// Files under /sys, and what they held before.
    former_values: Vec<(PathBuf, Vec<u8>)>,
}

impl Attachment {
    /// Until a queue is given its socket, its frames go to the kernel's stack as before. A `bypass` that cannot be
    /// attached is taken away.
    pub fn new(
        settings: &AfXdp,
        shape: &Shape,
        frames_are_chained: bool,
        bypass: &mut Option<Bypass>,
    ) -> io::Result<Self> {
        let modes: &[_] = match settings.attach_mode {
            Some(AttachMode::Native) => &[XdpMode::Driver],
            Some(AttachMode::Generic) => &[XdpMode::Skb],
            // A virtual device, such as a veth, may silently discard what native XDP sends through it.
            None if bypass.as_ref().is_some_and(|bypass| bypass.forwards_to_virtual) => &[XdpMode::Skb],
            None => &[XdpMode::Driver, XdpMode::Skb],
        };
        let program = if frames_are_chained { "jumbo_to_sockets" } else { "to_sockets" };
        let attach = |programs: &mut Loaded, name| {
            Ok::<_, BpfError>((programs.attach_xdp(name, shape.index, modes)?, programs.take_map("sockets")?))
        };
        let bypassing = bypass.as_mut().map(|bypass| attach(&mut bypass.programs, bypass::XDP_PROGRAM));
        let ((link, mode), sockets) = match bypassing.and_then(|step| or_in_engine(&settings.interface, step)) {
            Some(attached) => attached,
            None => {
                *bypass = None;
                attach(&mut Loaded::new(Object::XDP, &[("sockets", shape.queues as u32)])?, program)?
            }
        };

        let device = Device::find(&settings.interface)?;
        let sender = Socket::new(&device, SEND_BUFFER_BYTES)?;
        sender.bind(&device, settings.promiscuous)?;
        let mut this = Self {
            sender,
            is_native: mode == XdpMode::Driver,
            link: Mutex::new(Some(link)),
            sockets: Mutex::new(sockets),
            former_values: Vec::new(),
        };
        if let Some(busy_poll) = settings.busy_poll.as_ref().filter(|_| this.is_native) {
            this.set(&settings.interface, "napi_defer_hard_irqs", busy_poll.deferred_interrupts);
            this.set(&settings.interface, "gro_flush_timeout", busy_poll.flush_nanoseconds);
        }
        Ok(this)
    }

    fn set(&mut self, interface: &str, name: &str, value: u32) {
        let file = folder(interface).join(name);
        match fs::read(&file).and_then(|former| fs::write(&file, value.to_string()).map(|()| former)) {
            Ok(former) => self.former_values.push((file, former)),
            Err(error) => log::warn!("busy polling will share {interface} with interrupts: cannot set {name}: {error}"),
        }
    }

    pub fn steer(&self, queue: u32, socket: &Socket) -> Result<(), BpfError> {
        self.sockets
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .set(queue, socket.as_fd(), 0)
            .map_err(BpfError::load)
    }

    pub fn detach(&self) {
        self.link.lock().unwrap_or_else(PoisonError::into_inner).take();
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        for (file, value) in &self.former_values {
            // The interface may be gone, and our privileges with it.
            let _ = fs::write(file, value);
        }
    }
}

/// An interface with more queues or a greater MTU than its sockets were made for would lose frames unseen.
pub struct Watch {
    interface: String,
    shape: Shape,
    system: SystemLink,
    /// Sockets whose drops the driver may count as its own too.
    sockets: Vec<Arc<Socket>>,
    /// The interface's drops so far, and how many of those have been reported.
    dropped: u64,
    reported: u64,
}

impl Watch {
    pub fn new(interface: String, shape: Shape, sockets: Vec<Arc<Socket>>) -> io::Result<Self> {
        Ok(Self { system: SystemLink::new(&interface)?, interface, shape, sockets, dropped: 0, reported: 0 })
    }
}

impl Link for Watch {
    fn state(&mut self) -> LinkState {
        match Shape::of(&self.interface) {
            Ok(shape) if shape != self.shape => LinkState::Gone,
            _ => self.system.state(),
        }
    }

    fn take_losses(&mut self) -> Losses {
        // A socket counts a frame before the driver does, so it is asked second.
        let losses = self.system.take_losses();
        let at_sockets: u64 = self.sockets.iter().filter_map(|socket| drops(socket)).sum();
        self.dropped += losses.kernel;
        let kernel = self.dropped.saturating_sub(at_sockets + self.reported);
        self.reported += kernel;
        Losses { kernel, ..losses }
    }
}
