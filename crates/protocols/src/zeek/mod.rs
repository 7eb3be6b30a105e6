//! What a protocol needs to write its Zeek log, as `record.rs` is what it needs for EVE.

mod row;

pub use self::row::{Cell, Hex, Interval, Layout, List, Row};
