//! Counting distinct values in bounded space, by keeping the smallest of their hashes.

use std::fmt;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use wire::protocol;

/// Below this a sketch's count is exact. From there on its standard error is about 6%.
const EXACT: usize = 256;
const EXAMPLES: usize = 5;

/// The `N` smallest numbers of a set, in order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<u32>", into = "Vec<u32>")]
pub struct Smallest<const N: usize>(SmallVec<[u32; 4]>);

impl<const N: usize> Smallest<N> {
    /// Gives the number's place, if it is new and small enough.
    #[inline]
    pub fn insert(&mut self, number: u32) -> Option<usize> {
        if self.0.is_empty() {
            self.0.push(number);
            return Some(0);
        }
        if self.0.get(N - 1).is_some_and(|&largest| number >= largest) {
            return None;
        }
        let place = self.0.binary_search(&number).err()?;
        self.0.truncate(N - 1);
        self.0.insert(place, number);
        Some(place)
    }

    pub fn merge(&mut self, other: &Self) {
        other.0.iter().for_each(|&number| _ = self.insert(number));
    }

    #[inline]
    pub fn numbers(&self) -> &[u32] {
        &self.0
    }
}

impl<const N: usize> From<Vec<u32>> for Smallest<N> {
    fn from(numbers: Vec<u32>) -> Self {
        let mut set = Self::default();
        numbers.into_iter().for_each(|number| _ = set.insert(number));
        set
    }
}

impl<const N: usize> From<Smallest<N>> for Vec<u32> {
    fn from(set: Smallest<N>) -> Self {
        set.0.into_vec()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Service {
    /// The IP protocol.
    pub protocol: u8,
    /// Zero for ICMP.
    pub port: u16,
}

impl fmt::Display for Service {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.protocol {
            protocol::TCP => write!(formatter, "{}/tcp", self.port),
            protocol::UDP => write!(formatter, "{}/udp", self.port),
            _ => formatter.write_str("icmp"),
        }
    }
}

/// A value that a [`Sketch`] counts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Item {
    Host(IpAddr),
    Service(Service),
    Text(Box<[u8]>),
}

impl Item {
    /// Part of the format: sketches merge only if all that made them hash alike.
    #[inline]
    fn hash(&self) -> u32 {
        /// The finaliser of SplitMix64.
        fn mix(state: u64, word: u64) -> u64 {
            let mixed = (state ^ word).wrapping_add(0x9e37_79b9_7f4a_7c15);
            let mixed = (mixed ^ mixed >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
            let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
            mixed ^ mixed >> 31
        }
        let word = |bytes: &[u8]| bytes.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
        let hash = match self {
            Self::Host(IpAddr::V4(host)) => mix(0, host.to_bits().into()),
            Self::Host(IpAddr::V6(host)) => host.octets().chunks(8).map(word).fold(0, mix),
            Self::Service(service) => mix(u64::from(service.protocol) << 32, service.port.into()),
            Self::Text(text) => text.chunks(8).map(word).fold(mix(0, text.len() as u64), mix),
        };
        (hash >> 32) as u32
    }

    pub fn text(&self) -> Vec<u8> {
        match self {
            Self::Host(host) => host.to_string().into(),
            Self::Service(service) => service.to_string().into(),
            Self::Text(text) => text.to_vec(),
        }
    }
}

/// How many distinct values there were, and a few of them. Most never get a second, and so allocate nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Option<Sample>", into = "Option<Sample>")]
pub enum Sketch {
    #[default]
    Empty,
    One(Item),
    Many(Box<Sample>),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sample {
    hashes: Smallest<EXACT>,
    /// Those with the smallest hashes, so that every order of merging picks the same.
    examples: Vec<Item>,
}

impl Sample {
    fn of(item: Item) -> Self {
        let mut sample = Self::default();
        sample.insert(item);
        sample
    }

    #[inline]
    fn insert(&mut self, item: Item) {
        if let Some(place) = self.hashes.insert(item.hash()).filter(|&place| place < EXAMPLES) {
            self.examples.truncate(EXAMPLES - 1);
            self.examples.insert(place.min(self.examples.len()), item);
        }
    }
}

impl From<Option<Sample>> for Sketch {
    fn from(sample: Option<Sample>) -> Self {
        let Some(sample) = sample else { return Self::Empty };
        match (sample.hashes.numbers(), &sample.examples[..]) {
            ([_], [only]) => Self::One(only.clone()),
            _ => Self::Many(sample.into()),
        }
    }
}

impl From<Sketch> for Option<Sample> {
    fn from(sketch: Sketch) -> Self {
        match sketch {
            Sketch::Empty => None,
            Sketch::One(item) => Some(Sample::of(item)),
            Sketch::Many(sample) => Some(*sample),
        }
    }
}

impl Sketch {
    #[inline(always)]
    pub fn insert(&mut self, item: Item) {
        self.insert_made(|| item);
    }

    /// The first item is made in its place. Copying it there would wait for earlier stores to reach the cache.
    #[inline(always)]
    pub(super) fn insert_made(&mut self, make: impl FnOnce() -> Item) {
        if let Self::Empty = self { *self = Self::One(make()) } else { self.insert_another(make()) }
    }

    fn insert_another(&mut self, item: Item) {
        match self {
            Self::One(only) if *only == item || only.hash() == item.hash() => {}
            _ => self.widen(|sample| sample.insert(item)),
        }
    }

    fn widen(&mut self, add: impl FnOnce(&mut Sample)) {
        let mut sample = match std::mem::take(self) {
            Self::Many(sample) => sample,
            few => Option::<Sample>::from(few).unwrap_or_default().into(),
        };
        add(&mut sample);
        *self = Self::Many(sample);
    }

    pub fn merge(&mut self, other: &Self) {
        other.items().iter().for_each(|item| self.insert(item.clone()));
        if let Self::Many(other) = other {
            self.widen(|sample| sample.hashes.merge(&other.hashes));
        }
    }

    pub fn count(&self) -> u64 {
        let Self::Many(sample) = self else { return self.items().len() as u64 };
        let (hashes, exact) = (sample.hashes.numbers(), EXACT as u64);
        let estimate = |&largest: &u32| (((exact - 1) << u32::BITS) / u64::from(largest)).max(exact);
        hashes.get(EXACT - 1).map_or(hashes.len() as u64, estimate)
    }

    fn items(&self) -> &[Item] {
        match self {
            Self::Empty => &[],
            Self::One(item) => std::slice::from_ref(item),
            Self::Many(sample) => &sample.examples,
        }
    }

    pub fn examples(&self) -> Vec<&Item> {
        let mut examples: Vec<&Item> = self.items().iter().collect();
        examples.sort_unstable();
        examples
    }
}
