//! AF_XDP: an XDP program hands frames to a socket on each queue, before the kernel's stack sees them.
//!
//! The sockets of a pair share their buffers, so inline a frame is sent from where it was received (`lane`).
#![allow(unsafe_code)]

mod attachment;
mod lane;
mod ring;
mod socket;
mod source;

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use self::attachment::receive_queues;
use self::attachment::{Attachment, Shape, Watch};
use self::lane::Lane;
use self::socket::{Buffers, Inlet, Outlet, Place};
use self::source::Queues;
use super::bypass::Bypass;
use super::{Port, Source};

/// The kernel frees a queue some time after its last socket has closed.
const BUSY_QUEUE_PATIENCE: Duration = Duration::from_secs(3);
const BUSY_QUEUE_PAUSE: Duration = Duration::from_millis(50);

#[derive(Clone, Debug)]
pub struct AfXdp {
    pub interface: String,
    /// Every queue is read, whatever their number.
    pub threads: usize,
    pub promiscuous: bool,
    /// By default each mode is the faster one where the driver has it.
    pub attach_mode: Option<AttachMode>,
    pub bind_mode: Option<BindMode>,
    pub ring_size: u32,
    pub use_hugepages: bool,
    pub busy_poll: Option<BusyPoll>,
    /// How many flows the kernel may bypass.
    pub bypass: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AttachMode {
    Native,
    Generic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BindMode {
    ZeroCopy,
    Copy,
}

/// The thread that inspects also runs the driver, in place of interrupts.
#[derive(Clone, Copy, Debug)]
pub struct BusyPoll {
    pub microseconds: u32,
    pub budget: u16,
    pub flush_nanoseconds: u32,
    pub deferred_interrupts: u32,
}

struct Side<'a> {
    settings: &'a AfXdp,
    shape: Shape,
    attachment: Arc<Attachment>,
    bypass: Option<Bypass>,
    /// Each thread's.
    lanes: Vec<Vec<Lane>>,
}

/// Opens one interface to watch, or two that forward to each other.
pub fn open(interfaces: &[AfXdp]) -> io::Result<Vec<Port>> {
    let shapes = interfaces.iter().map(|settings| Shape::of(&settings.interface)).collect::<io::Result<Vec<_>>>()?;
    let queues = shapes.first().map_or(0, |shape| shape.queues);
    if shapes.iter().any(|shape| shape.queues != queues) {
        return Err(io::Error::other("both of a pair must have the same number of queues: set it with ethtool -L"));
    }
    let buffers = Buffers::new(interfaces, shapes.iter().map(|shape| shape.mtu).max().unwrap_or(0));
    let mut sides = Vec::new();
    let names: Vec<_> = interfaces.iter().map(|settings| &*settings.interface).collect();
    let bypasses = Bypass::of_each(&names, interfaces.iter().find_map(|settings| settings.bypass), queues as u32);
    for ((settings, shape), mut bypass) in interfaces.iter().zip(shapes).zip(bypasses) {
        let attachment = Arc::new(Attachment::new(settings, &shape, buffers.are_chained, &mut bypass)?);
        sides.push(Side {
            settings,
            shape,
            attachment,
            bypass,
            lanes: (0..settings.threads).map(|_| Vec::new()).collect(),
        });
    }

    let forced = interfaces.iter().find_map(|settings| settings.bind_mode);
    let is_native = sides.iter().all(|side| side.attachment.is_native);
    if forced == Some(BindMode::ZeroCopy) && !is_native {
        return Err(io::Error::other("force-bind-mode is zero, which generic XDP cannot do"));
    }
    let mut mode = forced.unwrap_or(if is_native { BindMode::ZeroCopy } else { BindMode::Copy });
    for queue in 0..queues as u32 {
        let mut outcome = add_queue(&mut sides, &buffers, queue, mode);
        if outcome.is_err() && forced.is_none() && mode == BindMode::ZeroCopy {
            mode = BindMode::Copy;
            outcome = add_queue(&mut sides, &buffers, queue, mode);
        }
        outcome?;
    }

    let peers: Vec<_> = sides.iter().rev().map(|side| (sides.len() > 1).then(|| side.attachment.clone())).collect();
    sides.into_iter().zip(peers).map(|(side, peer)| side.into_port(peer, mode)).collect()
}

fn add_queue(sides: &mut [Side<'_>], buffers: &Buffers, queue: u32, mode: BindMode) -> io::Result<()> {
    let memory = Arc::new(buffers.allocate(sides.len())?);
    let (mut inlets, mut outlets) = (Vec::<Inlet>::new(), Vec::<Outlet>::new());
    for Side { settings, shape, .. } in &*sides {
        let place = Place { settings, interface_index: shape.index, queue, mode };
        let bind = || socket::bind(&place, buffers, &memory, inlets.first().map(|inlet| &*inlet.socket));
        let (inlet, outlet) = once_free(bind).map_err(|error| {
            let (name, mode) = (&settings.interface, mode.name());
            io::Error::new(error.kind(), format!("cannot bind queue {queue} of {name} in {mode} mode: {error}"))
        })?;
        inlets.push(inlet);
        outlets.push(outlet);
    }
    let forwards = sides.len() > 1;
    for (side, inlet) in sides.iter_mut().zip(inlets) {
        side.attachment.steer(queue, &inlet.socket)?;
        let lane = Lane::new(inlet, outlets.pop().filter(|_| forwards), memory.clone());
        side.lanes[queue as usize % side.settings.threads].push(lane);
    }
    Ok(())
}

fn once_free<T>(bind: impl Fn() -> io::Result<T>) -> io::Result<T> {
    let start = Instant::now();
    loop {
        match bind() {
            Err(error) if error.kind() == io::ErrorKind::ResourceBusy && start.elapsed() < BUSY_QUEUE_PATIENCE => {
                std::thread::sleep(BUSY_QUEUE_PAUSE);
            }
            outcome => return outcome,
        }
    }
}

impl BindMode {
    fn name(self) -> &'static str {
        if self == Self::Copy { "copy" } else { "zero-copy" }
    }
}

impl Side<'_> {
    fn into_port(self, peer: Option<Arc<Attachment>>, mode: BindMode) -> io::Result<Port> {
        let Self { settings, shape, attachment, bypass, lanes } = self;
        let (interface, polls_busily) = (settings.interface.clone(), settings.busy_poll.is_some());
        let kind = if attachment.is_native { "native" } else { "generic" };
        log::info!("{interface}: {kind} XDP, {} mode, queues: {}", mode.name(), shape.queues);
        let shared_drops = lanes.iter().flatten().filter(|_| attachment.is_native);
        let watch = Watch::new(interface, shape, shared_drops.map(|lane| lane.inlet.socket.clone()).collect())?;
        let source = |lanes| {
            Ok(Box::new(Queues::new(lanes, attachment.clone(), peer.clone(), polls_busily)?) as Box<dyn Source>)
        };
        let sources = lanes.into_iter().map(source).collect::<io::Result<_>>()?;
        let link = Box::new(watch);
        Ok(Port { sources, link: if let Some(bypass) = bypass { bypass.join(link, None) } else { link } })
    }
}
