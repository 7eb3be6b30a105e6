//! Ports that no rule tells apart.

use foldhash::HashMap;
use rules::PortSet;

pub struct PortClasses {
    /// For a port's high byte, its page. Most high ports share one.
    page_of: [u8; 256],
    pages: Vec<[u16; 256]>,
}

impl PortClasses {
    pub fn new<'a>(sets: impl Iterator<Item = &'a PortSet>) -> Self {
        // Each set flips its bit where one of its ranges starts, and again after it ends.
        let mut flips = Vec::new();
        for (number, set) in sets.enumerate() {
            let edges = set.ranges().iter().flat_map(|&(first, last)| [u32::from(first), u32::from(last) + 1]);
            flips.extend(edges.map(|port| (port, number)));
        }
        let mut holding = vec![0_u64; flips.last().map_or(0, |&(_, number)| number / 64 + 1)];
        flips.sort_unstable();
        let (mut lowest, mut lowest_held_by) = (vec![0; 1 << 16], HashMap::default());
        let mut stretches = flips.chunk_by(|a, b| a.0 == b.0).peekable();
        while let Some(flips) = stretches.next() {
            flips.iter().for_each(|&(_, number)| holding[number / 64] ^= 1 << (number % 64));
            let (start, end) = (flips[0].0, stretches.peek().map_or(1 << 16, |next| next[0].0));
            lowest[start as usize..end as usize].fill(*lowest_held_by.entry(holding.clone()).or_insert(start as u16));
        }
        let mut pages = Vec::new();
        let page_of = std::array::from_fn(|high| {
            let page = lowest.as_chunks().0[high];
            pages.iter().position(|known| *known == page).unwrap_or_else(|| {
                pages.push(page);
                pages.len() - 1
            }) as u8
        });
        Self { page_of, pages }
    }

    /// The lowest port, or nearly, that is in the same sets as `port`.
    #[inline]
    pub fn lowest_like(&self, port: u16) -> u16 {
        let [high, low] = port.to_be_bytes();
        self.pages[usize::from(self.page_of[usize::from(high)])][usize::from(low)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_stands_for_those_in_the_same_sets() {
        let sets = [vec![(80, 80), (8080, 8080)], vec![(1024, 65535)], vec![(0, 65535)], vec![(443, 443)]];
        let sets = sets.map(PortSet::new);
        let classes = PortClasses::new(sets.iter());
        assert_eq!(
            [79, 80, 81, 443, 8080, 8081, 65535].map(|port| classes.lowest_like(port)),
            [0, 80, 0, 443, 8080, 1024, 1024]
        );
        for port in 0..=u16::MAX {
            assert!(sets.iter().all(|set| set.contains(port) == set.contains(classes.lowest_like(port))));
        }
    }
}
