//! The addresses that Zeek counts as local whatever the site's own networks are.

use wire::Address;

const fn v4(octets: [u8; 4], bits: u32) -> (u32, u32) {
    (u32::from_be_bytes(octets), u32::MAX << (32 - bits))
}

/// IANA's special-purpose blocks that are not reachable from everywhere, as networks and masks.
#[rustfmt::skip]
const PRIVATE_V4: [(u32, u32); 15] = [
    v4([0, 0, 0, 0], 8), v4([10, 0, 0, 0], 8), v4([100, 64, 0, 0], 10), v4([127, 0, 0, 0], 8), v4([169, 254, 0, 0], 16),
    v4([172, 16, 0, 0], 12), v4([192, 0, 0, 0], 24), v4([192, 0, 2, 0], 24), v4([192, 168, 0, 0], 16),
    v4([198, 18, 0, 0], 15), v4([198, 51, 100, 0], 24), v4([203, 0, 113, 0], 24), v4([224, 0, 0, 0], 24),
    v4([239, 0, 0, 0], 8), v4([240, 0, 0, 0], 4),
];

/// As the upper half of a network, and its length.
#[rustfmt::skip]
const PRIVATE_V6: [(u64, u32); 7] = [
    (0x0064_ff9b_0001 << 16, 48), (0x0100 << 48, 64), (0x2001 << 48, 23), (0x2001_0db8 << 32, 32), (0xfc00 << 48, 7),
    (0xfe80 << 48, 10), (0xfec0 << 48, 10),
];

#[inline]
pub fn is_private(address: Address) -> bool {
    let number = address.as_u128();
    if address.is_ipv4() {
        return PRIVATE_V4.iter().fold(false, |found, &(network, mask)| found | (number as u32 & mask == network));
    }
    number <= 1 || PRIVATE_V6.iter().any(|&(network, bits)| ((number >> 64) as u64 ^ network) >> (64 - bits) == 0)
}
