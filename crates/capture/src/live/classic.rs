//! Classic BPF, the language of socket filters.

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, sock_filter};

pub const ACCEPT: sock_filter = step(BPF_RET | BPF_K, u32::MAX);
pub const REFUSE: sock_filter = step(BPF_RET | BPF_K, 0);

/// Goes before a filter, to keep from it what this machine sends.
pub const SKIP_OUTGOING: [sock_filter; 3] = [
    step(BPF_LD | BPF_W | BPF_ABS, (libc::SKF_AD_OFF + libc::SKF_AD_PKTTYPE) as u32),
    jump(BPF_JEQ, libc::PACKET_OUTGOING as u32, 0, 1),
    REFUSE,
];

pub const fn step(code: u32, k: u32) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: 0, k }
}

/// Tests the accumulator against `k`, and skips as many steps as the outcome says.
pub const fn jump(test: u32, k: u32, if_true: u8, if_false: u8) -> sock_filter {
    sock_filter { code: (BPF_JMP | test | BPF_K) as u16, jt: if_true, jf: if_false, k }
}
