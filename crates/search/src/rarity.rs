//! Guesses at how seldom traffic holds a literal. They steer speed and never change a result.

/// Setting this bit in each byte folds letters to lower case, and some other bytes harmlessly together.
pub(crate) const FOLD: u32 = 0x2020_2020;

/// Whether they are all one byte, once folded.
pub(crate) fn is_folded_run(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| byte | FOLD as u8 == bytes[0] | FOLD as u8)
}

/// Roughly how many bits of surprise a byte holds, over text and binary traffic alike.
#[inline]
pub(crate) fn surprise(byte: u8) -> u32 {
    static ALL: [u8; 256] = {
        let (mut all, mut byte) = ([0; 256], 0);
        while byte < all.len() {
            all[byte] = guess_surprise(byte as u8);
            byte += 1;
        }
        all
    };
    ALL[usize::from(byte)].into()
}

const fn guess_surprise(byte: u8) -> u8 {
    match byte.to_ascii_lowercase() {
        0 | b' ' => 1,
        b'e' | b't' | b'a' | b'o' | b'i' | b'n' | b's' | b'r' | b'0' | 0xff => 3,
        b'c' | b'd' | b'l' | b'm' | b'p' | b'h' | b'u' | b'1' | b'.' | b'/' | b'\r' | b'\n' | b'"' | 1 => 4,
        b'j' | b'q' | b'x' | b'z' => 6,
        b'a'..=b'z' | b'2'..=b'9' | b'=' | b':' | b'-' | b'<' | b'>' | b',' | b';' | b'(' | b')' | 2..=8 => 5,
        b'!'..=b'~' => 6,
        _ => 7,
    }
}

/// How often each four bytes occur among many literals. What many rules mention, such as `POST`
/// or `Mozilla`, is what much traffic holds.
pub struct Rarity {
    /// Twice the logarithm of each count.
    popularities: Box<[u8]>,
}

impl Rarity {
    const BITS: u32 = 19;

    pub fn learn<'a>(literals: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let mut counts = vec![0_u16; 1 << Self::BITS];
        for slot in literals.into_iter().flat_map(Self::slots) {
            let count = &mut counts[slot];
            *count = count.saturating_add(1);
        }
        Self { popularities: counts.iter().map(|&count| (u64::from(count) + 1).pow(2).ilog2() as u8).collect() }
    }

    /// A literal that is shorter than a gram counts as one.
    fn slots(bytes: &[u8]) -> impl Iterator<Item = usize> {
        let short = (bytes.len() < 4).then(|| bytes.iter().fold(1, |word, &byte| word << 8 | u32::from(byte)));
        let grams = bytes.array_windows().map(|gram| u32::from_le_bytes(*gram) | FOLD).chain(short);
        grams.map(|gram| (gram.wrapping_mul(0x9e37_79b1) >> (32 - Self::BITS)) as usize)
    }

    /// Whether some thirty literals or more hold every part of it.
    pub fn is_commonplace(&self, bytes: &[u8]) -> bool {
        self.popularity(bytes) >= 10
    }

    fn popularity(&self, bytes: &[u8]) -> i32 {
        Self::slots(bytes).map(|slot| self.popularities[slot]).min().unwrap_or(0).into()
    }

    /// A score that is higher for rarer literals.
    pub fn of(&self, bytes: &[u8]) -> i32 {
        const ENOUGH: u32 = 60;
        let repeats = |at: usize| bytes[at.saturating_sub(2)..at].contains(&bytes[at]);
        let bits: u32 = (0..bytes.len().min(32)).map(|at| if repeats(at) { 1 } else { surprise(bytes[at]) }).sum();
        bits.min(ENOUGH) as i32 - 2 * self.popularity(bytes)
    }

    /// Whether `bytes` are so like a run of one byte that a run would hit them at every position.
    pub fn floods(bytes: &[u8]) -> bool {
        let varied = bytes.windows(bytes.len().clamp(1, 4)).filter(|gram| !is_folded_run(gram));
        varied.count() < bytes.len().saturating_sub(3).clamp(1, 2)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_many_literals_share_counts_as_common() {
        let rarity = Rarity::learn(std::iter::repeat_n(&b"User-Agent: Mozilla"[..], 500));
        assert!(rarity.of(b"evil.exe") > rarity.of(b"user-agent: mozilla"));
        assert!(rarity.of(b"\x91\xf3\x88\xc2") > rarity.of(b"\0\0\0\0\0\0\0\0"));
    }

    #[test]
    fn runs_flood() {
        assert!(Rarity::floods(b"\x90\x90\x90\x90\x90\x90"));
        assert!(Rarity::floods(b"AAAAAAAB"));
        assert!(Rarity::floods(b"x"));
        assert!(!Rarity::floods(b"AAAAAABB"));
        assert!(!Rarity::floods(b"MZ"));
    }
}
