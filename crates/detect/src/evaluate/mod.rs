//! Whether a rule holds, given the packet or the bytes. Nothing here knows when or why it is asked.

mod ber;
mod conditions;
mod files;
mod numbers;
mod packet;
mod steps;
mod transforms;

pub use conditions::{Surroundings, header_holds, on_hosts};
pub use files::file_passes;
pub use numbers::byte_test_accepts;
pub use packet::{direction_of, number as packet_number, packet_test};
pub use steps::{Machine, Notes};
pub use transforms::Transformer;
