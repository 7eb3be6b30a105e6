//! Base64 as rules decode it, with their three degrees of leniency.

use rules::Base64Mode;

/// Decodes as much as the mode allows. A last group that is short gives the bytes it has whole.
pub fn decode(input: &[u8], mode: Base64Mode, out: &mut Vec<u8>) {
    let (mut bits, mut count) = (0_u32, 0);
    for &byte in input {
        let digit = match byte {
            b'A'..=b'Z' => byte - b'A',
            b'a'..=b'z' => byte - b'a' + 26,
            b'0'..=b'9' => byte - b'0' + 52,
            b'+' => 62,
            b'/' => 63,
            b'=' => {
                count = 0;
                continue;
            }
            _ => match mode {
                Base64Mode::Rfc2045 => continue,
                Base64Mode::Rfc4648 => return,
                Base64Mode::Strict => return out.clear(),
            },
        };
        (bits, count) = (bits << 6 | u32::from(digit), count + 6);
        if count >= 8 {
            count -= 8;
            out.push((bits >> count) as u8);
        }
    }
    if mode == Base64Mode::Strict && !input.len().is_multiple_of(4) {
        out.clear();
    }
}
