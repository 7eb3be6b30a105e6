//! Things filed under the literals, or the shapes, that they need.

use std::hash::Hash;

use foldhash::{HashMap, HashMapExt};
use search::{Hits, Matcher};

pub struct Finder<T> {
    matcher: Box<dyn Matcher>,
    /// Where each literal's items start, and after them where the last one's end.
    starts: Box<[u32]>,
    items: Box<[T]>,
}

impl<T> Finder<T> {
    /// `None` where nothing is filed.
    pub fn new<L: Hash + Eq, E>(
        filed: Vec<(L, T)>,
        build: impl FnOnce(Vec<L>) -> Result<Box<dyn Matcher>, E>,
    ) -> Result<Option<Self>, E> {
        if filed.is_empty() {
            return Ok(None);
        }
        let mut numbers: HashMap<L, u32> = HashMap::with_capacity(filed.len());
        let number = |(literal, item)| {
            let next = numbers.len() as u32;
            (*numbers.entry(literal).or_insert(next), item)
        };
        let mut items: Vec<_> = filed.into_iter().map(number).collect();
        items.sort_by_key(|&(number, _)| number);
        let mut literals: Vec<_> = numbers.into_iter().collect();
        literals.sort_unstable_by_key(|&(_, number)| number);
        let start = |number| items.partition_point(|item| item.0 < number) as u32;
        Ok(Some(Self {
            starts: (0..=literals.len() as u32).map(start).collect(),
            matcher: build(literals.into_iter().map(|(literal, _)| literal).collect())?,
            items: items.into_iter().map(|(_, item)| item).collect(),
        }))
    }

    /// Visits each item whose literal occurs in `data`. `hits` is empty before and after.
    #[inline(always)]
    pub fn find(&self, data: &[u8], hits: &mut Hits, found: impl FnMut(&T)) {
        self.matcher.scan(data, hits);
        if !hits.as_slice().is_empty() {
            self.visit(hits, found);
        }
    }

    #[inline(never)]
    fn visit(&self, hits: &mut Hits, mut found: impl FnMut(&T)) {
        while let Some(literal) = hits.pop() {
            let [start, end] = [self.starts[literal as usize], self.starts[literal as usize + 1]];
            self.items[start as usize..end as usize].iter().for_each(&mut found);
        }
    }
}
