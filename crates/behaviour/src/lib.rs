//! Detection by behaviour: counts over windows of time, keyed by host, and the detectors that judge them.
//!
//! | Folder | Its job |
//! |---|---|
//! | `observe` | Each worker turns its flows and transactions into counts, with no lock |
//! | `windows` | Bounded counts and sketches that add up the same in any order, across workers or sensors |
//! | `detectors` | Added-up windows to findings. They see no packet. |

mod detectors;
mod observe;
pub mod windows;

pub use detectors::{Finding, Judge, Measure, Memory};
pub use observe::{Behaviour, HomeNet, Observer, Outlet};
