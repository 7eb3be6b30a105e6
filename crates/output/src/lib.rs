//! Log records and where they go.
//!
//! [`Outputs`] is opened once from the settings. Each worker takes a [`Logger`] from it and shows it
//! what happens, through the borrowed views of `view.rs`. A kind of output is one [`writer::Writer`]
//! and one row in `outputs.rs`, and all of them write through `sink`.

mod certificates;
mod eve;
mod fast;
mod fields;
mod logger;
mod outputs;
mod pcap;
mod setup;
mod sink;
mod stats;
mod store;
mod tcp_data;
mod tuple;
mod unified2;
mod view;
mod writer;
mod zeek;

pub use fast::write_time as write_legacy_time;
pub use logger::Logger;
pub use outputs::{Environment, FrameFilter, HomeNet, Needs, OutputError, Outputs, Warn};
pub use protocols::zeek::Connection;
pub use sink::{Carried, Carrier};
pub use stats::{Counter, RuleCounts, Stats};
pub use tuple::protocol_name;
pub use view::{FlowEnd, FlowView, Inspected, PacketView, Pseudo, Source};
pub use zeek::{ColumnType, ConnSlot, CustomLog, Notice, TrafficLogs, Value};
