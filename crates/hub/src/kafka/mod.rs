//! Reading from Kafka and writing to it, as a hub does.

mod outbox;
mod reader;
mod site;

pub use self::outbox::{Outbox, Rejection};
pub use self::reader::Reader;
pub use self::site::Site;
