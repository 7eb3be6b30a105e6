//! The typed form of a rule: plain data that means the same whichever dialect it was written in.
//!
//! A rule matches when its header, `flow`, `packet_tests`, the tests among its `state`, its
//! `sections`, `field_tests`, `file_tests` and `scripts` all hold.

mod check;
mod integer;
mod packet;
mod rule;
mod section;
mod sets;
mod state;
mod threshold;

pub use check::*;
pub use integer::*;
pub use packet::*;
pub use rule::*;
pub use section::*;
pub use sets::*;
pub use state::*;
pub use threshold::*;
