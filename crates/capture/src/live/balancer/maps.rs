//! The maps of `bpf/balance.c`.

use std::io;

use aya::maps::{Array, DevMapHash, MapData, PerCpuArray};

use crate::bpf::{BpfError, Loaded};

/// How many parts the traffic is cut into, by its pairs of hosts.
pub const SLOTS: usize = 1 << 16;
/// A sensor is known to the program by its place, which is a `u8`.
pub const PLACES: usize = 1 << 8;

const PROTOCOLS: usize = 1 << 8;
const PORTS: usize = 1 << 16;
const FAILED: usize = PLACES;
const FILTERED: usize = 2 * PLACES;
const NOT_IP: usize = FILTERED + 1;

/// The IP packets to forward.
pub struct Selection {
    pub protocols: [Treatment; PROTOCOLS],
    /// Either port of a packet may be among them.
    pub ports: Vec<u16>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Treatment {
    Refuse,
    Pass,
    PassByPort,
}

/// How frames reach a sensor.
#[derive(Clone, Copy)]
pub(super) struct Route {
    pub interface_index: u32,
    pub longest_frame: u32,
    /// The destination and the source that frames are given.
    pub addresses: Option<[[u8; 6]; 2]>,
}

/// Packets and bytes.
pub type Count = [u64; 2];

pub struct Counts {
    /// By place.
    pub forwarded: Vec<Count>,
    pub failed: Vec<Count>,
    pub filtered: Count,
    /// These are in one of the other counts too.
    pub not_ip: Count,
}

pub(super) struct Maps {
    table: Array<MapData, [u8; SLOTS]>,
    selection: Array<MapData, [u8; PROTOCOLS + PORTS + 1]>,
    sensors: Array<MapData, [u8; 16]>,
    outputs: DevMapHash<MapData>,
    counts: PerCpuArray<MapData, Count>,
}

impl Maps {
    pub fn take_from(programs: &mut Loaded) -> Result<Self, BpfError> {
        Ok(Self {
            table: programs.take_map("table")?,
            selection: programs.take_map("selection")?,
            sensors: programs.take_map("sensors")?,
            outputs: programs.take_map("outputs")?,
            counts: programs.take_map("counts")?,
        })
    }

    pub fn select(&mut self, selection: Option<&Selection>) -> io::Result<()> {
        let mut bytes = [0; _];
        match selection {
            Some(Selection { protocols, ports }) => {
                bytes[..PROTOCOLS].copy_from_slice(&protocols.map(|treatment| treatment as u8));
                ports.iter().for_each(|&port| bytes[PROTOCOLS + usize::from(port)] = 1);
            }
            None => bytes[PROTOCOLS + PORTS] = 1,
        }
        self.selection.set(0, bytes, 0).map_err(io::Error::other)
    }

    /// A slot is one byte, so a frame that comes meanwhile finds either its old place or its new one.
    pub fn deal(&mut self, places: &[u8; SLOTS]) -> io::Result<()> {
        self.table.set(0, places, 0).map_err(io::Error::other)
    }

    pub fn route(&mut self, place: u8, route: Route) -> io::Result<()> {
        let mut sensor = [0; 16];
        sensor[..4].copy_from_slice(&route.longest_frame.to_ne_bytes());
        sensor[4..].copy_from_slice(route.addresses.unwrap_or_default().as_flattened());
        self.sensors.set(place.into(), sensor, 0).map_err(io::Error::other)?;
        self.outputs.insert(place.into(), route.interface_index, None, 0).map_err(io::Error::other)
    }

    pub fn cut_off(&mut self, place: u8) {
        // It may have no entry: the kernel removes that of an interface that goes.
        let _ = self.outputs.remove(place.into());
    }

    pub fn counts(&self) -> io::Result<Counts> {
        let read = |index: usize| {
            let by_cpu = self.counts.get(&(index as u32), 0).map_err(io::Error::other)?;
            Ok(by_cpu.iter().fold([0; 2], |sum, count| [sum[0] + count[0], sum[1] + count[1]]))
        };
        Ok(Counts {
            forwarded: (0..FAILED).map(read).collect::<io::Result<_>>()?,
            failed: (FAILED..FILTERED).map(read).collect::<io::Result<_>>()?,
            filtered: read(FILTERED)?,
            not_ip: read(NOT_IP)?,
        })
    }
}
