//! Systems other than Linux, where only libpcap captures.

use std::io;

use super::{Link, LinkState, Losses};

/// Nothing is known of the interface. If it goes, its source fails, and it is opened anew.
pub struct SystemLink;

impl SystemLink {
    pub fn new(_: &str) -> io::Result<Self> {
        Ok(Self)
    }
}

impl Link for SystemLink {
    fn state(&mut self) -> LinkState {
        LinkState::Up
    }

    fn take_losses(&mut self) -> Losses {
        Losses::default()
    }
}
