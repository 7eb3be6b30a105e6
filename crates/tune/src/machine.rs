//! A card and its machine, as plain data. What a driver does not report is `None` or empty.

use crate::Cpus;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Machine {
    pub card: Card,
    pub cpus: Cpus,
    /// The card's NUMA node and its CPUs, if there is more than one.
    pub node: Option<(u32, Cpus)>,
    pub interrupts: Vec<Interrupt>,
    pub runs_irqbalance: bool,
    /// Those of the card's node.
    pub hugepages: Option<Hugepages>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Card {
    pub name: String,
    /// Those that are on.
    pub offloads: Vec<Offload>,
    pub ring: Option<Amount>,
    pub pause: Option<Pause>,
    pub coalescing: Option<Coalescing>,
    /// With ethtool's word for the kind that receives: `combined` or `rx`.
    pub queues: Option<(&'static str, Amount)>,
    pub hash: Option<Hash>,
    /// For each flow type, such as `tcp4`, ethtool's letters for the fields that are hashed.
    pub hashed_fields: Vec<(&'static str, String)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Offload {
    /// As `ethtool -k` lists it.
    pub name: String,
    pub is_fixed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Amount {
    pub now: usize,
    pub most: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pause {
    pub negotiated: bool,
    pub rx: bool,
    pub tx: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Coalescing {
    pub is_adaptive: bool,
    pub microseconds: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hash {
    pub key: Vec<u8>,
    /// The function, or what is done to its input, is symmetric whatever the key.
    pub is_symmetric_by_design: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Interrupt {
    pub number: u32,
    pub cpus: Cpus,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hugepages {
    /// Of every size.
    pub free_mib: usize,
    /// The file that sets the number of 2 MiB pages, and what it holds.
    pub file: String,
    pub reserved: usize,
}
