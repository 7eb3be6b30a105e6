//! `weird.log`: the events of decoders, streams and parsers, under the names that EVE's anomalies have.

use foldhash::HashMap;
use protocols::zeek::{Connection, Logs, Spelled, Table};
use wire::Timestamp;

/// A worker logs this many events of one name in a window, and after that one in this many.
const SAMPLING: u64 = 1000;
const WINDOW_SECONDS: u64 = 600;

/// For each name, the end of its window and its count in it.
#[derive(Default)]
pub struct Weirds(HashMap<&'static str, (Timestamp, u64)>);

impl Weirds {
    /// `source` is the layer or protocol that raised it.
    pub fn note(
        &mut self,
        time: Timestamp,
        id: Option<&Connection>,
        name: &'static str,
        source: &str,
        logs: &mut dyn Logs,
    ) {
        let (until, count) = self.0.entry(name).or_default();
        if time >= *until {
            (*until, *count) = (time.plus_seconds(WINDOW_SECONDS), 0);
        }
        *count += 1;
        if *count > SAMPLING && !count.is_multiple_of(SAMPLING) {
            return;
        }
        logs.row(Table::Weird, time, &mut |row| {
            match id {
                Some(id) => id.write_id(row),
                None => _ = row.skip(5),
            }
            row.put(name).skip(1).put(false).put("lapwing");
            row.put(Spelled(|out: &mut Vec<u8>| out.extend(source.bytes().map(|letter| letter.to_ascii_uppercase()))));
        });
    }
}
