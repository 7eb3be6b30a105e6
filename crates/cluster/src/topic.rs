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
}

impl Topic {
    /// In the order of their declaration, by which the spool numbers them.
    pub const ALL: [Self; 5] = [Self::Events, Self::Zeek, Self::Windows, Self::Sensors, Self::Rules];

    pub(crate) fn suffix(self) -> &'static str {
        match self {
            Self::Events => "events",
            Self::Zeek => "zeek",
            Self::Windows => "windows",
            Self::Sensors => "sensors",
            Self::Rules => "rules",
        }
    }

    /// How many partitions it is created with, where the settings ask for `wanted`.
    pub fn partitions(self, wanted: u16) -> u16 {
        match self {
            Self::Events | Self::Zeek => wanted,
            Self::Windows => wanted.min(SHARDS.into()),
            Self::Sensors | Self::Rules => 1,
        }
    }

    /// Kafka's settings for it. Compaction leaves the newest segment alone, so those are kept to an hour.
    pub fn properties(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Events | Self::Zeek | Self::Windows => &[("cleanup.policy", "delete")],
            Self::Sensors | Self::Rules => {
                &[("cleanup.policy", "compact"), ("segment.ms", "3600000"), ("min.cleanable.dirty.ratio", "0.1")]
            }
        }
    }
}
