//! A row of a Zeek log as an EVE record, so that both kinds are found by the same members.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

#[derive(Deserialize)]
struct Row<'a> {
    ts: f64,
    #[serde(rename = "_path")]
    log: String,
    #[serde(borrow, rename = "_system_name")]
    sensor: Option<&'a RawValue>,
    event_id: Option<&'a RawValue>,
    #[serde(rename = "id.orig_h")]
    src_ip: Option<&'a RawValue>,
    #[serde(rename = "id.orig_p")]
    src_port: Option<&'a RawValue>,
    #[serde(rename = "id.resp_h")]
    dest_ip: Option<&'a RawValue>,
    #[serde(rename = "id.resp_p")]
    dest_port: Option<&'a RawValue>,
}

#[derive(Serialize)]
struct Eve<'a> {
    timestamp: String,
    event_type: &'static str,
    #[serde(flatten)]
    shared: BTreeMap<&'static str, &'a RawValue>,
    /// The row lies below its log's name, since logs give columns of one name different types.
    zeek: BTreeMap<String, &'a RawValue>,
}

pub fn as_eve(text: &str) -> Result<String, String> {
    let unfit = |error| format!("it is not a row of a Zeek log: {error}");
    let (row, whole): (Row<'_>, _) =
        (serde_json::from_str(text).map_err(unfit)?, serde_json::from_str(text).map_err(unfit)?);
    let time = Timestamp::from_microsecond((row.ts * 1e6).round() as i64).map_err(|_| "it has no valid ts")?;
    let shared = [
        ("host", row.sensor),
        ("event_id", row.event_id),
        ("src_ip", row.src_ip),
        ("src_port", row.src_port),
        ("dest_ip", row.dest_ip),
        ("dest_port", row.dest_port),
    ];
    let eve = Eve {
        timestamp: time.strftime("%Y-%m-%dT%H:%M:%S%.6f%z").to_string(),
        event_type: "zeek",
        shared: shared.into_iter().filter_map(|(name, value)| Some((name, value?))).collect(),
        zeek: [(row.log, whole)].into(),
    };
    serde_json::to_string(&eve).map_err(unfit)
}
