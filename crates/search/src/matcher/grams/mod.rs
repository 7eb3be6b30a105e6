//! The default matcher: a filter on rare four-byte grams, then a short list to verify.
//!
//! An automaton for thousands of literals misses the cache on every byte, and each step waits for
//! the one before. Here positions are independent, so eight are tested at once, against a table
//! that fits the first-level cache. Longer literals let the scan skip positions: with a stride of
//! two, each literal enters its rarest gram at an even place and its rarest at an odd one, and one
//! of them must meet a tested position. Few or short literals go in `buckets` instead.

mod buckets;
mod filter;
mod table;

use self::buckets::{Buckets, FEW};
use self::table::Table;
use super::{Hits, Literal, Matcher};
use crate::rarity::FOLD;
use crate::{Rarity, Simd};

/// Past this many literals, sixteen buckets let through more than grams of a byte or two do.
const MOST_IN_BUCKETS: usize = 256;

pub struct Grams {
    literals: Vec<Literal>,
    /// Each with the place that none of its literals ends past.
    passes: Vec<(Pass, usize)>,
}

enum Pass {
    One(u32),
    Buckets(Box<Buckets>),
    Table(Table),
}

impl Grams {
    pub fn new(literals: Vec<Literal>, rarity: &Rarity, simd: Simd) -> Self {
        let (head, rest): (Vec<_>, Vec<_>) = (0..).zip(&literals).partition(|(_, literal)| literal.is_near_start());
        let passes = [head, rest].into_iter().filter_map(|part| {
            let reach = part.iter().map(|(_, literal)| literal.end as usize).max()?;
            let has_short = part.iter().any(|(_, literal)| literal.needle.bytes().len() <= 4);
            let pass = match part[..] {
                [(index, _)] => Pass::One(index),
                _ if part.len() <= if has_short { MOST_IN_BUCKETS } else { FEW } => {
                    Pass::Buckets(Box::new(Buckets::new(&part, rarity, simd)))
                }
                _ => Pass::Table(Table::new(&part, rarity, simd)),
            };
            Some((pass, reach))
        });
        Self { passes: passes.collect(), literals }
    }
}

impl Matcher for Grams {
    fn scan(&self, haystack: &[u8], hits: &mut Hits) {
        for (pass, reach) in &self.passes {
            let haystack = &haystack[..haystack.len().min(*reach)];
            match pass {
                &Pass::One(index) if self.literals[index as usize].occurs_in(haystack) => hits.insert(index),
                Pass::One(_) => {}
                Pass::Buckets(buckets) => buckets.scan(&self.literals, haystack, hits),
                Pass::Table(table) => table.scan(&self.literals, haystack, hits),
            }
        }
    }
}

/// The filter sees grams folded, so they are judged that way.
fn score(gram: &[u8], rarity: &Rarity) -> i32 {
    if gram.iter().all(|byte| byte | FOLD as u8 == gram[0] | FOLD as u8) { i32::MIN } else { rarity.of(gram) }
}
