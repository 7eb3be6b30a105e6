//! The `stream` settings. The defaults are those of the stock `suricata.yaml`.

use crate::{OsPolicies, PerDirection};

/// What becomes of a segment with the URG flag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UrgentPolicy {
    /// The flag is ignored.
    Inline,
    /// The segment is refused.
    Drop,
    /// Its last byte is taken out of the stream.
    OutOfBand,
    /// Its last byte leaves a gap.
    Gap,
}

impl UrgentPolicy {
    pub const NAMES: [(&str, Self); 4] =
        [("inline", Self::Inline), ("drop", Self::Drop), ("oob", Self::OutOfBand), ("gap", Self::Gap)];
}

#[derive(Clone, Debug)]
pub struct TcpSettings {
    /// The bytes that one tracker's sessions may use.
    pub memcap: u64,
    /// The bytes that one tracker's stream data may use.
    pub reassembly_memcap: u64,
    pub midstream: bool,
    pub async_oneside: bool,
    /// Whether data is inspected as it arrives, and not once it is acknowledged.
    pub inline: bool,
    /// Whether invalid segments are dropped when inline.
    pub drop_invalid: bool,
    /// Whether a flow is bypassed at its depth.
    pub bypass: bool,
    /// Whether to count the acknowledged bytes that were never seen.
    pub measures_coverage: bool,
    /// Whether every host's timestamps are judged as Linux does, which lets them go back by one.
    pub liberal_timestamps: bool,
    pub max_syn_queued: u8,
    pub max_synack_queued: u8,
    /// How much of each direction is reassembled; 0 is no limit.
    pub depth: u32,
    pub chunk_size: PerDirection<u16>,
    /// Whether streams are kept for raw inspection.
    pub raw: bool,
    /// Whether streams are kept until a log has copied them.
    pub logged: bool,
    /// Most widely separated parts that a stream may have at once; 0 is no limit.
    pub max_regions: u16,
    pub urgent: UrgentPolicy,
    /// Takes over from [`UrgentPolicy::OutOfBand`] after 65,535 such bytes in one direction.
    pub urgent_limit: UrgentPolicy,
    pub os_policies: OsPolicies,
}

impl Default for TcpSettings {
    fn default() -> Self {
        Self {
            memcap: 64 << 20,
            reassembly_memcap: 256 << 20,
            midstream: false,
            async_oneside: false,
            inline: false,
            drop_invalid: true,
            bypass: false,
            measures_coverage: false,
            liberal_timestamps: true,
            max_syn_queued: 10,
            max_synack_queued: 5,
            depth: 1 << 20,
            chunk_size: PerDirection::new(2560, 2560),
            raw: true,
            logged: false,
            max_regions: 8,
            urgent: UrgentPolicy::OutOfBand,
            urgent_limit: UrgentPolicy::Drop,
            os_policies: OsPolicies::default(),
        }
    }
}
