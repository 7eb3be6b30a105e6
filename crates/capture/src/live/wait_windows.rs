//! Sleeping until frames may have come, on Windows, whose libpcap has no descriptor to wait on.

use std::convert::Infallible;
use std::time::Duration;

use super::Source;

const PAUSE: Duration = Duration::from_millis(1);

pub type Descriptor<'a> = &'a Infallible;

pub fn wait_for_frames<'a>(_: impl Iterator<Item = &'a dyn Source>, patience: Duration) {
    std::thread::sleep(patience.min(PAUSE));
}
