//! Messages that wait until the broker has confirmed them.
//!
//! Every batch is written here first, so a crash loses none that was in flight. The [`Spool`] is a row of numbered
//! files, of which the newest grows and the oldest is removed once it has been confirmed. The [`Outbox`] shares it
//! between the threads that write and the one that sends.

mod batch;
mod bookmark;
mod outbox;
mod segment;
mod store;
#[cfg(test)]
mod tests;

pub use self::batch::Batch;
pub use self::outbox::{Outbox, Pace};
pub use self::store::{SMALLEST_LIMIT, Spool, Ticket};
