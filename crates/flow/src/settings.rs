//! The settings of the flow table. The defaults are those of the stock `suricata.yaml`.

use wire::protocol;

use crate::FlowState;

#[derive(Clone, Debug)]
pub struct FlowSettings {
    /// `flow.memcap`: the bytes that one table may use.
    pub memcap: u64,
    /// The bytes that others keep for each flow, which count towards the cap too.
    pub kept_elsewhere: u64,
    /// `flow.emergency-recovery`: the percentage of a full table that must be free to end an emergency.
    pub emergency_recovery: u8,
    pub timeouts: FlowTimeouts,
    pub emergency_timeouts: FlowTimeouts,
    /// `vlan.use-for-tracking`.
    pub track_vlans: bool,
    /// `decoder.recursion-level.use-for-tracking`.
    pub track_tunnel_depth: bool,
}

/// `flow-timeouts`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FlowTimeouts {
    pub tcp: Timeouts,
    pub udp: Timeouts,
    pub icmp: Timeouts,
    pub default: Timeouts,
}

/// The seconds without a packet after which a flow ends, in each state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timeouts {
    pub new: u32,
    pub established: u32,
    pub closed: u32,
    pub bypassed: u32,
}

impl FlowTimeouts {
    #[inline]
    pub(crate) fn seconds(&self, protocol: u8, state: FlowState) -> u32 {
        let timeouts = match protocol {
            protocol::TCP => &self.tcp,
            protocol::UDP => &self.udp,
            protocol::ICMP => &self.icmp,
            _ => &self.default,
        };
        match state {
            FlowState::New => timeouts.new,
            FlowState::Established => timeouts.established,
            FlowState::Closed => timeouts.closed,
            FlowState::Bypassed => timeouts.bypassed,
        }
    }
}

impl Default for FlowSettings {
    fn default() -> Self {
        let with_tcp = |tcp, other| FlowTimeouts { tcp, udp: other, icmp: other, default: other };
        Self {
            memcap: 128 << 20,
            kept_elsewhere: 0,
            emergency_recovery: 30,
            timeouts: with_tcp(
                Timeouts { new: 60, established: 600, closed: 60, bypassed: 100 },
                Timeouts { new: 30, established: 300, closed: 0, bypassed: 100 },
            ),
            emergency_timeouts: with_tcp(
                Timeouts { new: 5, established: 100, closed: 10, bypassed: 50 },
                Timeouts { new: 10, established: 100, closed: 0, bypassed: 50 },
            ),
            track_vlans: true,
            track_tunnel_depth: true,
        }
    }
}
