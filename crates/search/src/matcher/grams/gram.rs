//! Up to four bytes as one number.

use crate::rarity::FOLD;

pub const MULTIPLIER: u32 = 0x9e37_79b1;

/// The bits that fold case, and blank the bytes past a gram's width.
#[derive(Clone, Copy)]
pub struct Folding(pub u32);

impl Folding {
    pub fn of_width(width: usize) -> Self {
        Self(FOLD | u32::MAX.unbounded_shl(8 * width as u32))
    }

    /// The folded gram at `at`. Bytes past the end count as zeros.
    #[inline]
    pub fn gram(self, bytes: &[u8], at: usize) -> u32 {
        self.0
            | match bytes.get(at..at + 4) {
                Some(&[a, b, c, d]) => u32::from_le_bytes([a, b, c, d]),
                _ => padded(bytes, at),
            }
    }
}

#[cold]
fn padded(bytes: &[u8], at: usize) -> u32 {
    bytes.iter().skip(at).rfold(0, |gram, &byte| gram << 8 | u32::from(byte))
}

#[inline]
pub fn hash(gram: u32) -> u32 {
    gram.wrapping_mul(MULTIPLIER)
}
