//! Search for many literals at once, by one of several algorithms behind one interface.

mod automaton;
mod boyer_moore;
mod grams;
#[cfg(test)]
mod tests;
mod vectorscan;
mod wu_manber;

use aho_corasick::AhoCorasickKind;

use crate::{Needle, Rarity, Shape, Simd};

/// A needle that counts only where it lies wholly within `start..end` of the haystack.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Literal {
    pub needle: Needle,
    pub start: u32,
    pub end: u32,
}

impl Literal {
    pub fn anywhere(needle: Needle) -> Self {
        Self { needle, start: 0, end: u32::MAX }
    }

    /// Such literals are often common bytes, so they are searched for apart, in the start alone.
    pub fn is_near_start(&self) -> bool {
        self.end <= 128
    }

    #[inline]
    pub fn occurs_in(&self, haystack: &[u8]) -> bool {
        haystack
            .get(self.start as usize..haystack.len().min(self.end as usize))
            .is_some_and(|within| self.needle.find(within).is_some())
    }

    /// Whether an occurrence that starts at `at` is within bounds.
    #[inline]
    fn allows(&self, at: usize) -> bool {
        at >= self.start as usize && at + self.needle.bytes().len() <= self.end as usize
    }

    /// Adds this literal, whose index is given, if it does start at `at`.
    #[inline]
    fn confirm(&self, index: u32, haystack: &[u8], at: usize, hits: &mut Hits) {
        if !hits.contains(index) && self.allows(at) && self.needle.is_at(haystack, at) {
            hits.insert(index);
        }
    }
}

pub trait Matcher: Send + Sync {
    /// Adds to `hits` the index of each literal that occurs in `haystack`.
    fn scan(&self, haystack: &[u8], hits: &mut Hits);
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Algorithm {
    #[default]
    Grams,
    /// The default without AVX-512.
    NarrowGrams,
    /// The default without vector instructions.
    PortableGrams,
    /// Vectorscan or Hyperscan, whichever is installed.
    Vectorscan,
    /// Aho-Corasick with a full table of transitions.
    FullAutomaton,
    /// Aho-Corasick with sparse states and failure links.
    CompactAutomaton,
    WuManber,
    BoyerMoore,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct MatcherError(String);

impl Algorithm {
    /// The values of `mpm-algo`. An algorithm's later names are Suricata's and Snort's aliases.
    pub const NAMES: &[(&str, Self)] = &[
        ("auto", Self::Grams),
        ("grams", Self::Grams),
        ("grams-avx2", Self::NarrowGrams),
        ("grams-portable", Self::PortableGrams),
        ("hs", Self::Vectorscan),
        ("hyperscan", Self::Vectorscan),
        ("ac", Self::FullAutomaton),
        ("ac_full", Self::FullAutomaton),
        ("ac-full", Self::FullAutomaton),
        ("ac-q", Self::FullAutomaton),
        ("ac-nq", Self::FullAutomaton),
        ("ac-std", Self::FullAutomaton),
        ("ac-split", Self::FullAutomaton),
        ("ac-bs", Self::CompactAutomaton),
        ("ac-ks", Self::CompactAutomaton),
        ("ac_bnfa", Self::CompactAutomaton),
        ("ac-bnfa", Self::CompactAutomaton),
        ("ac-bnfa-q", Self::CompactAutomaton),
        ("ac-bnfa-nq", Self::CompactAutomaton),
        ("acs", Self::CompactAutomaton),
        ("ac-banded", Self::CompactAutomaton),
        ("ac-sparsebands", Self::CompactAutomaton),
        ("lowmem", Self::CompactAutomaton),
        ("wm", Self::WuManber),
        ("bm", Self::BoyerMoore),
    ];

    /// Each algorithm once, under its first name. The default comes first.
    pub fn all() -> impl Iterator<Item = (&'static str, Self)> {
        Self::NAMES.chunk_by(|a, b| a.1 == b.1).map(|names| names[0])
    }

    /// The default algorithm, which cannot fail.
    pub fn build_default(literals: Vec<Literal>, rarity: &Rarity) -> Box<dyn Matcher> {
        Box::new(grams::Grams::new(literals, rarity, Simd::widest()))
    }

    /// No other algorithm takes shapes.
    pub fn build_for_shapes(shapes: Vec<Shape>) -> Box<dyn Matcher> {
        Box::new(grams::Shapes::new(shapes, Simd::widest()))
    }

    pub fn build(self, literals: Vec<Literal>, rarity: &Rarity) -> Result<Box<dyn Matcher>, MatcherError> {
        Ok(match self {
            Self::Grams => Self::build_default(literals, rarity),
            Self::NarrowGrams => Box::new(grams::Grams::new(literals, rarity, Simd::best())),
            Self::PortableGrams => Box::new(grams::Grams::new(literals, rarity, Simd::PORTABLE)),
            Self::Vectorscan => Box::new(vectorscan::Vectorscan::new(literals)?),
            Self::FullAutomaton => Box::new(automaton::Automaton::new(literals, AhoCorasickKind::DFA)?),
            Self::CompactAutomaton => Box::new(automaton::Automaton::new(literals, AhoCorasickKind::ContiguousNFA)?),
            Self::WuManber => Box::new(wu_manber::WuManber::new(literals)),
            Self::BoyerMoore => Box::new(boyer_moore::BoyerMoore::new(literals)),
        })
    }
}

/// A set of literals' indexes, which is cleared in time proportional to its size.
#[derive(Debug, Default)]
pub struct Hits {
    bits: Vec<u64>,
    found: Vec<u32>,
}

impl Hits {
    #[inline]
    pub fn contains(&self, literal: u32) -> bool {
        self.bits.get(literal as usize / 64).is_some_and(|word| word >> (literal % 64) & 1 != 0)
    }

    #[inline]
    pub fn insert(&mut self, literal: u32) {
        if !self.contains(literal) {
            let word = literal as usize / 64;
            if word >= self.bits.len() {
                self.bits.resize(word + 1, 0);
            }
            self.bits[word] |= 1 << (literal % 64);
            self.found.push(literal);
        }
    }

    /// In no particular order.
    #[inline]
    pub fn as_slice(&self) -> &[u32] {
        &self.found
    }

    #[inline]
    pub fn pop(&mut self) -> Option<u32> {
        self.found.pop().inspect(|&literal| self.bits[literal as usize / 64] &= !(1 << (literal % 64)))
    }

    pub fn clear(&mut self) {
        while self.pop().is_some() {}
    }
}
