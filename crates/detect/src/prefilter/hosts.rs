//! Rules found by an address that they list.

use rules::{AddressSet, RangeSet};
use wire::Address;

const BLOCK_BITS: u32 = 12;

/// The addresses that any rule lists, roughly. It spares most flows every search of a [`HostIndex`].
pub struct Listed {
    /// One bit for each /20.
    v4: Vec<u64>,
    v6: RangeSet<u128>,
}

impl Listed {
    pub fn new<'a>(sets: impl Iterator<Item = &'a AddressSet>) -> Self {
        let (mut v4, mut v6) = (vec![0; (u32::MAX >> BLOCK_BITS) as usize / 64 + 1], Vec::new());
        for set in sets {
            for block in set.v4.ranges().iter().flat_map(|&(first, last)| first >> BLOCK_BITS..=last >> BLOCK_BITS) {
                v4[block as usize / 64] |= 1 << (block % 64);
            }
            v6.extend(set.v6.ranges());
        }
        Self { v4, v6: RangeSet::new(v6) }
    }

    #[inline]
    pub fn may_hold(&self, address: Address) -> bool {
        let block = address.as_u128() as u32 >> BLOCK_BITS;
        if address.is_ipv6() {
            self.v6.contains(address.as_u128())
        } else {
            self.v4[block as usize / 64] >> (block % 64) & 1 != 0
        }
    }
}

pub struct HostIndex<T> {
    rules: Vec<T>,
    v4: Ranges<u32>,
    v6: Ranges<u128>,
}

/// Whether a set holds so few addresses that finding the packet's among them says nearly all.
pub fn is_narrow(set: &AddressSet) -> bool {
    set.v4.ranges().iter().map(|&(first, last)| u64::from(last - first) + 1).sum::<u64>() < 1 << 24
        && set.v6.ranges().iter().all(|&(first, last)| last - first < 1 << 100)
}

impl<T: Copy> HostIndex<T> {
    pub fn new(sets: &[(T, &AddressSet)]) -> Self {
        Self {
            rules: sets.iter().map(|&(rule, _)| rule).collect(),
            v4: Ranges::new((0..).zip(sets.iter().map(|(_, set)| set.v4.ranges()))),
            v6: Ranges::new((0..).zip(sets.iter().map(|(_, set)| set.v6.ranges()))),
        }
    }

    pub fn select(&self, address: Address, mut found: impl FnMut(&T)) {
        let found = |rule: u32| found(&self.rules[rule as usize]);
        if address.is_ipv6() {
            self.v6.select(address.as_u128(), found);
        } else {
            self.v4.select(address.as_u128() as u32, found);
        }
    }
}

/// Sorted by their first points.
struct Ranges<T> {
    firsts: Vec<T>,
    /// Each range's last point, the greatest last point so far, and its rule.
    rest: Vec<(T, T, u32)>,
}

impl<T: Copy + Ord + Default> Ranges<T> {
    fn new<'a>(sets: impl Iterator<Item = (u32, &'a [(T, T)])>) -> Self
    where
        T: 'a,
    {
        let mut all: Vec<_> = sets.flat_map(|(rule, ranges)| ranges.iter().map(move |&range| (range, rule))).collect();
        all.sort_unstable();
        let mut reach = T::default();
        let split = |((first, last), rule): ((T, T), u32)| {
            reach = reach.max(last);
            (first, (last, reach, rule))
        };
        let (firsts, rest) = all.into_iter().map(split).unzip();
        Self { firsts, rest }
    }

    #[inline]
    fn select(&self, point: T, mut found: impl FnMut(u32)) {
        let begun = &self.rest[..self.firsts.partition_point(|&first| first <= point)];
        for &(last, _, rule) in begun.iter().rev().take_while(|&&(_, reach, _)| reach >= point) {
            if last >= point {
                found(rule);
            }
        }
    }
}
