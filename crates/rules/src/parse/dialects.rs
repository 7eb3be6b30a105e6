//! Sets of dialects, and what a keyword tells of them.

use crate::Dialect;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Dialects(u8);

impl Dialects {
    pub const SURICATA: Self = Self::only(Dialect::Suricata);
    pub const SNORT2: Self = Self::only(Dialect::Snort2);
    pub const SNORT3: Self = Self::only(Dialect::Snort3);
    pub const SNORT: Self = Self(Self::SNORT2.0 | Self::SNORT3.0);
    pub const NOT_SNORT2: Self = Self(Self::SURICATA.0 | Self::SNORT3.0);
    pub const NOT_SNORT3: Self = Self(Self::SURICATA.0 | Self::SNORT2.0);
    pub const ALL: Self = Self(Self::SURICATA.0 | Self::SNORT.0);

    const fn only(dialect: Dialect) -> Self {
        Self(1 << dialect as u8)
    }

    pub fn contains(self, dialect: Dialect) -> bool {
        self.0 & Self::only(dialect).0 != 0
    }

    /// Evidence that contradicts what came before it is ignored.
    pub fn narrow(&mut self, to: Self) {
        if self.0 & to.0 != 0 {
            self.0 &= to.0;
        }
    }

    pub fn is_settled(self) -> bool {
        self.0.is_power_of_two()
    }
}

/// What the order of a rule's keywords says about its dialect.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Content,
    /// Any other check of a buffer.
    Check,
    /// Comes before its checks in Snort 3, and after a content elsewhere.
    HttpBuffer,
    Other,
}
