//! What is measured in a trial.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// A trial has only those that apply to it.
pub type Measures = BTreeMap<Measure, f64>;

macro_rules! measures {
    ($($variant:ident $name:literal $title:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum Measure {
            $(#[serde(rename = $name)] $variant,)*
        }

        impl Measure {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// In plans, and as a column of results.csv.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// On charts and tables.
            pub fn title(self) -> &'static str {
                match self { $(Self::$variant => $title,)* }
            }
        }
    };
}

measures! {
    LossPercent "loss-percent" "Packets lost, %",
    Mbps "reached-mbps" "Rate reached, Mb/s",
    Pps "reached-pps" "Rate reached, frames/s",
    PacePercent "pace-percent" "Rate reached, % of that asked",
    InspectedMbps "inspected-mbps" "Inspected, Mb/s",
    Sent "sent" "Frames sent",
    Received "received" "Frames received",
    Inspected "inspected" "Frames inspected",
    Forwarded "forwarded" "Frames forwarded",
    EnginePackets "engine-packets" "Frames that the engine counted",
    LinkLost "link-lost" "Frames lost on the link",
    KernelLost "kernel-lost" "Frames lost in the kernel",
    EngineLost "engine-lost" "Frames lost in the engine",
    UserPercent "user-percent" "User CPU, % of a core",
    SystemPercent "system-percent" "System CPU, % of a core",
    SoftirqPercent "softirq-percent" "Softirq, % of a core",
    UserUsPerPacket "user-us-per-packet" "User CPU per packet, µs",
    CpuUsPerPacket "cpu-us-per-packet" "CPU per packet, µs",
    MemoryMb "memory-mb" "Memory, MB",
    Alerts "alerts" "Alerts",
    AlertsPerSecond "alerts-per-second" "Alerts a second",
    Attacks "attacks" "Attacks sent",
    Detected "detected" "Attacks detected",
    Missed "missed" "Attacks missed",
    MissedUnderLoad "missed-under-load" "Attacks missed only under load",
    MissedPercent "missed-percent" "Attacks missed, %",
    FalseAlerts "false-alerts" "False alerts",
    FalseUnderLoad "false-under-load" "False alerts only under load",
    LatencyP50Us "latency-p50-us" "Median latency, µs",
    LatencyP90Us "latency-p90-us" "90th percentile latency, µs",
    LatencyP99Us "latency-p99-us" "99th percentile latency, µs",
    LatencyMaxUs "latency-max-us" "Worst latency, µs",
    ElapsedSeconds "elapsed-seconds" "Time, s",
    DrainSeconds "drain-seconds" "Time to clear the backlog, s",
    StartSeconds "start-seconds" "Start-up, s",
    Rules "rules" "Rules given",
}
