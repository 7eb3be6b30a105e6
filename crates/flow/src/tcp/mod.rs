//! TCP: following connections and putting their streams back together.
//!
//! A [`Tracker`] takes a worker's segments. It checks each against the flow's [`TcpSession`] (`handshake`, `transfer`,
//! `closing`) and stores the data of those that the receiver would accept (`reassembly`). Each direction's [`Stream`]
//! has two readers: the application layer (`delivery`) and raw inspection (`raw`). What both have passed is freed.

mod buffer;
mod closing;
mod coverage;
mod delivery;
mod event;
mod handshake;
mod inline;
mod opening;
mod raw;
mod reassembly;
mod segment;
mod sender;
mod session;
mod settings;
mod stream;
#[cfg(test)]
mod tests;
mod tracker;
mod transfer;

pub use delivery::Delivery;
pub use event::{StreamEvent, StreamEvents};
pub(crate) use handshake::starts_anew;
pub use raw::Reach;
pub use session::{TcpSession, TcpState};
pub use settings::{TcpSettings, UrgentPolicy};
pub use stream::{Chunk, Stream};
pub use tracker::{Refusal, TcpCounters, Tracked, Tracker};
