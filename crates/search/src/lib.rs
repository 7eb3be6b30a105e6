//! Many-literal and regular-expression search. Knows nothing of networks.

mod byte_set;
mod matcher;
mod needle;
mod rarity;
mod regex;
mod shape;
mod sieve;
mod simd;
#[cfg(test)]
mod testing;

pub use byte_set::ByteSet;
pub use matcher::{Algorithm, Hits, Literal, Matcher, MatcherError};
pub use needle::Needle;
pub use rarity::Rarity;
pub use regex::{Exhausted, Regex, RegexError, RegexFlags, RegexLimits, RegexScratch};
pub use shape::Shape;
pub use sieve::{Entries, Sieve};
pub use simd::{Simd, prefetch};
