//! A worker's windows for the detectors that are turned on.

use std::sync::Arc;

use protocols::ProtocolId;
use wire::{Address, Timestamp};

use crate::Measure;
use crate::windows::{Collector, Key, Tally};

/// Whether an address is inside `HOME_NET`.
pub type HomeNet = Arc<dyn Fn(Address) -> bool + Send + Sync>;

pub struct Counts {
    pub collector: Collector,
    is_wanted: Vec<bool>,
    home: HomeNet,
}

impl Counts {
    pub fn new(lengths: &[Option<u64>], most_keys: usize, home: HomeNet) -> Self {
        let collector = Collector::new(lengths.iter().map(|length| length.unwrap_or(1)), most_keys);
        Self { collector, is_wanted: lengths.iter().map(Option::is_some).collect(), home }
    }

    #[inline]
    pub fn is_home(&self, host: Address) -> bool {
        (self.home)(host)
    }

    #[inline(always)]
    pub fn count(&mut self, measure: Measure, time: Timestamp, key: Key, add: impl FnOnce(&mut Tally) -> &mut Tally) {
        if self.is_wanted[measure as usize] {
            self.collector.count(measure as usize, time, key, add);
        }
    }
}

/// For each protocol that has all of these keywords, their indexes among its fields.
pub struct Fields<const N: usize>(Vec<Option<[usize; N]>>);

impl<const N: usize> Fields<N> {
    pub fn find(keywords: [&str; N]) -> Self {
        let indexes = |fields: &[protocols::FieldInfo]| {
            let found = keywords.iter().filter_map(|&keyword| fields.iter().position(|field| field.name == keyword));
            found.collect::<Vec<_>>().try_into().ok()
        };
        Self(protocols::all().map(|(_, protocol)| indexes(&protocol.fields)).collect())
    }

    #[inline]
    pub fn of(&self, protocol: ProtocolId) -> Option<[usize; N]> {
        self.0[protocol.index()]
    }
}
