//! One worker's end of one EVE log.

use protocols::Record;

use super::envelope::{Envelope, Heading};
use crate::sink::Buffer;

/// Where one worker's records of one log are written.
pub struct Lines {
    pub envelope: Envelope,
    pub buffer: Buffer,
}

impl Lines {
    #[inline]
    pub fn write(&mut self, heading: Heading<'_>, body: impl FnOnce(&mut Record<'_>, &mut Envelope)) {
        self.buffer.record(heading.packet.packet.time, |out| self.envelope.on_packet(out, &heading, body));
    }
}
