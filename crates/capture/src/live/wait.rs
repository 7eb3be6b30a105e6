//! Sleeping until frames come.

use std::time::Duration;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use smallvec::SmallVec;

use super::Source;

pub type Descriptor<'a> = std::os::fd::BorrowedFd<'a>;

/// A descriptor with an error is always ready, until its source next looks at it.
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(1);

/// Returns when one of the sources may have frames, and after `patience` at the latest.
pub fn wait_for_frames<'a>(sources: impl Iterator<Item = &'a dyn Source>, patience: Duration) {
    let descriptors = sources.map(|source| Some(PollFd::new(source.descriptor()?, PollFlags::POLLIN)));
    let Some(mut descriptors) = descriptors.collect::<Option<SmallVec<[_; 4]>>>() else {
        return std::hint::spin_loop();
    };
    let ready = poll(&mut descriptors, PollTimeout::try_from(patience).unwrap_or(PollTimeout::MAX));
    let has_frames = |descriptor: &PollFd<'_>| descriptor.revents().is_some_and(|got| got.contains(PollFlags::POLLIN));
    if ready != Ok(0) && !descriptors.iter().any(has_frames) {
        std::thread::sleep(PAUSE_AFTER_ERROR);
    }
}
