//! The maps of `bpf/bypass.c`.

use std::net::IpAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use aya::maps::{HashMap, MapData, PerCpuArray};
use nix::time::ClockId;
use wire::{Address, Packet, Timestamp, Transport};

use crate::bpf::{BpfError, Loaded};
use crate::live::{FlowMap, Shortcut, Traffic};

/// `struct key`.
type Key = [u8; 44];
/// `struct traffic`: packets, bytes, and the time of the last.
type Counts = [u64; 3];

/// An update that fails if the key is there already.
const BPF_NOEXIST: u64 = 1;

/// The maps of one interface.
pub(super) struct Table {
    flows: HashMap<MapData, Key, Counts>,
    totals: PerCpuArray<MapData, Counts>,
    /// The part of the totals that has been taken.
    taken: [Counts; 2],
}

impl Table {
    pub fn take_from(programs: &mut Loaded) -> Result<Arc<Mutex<Self>>, BpfError> {
        let (flows, totals) = (programs.take_map("flows")?, programs.take_map("totals")?);
        Ok(Arc::new(Mutex::new(Self { flows, totals, taken: Default::default() })))
    }
}

fn lock(table: &Mutex<Table>) -> MutexGuard<'_, Table> {
    table.lock().unwrap_or_else(PoisonError::into_inner)
}

/// An interface's table, and that of the interface on which the answers to its frames come in.
pub(super) struct Tables(pub [Arc<Mutex<Table>>; 2]);

impl FlowMap for Tables {
    fn insert(&self, packet: &Packet<'_>) -> Option<Box<dyn Shortcut>> {
        let (source, destination) = ((packet.src, packet.src_port), (packet.dst, packet.dst_port));
        matches!(packet.transport, Transport::Tcp(_) | Transport::Udp(_)).then_some(())?;
        let [own, answers] = &self.0;
        let onward = Entry::new(own, key(packet, source, destination)?)?;
        Some(Box::new([onward, Entry::new(answers, key(packet, destination, source)?)?]))
    }

    fn take_total(&self) -> Traffic {
        self.take::<0>()
    }
}

impl Tables {
    /// How many frames with stacked tags the socket filter has refused since the last call.
    pub fn take_stacked(&self) -> u64 {
        self.take::<1>().packets
    }

    fn take<const WHICH: usize>(&self) -> Traffic {
        let mut table = lock(&self.0[0]);
        let Ok(by_processor) = table.totals.get(&(WHICH as u32), 0) else { return Traffic::default() };
        let total = std::array::from_fn(|member| by_processor.iter().map(|counts| counts[member]).sum());
        growth(&mut table.taken[WHICH], total)
    }
}

fn key(packet: &Packet<'_>, source: (Address, u16), destination: (Address, u16)) -> Option<Key> {
    let [from, to] = [source.0, destination.0].map(|address| match address.to_ip() {
        IpAddr::V4(ip) => (u128::from(ip.to_bits()) << 96).to_be_bytes(),
        IpAddr::V6(ip) => ip.octets(),
    });
    let (ports, vlans) = ([source.1, destination.1].map(u16::to_be_bytes), packet.vlans.padded().map(u16::to_ne_bytes));
    let version = if packet.src.is_ipv4() { 4 } else { 6 };
    [&from, &to, ports.as_flattened(), vlans.as_flattened(), &[version, packet.protocol]].concat().try_into().ok()
}

/// One direction of a flow.
struct Entry {
    table: Arc<Mutex<Table>>,
    key: Key,
    taken: Counts,
}

impl Entry {
    fn new(table: &Arc<Mutex<Table>>, key: Key) -> Option<Self> {
        lock(table).flows.insert(key, Counts::default(), BPF_NOEXIST).ok()?;
        Some(Self { table: table.clone(), key, taken: Counts::default() })
    }

    fn take_traffic(&mut self) -> Traffic {
        let counts = lock(&self.table).flows.get(&self.key, 0);
        counts.map(|counts| growth(&mut self.taken, counts)).unwrap_or_default()
    }
}

impl Shortcut for [Entry; 2] {
    fn take_traffic(&mut self) -> [Traffic; 2] {
        self.each_mut().map(Entry::take_traffic)
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        // It fails only if the entry is not there.
        let _ = lock(&self.table).flows.remove(&self.key);
    }
}

/// What has been added to `taken`, which then becomes `now`.
fn growth(taken: &mut Counts, now @ [packets, bytes, last]: Counts) -> Traffic {
    let [earlier_packets, earlier_bytes, _] = std::mem::replace(taken, now);
    let last = (last != 0).then(|| by_wall_clock(Duration::from_nanos(last))).flatten();
    Traffic { packets: packets.wrapping_sub(earlier_packets), bytes: bytes.wrapping_sub(earlier_bytes), last }
}

fn by_wall_clock(monotonic: Duration) -> Option<Timestamp> {
    let ago = Duration::from(ClockId::CLOCK_MONOTONIC.now().ok()?).saturating_sub(monotonic);
    let then = SystemTime::UNIX_EPOCH.elapsed().ok()?.checked_sub(ago)?;
    Some(Timestamp::new(then.as_secs(), then.subsec_micros()))
}
