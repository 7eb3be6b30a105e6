//! What rules remember: for a packet, for a flow, and across flows.

mod flow;
mod shared;
mod tags;
mod thresholds;
mod variables;

pub use self::flow::FlowState;
pub(crate) use self::flow::Remembered;
pub use shared::HostBits;
pub(crate) use shared::Shared;
pub(crate) use tags::Tags;
pub(crate) use thresholds::{Allowance, Tally};
pub use variables::{Name, Variables};
pub(crate) use variables::{Text, assign};

/// Puts workers in packet order before they touch state that spans flows, so that the number of
/// threads never changes a result.
pub trait Gate: Send {
    /// Returns once no other worker has an earlier packet left to inspect.
    fn wait_turn(&self);
}

/// The gate of a lone worker.
#[derive(Clone, Copy)]
pub struct Ungated;

impl Gate for Ungated {
    fn wait_turn(&self) {}
}
