//! The default matcher: a filter on rare four-byte grams, then a short list to verify.
//!
//! An automaton for thousands of literals misses the cache on every byte, and each step waits for
//! the one before. Here positions are independent, so eight are tested at once, against a table
//! that fits the first-level cache. Longer literals let the scan skip positions: with a stride of
//! two, each literal enters its rarest gram at an even place and its rarest at an odd one, and one
//! of them must meet a tested position. Few or short literals go in `buckets` instead. With AVX-512,
//! `parity` takes the place of the filter for all but the largest sets.

mod buckets;
mod filter;
mod gram;
mod parity;
mod runs;
mod shapes;
mod table;

use self::buckets::{Buckets, Window};
pub use self::shapes::Shapes;
use self::table::Table;
use super::{Hits, Literal, Matcher};
use crate::rarity::is_folded_run;
use crate::{Rarity, Simd};

/// Up to this many long literals are found quicker in buckets than in a table.
const FEW: usize = 32;
/// Past this many literals, sixteen buckets let through more than grams of a byte or two do.
const MOST_IN_BUCKETS: usize = 256;

/// Up to this length, starting a pass costs more than the bytes do.
const BRIEF: usize = 64;
const LONG_ENOUGH_FOR_SINGLY: usize = 256;

pub struct Grams {
    literals: Vec<Literal>,
    /// The only pass, or one that takes the place of several for a brief haystack.
    single: Option<Pass>,
    several: Vec<Pass>,
}

struct Pass {
    method: Method,
    /// None of its literals ends past this.
    reach: usize,
}

enum Method {
    One(u32),
    /// Two literals, which are found quicker one after the other unless the haystack is short.
    Two([u32; 2], Box<Buckets>),
    Buckets(Box<Buckets>),
    Table(Table),
}

type Numbered<'a> = (u32, &'a Literal);

fn is_short((_, literal): &Numbered<'_>) -> bool {
    literal.needle.bytes().len() <= 4
}

fn is_tiny((_, literal): &Numbered<'_>) -> bool {
    matches!(literal.needle.bytes().len(), 2 | 3)
}

/// So many literals of two or three bytes let most positions through buckets, but not through a parity filter.
fn crowd_buckets(literals: &[Numbered<'_>], simd: Simd) -> bool {
    simd.has_avx512() && literals.iter().filter(|literal| is_tiny(literal)).count() > FEW
}

impl Grams {
    pub fn new(literals: Vec<Literal>, rarity: &Rarity, simd: Simd) -> Self {
        let (head, rest): (Vec<_>, Vec<_>) = (0..).zip(&literals).partition(|(_, literal)| literal.is_near_start());
        let are_many_tiny = crowd_buckets(&rest, simd);
        let (tiny, rest): (Vec<_>, Vec<_>) = rest.into_iter().partition(|literal| are_many_tiny && is_tiny(literal));
        // Short literals would keep a table of many long ones from skipping positions.
        let are_many_long = rest.iter().filter(|literal| !is_short(literal)).count() > FEW;
        let (short, rest) = rest.into_iter().partition(|literal| are_many_long && is_short(literal));
        let parts: [Vec<Numbered<'_>>; 4] = [rest, short, tiny, head];
        let mut several: Vec<_> = parts.iter().filter_map(|part| Pass::new(part, rarity, simd)).collect();
        if several.len() == 1 {
            return Self { single: several.pop(), several: Vec::new(), literals };
        }
        let fits = |(_, literal): &Numbered<'_>| literal.start as usize + literal.needle.bytes().len() <= BRIEF;
        let brief: Vec<_> = (0..).zip(&literals).filter(fits).collect();
        let brief = Some(brief).filter(|all| all.len() <= MOST_IN_BUCKETS || !all.iter().any(is_short));
        Self { single: brief.and_then(|all| Pass::new(&all, rarity, simd)), several, literals }
    }

    #[inline(never)]
    fn scan_in_passes(&self, haystack: &[u8], hits: &mut Hits) {
        self.several.iter().for_each(|pass| pass.scan(&self.literals, haystack, hits));
    }
}

impl Pass {
    fn new(literals: &[Numbered<'_>], rarity: &Rarity, simd: Simd) -> Option<Self> {
        let reach = literals.iter().map(|(_, literal)| literal.end as usize).max()?;
        let suits_parity = literals.iter().all(is_tiny) && crowd_buckets(literals, simd);
        let most_in_buckets = if literals.iter().any(is_short) && !suits_parity { MOST_IN_BUCKETS } else { FEW };
        let window = |&(index, literal): &Numbered<'_>| Window::rarest(index, literal, rarity);
        let buckets = || Box::new(Buckets::new(literals.iter().map(window).collect(), simd));
        let method = match *literals {
            [(index, _)] if !simd.has_avx512() => Method::One(index),
            [(first, _), (second, _)] if !simd.has_avx512() => Method::Two([first, second], buckets()),
            _ if literals.len() <= most_in_buckets => Method::Buckets(buckets()),
            _ => Method::Table(Table::new(literals, rarity, simd)),
        };
        Some(Self { method, reach })
    }

    /// Each method is a function of its own, so that none pays for the registers and the stack of another.
    #[inline(always)]
    fn scan(&self, literals: &[Literal], haystack: &[u8], hits: &mut Hits) {
        let haystack = &haystack[..haystack.len().min(self.reach)];
        match &self.method {
            Method::One(index) => find_singly(std::slice::from_ref(index), literals, haystack, hits),
            Method::Two(both, _) if haystack.len() >= LONG_ENOUGH_FOR_SINGLY => {
                find_singly(both, literals, haystack, hits)
            }
            Method::Two(_, buckets) | Method::Buckets(buckets) => buckets.scan(literals, haystack, hits),
            Method::Table(table) => table.scan(literals, haystack, hits),
        }
    }
}

impl Matcher for Grams {
    fn scan(&self, haystack: &[u8], hits: &mut Hits) {
        match &self.single {
            Some(pass) if haystack.len() <= BRIEF || self.several.is_empty() => {
                pass.scan(&self.literals, haystack, hits)
            }
            _ => self.scan_in_passes(haystack, hits),
        }
    }
}

#[inline(never)]
fn find_singly(indexes: &[u32], literals: &[Literal], haystack: &[u8], hits: &mut Hits) {
    for &index in indexes.iter().filter(|&&index| literals[index as usize].occurs_in(haystack)) {
        hits.insert(index);
    }
}

/// The filter sees grams folded, so they are judged that way.
fn score(gram: &[u8], rarity: &Rarity) -> i32 {
    if is_folded_run(gram) { i32::MIN } else { rarity.of(gram) }
}
