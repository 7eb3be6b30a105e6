//! The topics, and what each is created with.

use crate::format::SHARDS;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Topic {
    /// EVE records.
    Events,
    /// Rows of Zeek's logs.
    Zeek,
    Windows,
    /// Each sensor's latest status.
    Sensors,
    Rules,
    /// What the hubs' detectors remember.
    Checkpoints,
    /// Messages that a hub could not use.
    Rejected,
}

impl Topic {
    /// All that sensors use, in the order of their declaration, by which the spool numbers them.
    pub const ALL: [Self; 5] = [Self::Events, Self::Zeek, Self::Windows, Self::Sensors, Self::Rules];

    pub(crate) fn suffix(self) -> &'static str {
        match self {
            Self::Events => "events",
            Self::Zeek => "zeek",
            Self::Windows => "windows",
            Self::Sensors => "sensors",
            Self::Rules => "rules",
            Self::Checkpoints => "checkpoints",
            Self::Rejected => "rejected",
        }
    }

    /// How many partitions it is created with, where the settings ask for `wanted`.
    pub fn partitions(self, wanted: u16) -> u16 {
        match self {
            Self::Events | Self::Zeek => wanted,
            Self::Windows | Self::Checkpoints => wanted.min(SHARDS.into()),
            Self::Sensors | Self::Rules | Self::Rejected => 1,
        }
    }

    /// Kafka's settings for it. Compaction leaves the newest segment alone, so those are kept to an hour.
    pub fn properties(self) -> &'static [(&'static str, &'static str)] {
        const DELETE: (&str, &str) = ("cleanup.policy", "delete");
        const COMPACT: (&str, &str) = ("cleanup.policy", "compact");
        const HOURLY: (&str, &str) = ("segment.ms", "3600000");
        const EAGER: (&str, &str) = ("min.cleanable.dirty.ratio", "0.1");
        // Whether a sensor is silent must not depend on its own clock.
        const BROKERS_TIME: (&str, &str) = ("message.timestamp.type", "LogAppendTime");
        match self {
            Self::Events | Self::Zeek | Self::Checkpoints | Self::Rejected => &[DELETE],
            Self::Windows => &[DELETE, BROKERS_TIME],
            Self::Sensors => &[COMPACT, HOURLY, EAGER, BROKERS_TIME],
            Self::Rules => &[COMPACT, HOURLY, EAGER],
        }
    }
}
