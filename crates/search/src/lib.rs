//! Many-literal and regular-expression search. Knows nothing of networks.

mod matcher;
mod needle;
mod rarity;
mod regex;
mod sieve;
mod simd;
#[cfg(test)]
mod testing;

pub use matcher::{Algorithm, Hits, Literal, Matcher, MatcherError};
pub use needle::Needle;
pub use rarity::Rarity;
pub use regex::{Exhausted, Regex, RegexError, RegexFlags, RegexLimits, RegexScratch};
pub use sieve::{ByteSet, Entries, Sieve};
pub use simd::{Simd, prefetch};
