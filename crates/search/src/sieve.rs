//! Finds which of many entries accept a short key, with a few wide ANDs.
//!
//! Each entry limits some of the key's bytes to a set of values. For each byte of the key and each
//! of its values, a row of bits says which entries allow it; the rows that the key picks are ANDed.

use std::collections::BTreeMap;

use crate::{ByteSet, Simd};

pub const KEY_LENGTH: usize = 32;
const BLOCK: usize = 256;
/// How many columns are applied before asking whether more are needed.
const GROUP: usize = 3;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
#[repr(align(32))]
struct Row([u64; BLOCK / 64]);

/// Some of a sieve's entries.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Entries(Vec<Row>);

struct Block {
    /// Only the key bytes that some entry limits, those that limit the most entries first.
    groups: Vec<Group>,
    rows: Vec<Row>,
}

struct Group {
    /// The entries that this group or a later one limits.
    limited: Row,
    columns: [Column; GROUP],
}

/// Most values of a byte share one of a few rows, so a sieve's working part fits the fastest cache.
struct Column {
    place: u32,
    first_row: u32,
    row_of: [u8; 256],
}

#[derive(Default)]
pub struct Sieve {
    blocks: Vec<Block>,
}

impl Row {
    #[inline(always)]
    fn and(&self, other: &Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & other.0[word]))
    }

    #[inline(always)]
    fn is_empty(&self) -> bool {
        self.0.iter().fold(0, |any, word| any | word) == 0
    }

    fn flip(&mut self, entry: usize) {
        self.0[entry / 64] ^= 1 << (entry % 64);
    }
}

impl Sieve {
    /// Each entry is a list of places in the key, with the values that it allows there.
    pub fn new(entries: &[Vec<(usize, ByteSet)>]) -> Self {
        Self { blocks: entries.chunks(BLOCK).map(Block::new).collect() }
    }

    /// Leaves in `accepting` those of `entries` that accept `key`, and says whether there are any.
    #[inline]
    pub fn select(&self, simd: Simd, key: &[u8; KEY_LENGTH], entries: &Entries, accepting: &mut Entries) -> bool {
        if accepting.0.len() != entries.0.len() {
            accepting.0.resize(entries.0.len(), Row::default());
        }
        #[cfg(target_arch = "x86_64")]
        #[allow(unsafe_code)]
        if simd.has_avx2() {
            // SAFETY: the processor has AVX2.
            return unsafe { self.narrow_avx2(key, entries, accepting) };
        }
        let _ = simd;
        self.narrow(key, entries, accepting)
    }

    #[inline(always)]
    fn narrow(&self, key: &[u8; KEY_LENGTH], entries: &Entries, accepting: &mut Entries) -> bool {
        let mut any = false;
        for ((block, entries), accepting) in self.blocks.iter().zip(&entries.0).zip(&mut accepting.0) {
            *accepting = block.narrow(key, *entries);
            any |= !accepting.is_empty();
        }
        any
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2")]
    fn narrow_avx2(&self, key: &[u8; KEY_LENGTH], entries: &Entries, accepting: &mut Entries) -> bool {
        self.narrow(key, entries, accepting)
    }
}

impl Entries {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn contains(&self, entry: usize) -> bool {
        self.0.get(entry / BLOCK).is_some_and(|row| row.0[entry % BLOCK / 64] >> (entry % 64) & 1 != 0)
    }

    /// Visits each in order, for as long as `visit` says to go on. Says whether it reached the end.
    #[inline]
    pub fn all(&self, mut visit: impl FnMut(usize) -> bool) -> bool {
        for (number, row) in self.0.iter().enumerate() {
            for (index, mut word) in row.0.into_iter().enumerate() {
                while word != 0 {
                    if !visit(number * BLOCK + index * 64 + word.trailing_zeros() as usize) {
                        return false;
                    }
                    word &= word - 1;
                }
            }
        }
        true
    }
}

impl FromIterator<usize> for Entries {
    /// No entry may be given twice.
    fn from_iter<I: IntoIterator<Item = usize>>(entries: I) -> Self {
        let mut rows = Vec::new();
        for entry in entries {
            rows.resize(rows.len().max(entry / BLOCK + 1), Row::default());
            rows[entry / BLOCK].flip(entry % BLOCK);
        }
        Self(rows)
    }
}

impl Block {
    fn new(entries: &[Vec<(usize, ByteSet)>]) -> Self {
        let mut all = Row::default();
        (0..entries.len()).for_each(|entry| all.flip(entry));
        let mut tables: BTreeMap<usize, Box<[Row; 256]>> = BTreeMap::new();
        for (entry, limits) in entries.iter().enumerate() {
            for (place, allowed) in limits.iter().filter(|(_, allowed)| allowed.len() < 256) {
                let table = tables.entry(*place).or_insert_with(|| Box::new([all; 256]));
                for (byte, row) in (0..=u8::MAX).zip(table.iter_mut()) {
                    row.0[entry / 64] &= !(u64::from(!allowed.contains(byte)) << (entry % 64));
                }
            }
        }
        let unlimited = |table: &[Row; 256]| table.iter().fold(all, |left, row| left.and(row));
        let mut tables: Vec<_> = tables.into_iter().collect();
        tables.sort_by_cached_key(|(_, table)| unlimited(table).0.map(u64::count_ones).iter().sum::<u32>());
        tables.resize_with(tables.len().next_multiple_of(GROUP), || (0, Box::new([all; 256])));

        let (mut rows, mut groups, mut free) = (Vec::new(), Vec::new(), all);
        for tables in tables.as_chunks::<GROUP>().0.iter().rev() {
            let columns = tables.each_ref().map(|(place, table)| Column::new(*place, table, &mut rows));
            free = tables.iter().fold(free, |free, (_, table)| free.and(&unlimited(table)));
            groups.insert(0, Group { limited: Row(free.0.map(|word| !word)), columns });
        }
        Self { groups, rows }
    }

    #[inline(always)]
    fn narrow(&self, key: &[u8; KEY_LENGTH], mut left: Row) -> Row {
        for group in &self.groups {
            if left.and(&group.limited).is_empty() {
                break;
            }
            for column in &group.columns {
                let row = column.row_of[usize::from(key[column.place as usize % KEY_LENGTH])];
                left = left.and(&self.rows[column.first_row as usize + usize::from(row)]);
            }
        }
        left
    }
}

impl Column {
    /// Adds the distinct rows of `table` to `rows`.
    fn new(place: usize, table: &[Row; 256], rows: &mut Vec<Row>) -> Self {
        let first_row = rows.len();
        let row_of = table.map(|row| {
            rows[first_row..].iter().position(|known| *known == row).unwrap_or_else(|| {
                rows.push(row);
                rows.len() - 1 - first_row
            }) as u8
        });
        Self { place: place as u32, first_row: first_row as u32, row_of }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 24, ..seeded() })]

        #[test]
        fn selects_the_entries_whose_every_limit_holds(
            entries in vec(vec((0..7_usize, vec(0..4_u8, 0..5).prop_map(ByteSet::from_iter)), 0..4), 0..600),
            key in prop::array::uniform32(0..4_u8),
        ) {
            let accepts = |entry: &usize| entries[*entry].iter().all(|(place, allowed)| allowed.contains(key[*place]));
            for simd in [Simd::PORTABLE, Simd::best()] {
                let (asked, mut accepting, mut selected) = ((0..entries.len()).step_by(2), Entries::default(), Vec::new());
                let any = Sieve::new(&entries).select(simd, &key, &asked.clone().collect(), &mut accepting);
                accepting.all(|entry| {
                    selected.push(entry);
                    accepting.contains(entry)
                });
                prop_assert_eq!(any, !selected.is_empty());
                prop_assert_eq!(selected, asked.filter(accepts).collect::<Vec<_>>());
            }
        }
    }
}
