//! Frames that must outlive their place in a queue.

use wire::Frame;

use super::{Arrival, Arrivals};

/// A batch that owns its bytes.
#[derive(Debug, Default)]
pub struct Copies {
    bytes: Vec<u8>,
    /// Each frame without its data, and the length of that.
    frames: Vec<(Arrival<'static>, usize)>,
}

impl Copies {
    pub fn push(&mut self, Arrival { frame, checksum }: &Arrival<'_>) {
        self.bytes.extend_from_slice(frame.data);
        self.frames.push((Arrival { frame: Frame { data: &[], ..*frame }, checksum: *checksum }, frame.data.len()));
    }

    pub fn len(&self) -> usize {
        self.frames.len()
    }

    pub fn is_empty(&self) -> bool {
        self.frames.is_empty()
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.frames.clear();
    }

    pub fn arrivals(&self) -> Arrivals<'_> {
        let mut rest = &self.bytes[..];
        let restore = |&(arrival, length): &(Arrival<'_>, usize)| {
            let data = rest.split_off(..length).unwrap_or_default();
            Arrival { frame: Frame { data, ..arrival.frame }, checksum: arrival.checksum }
        };
        self.frames.iter().map(restore).collect()
    }
}
