//! One event that has been checked, and what a store does with such.

use std::borrow::Cow;

use cluster::format::RecordId;
use cluster::kafka::rdkafka::Message;
use cluster::kafka::rdkafka::message::OwnedMessage;
use jiff::Timestamp;
use serde::Deserialize;

use super::zeek;
use crate::Error;
use crate::kafka::Rejection;

pub struct Record<'a> {
    pub message: &'a OwnedMessage,
    pub id: RecordId,
    pub time: Timestamp,
    /// Its `event_type`.
    pub kind: String,
    /// An object on one line.
    pub json: Cow<'a, str>,
}

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    timestamp: Cow<'a, str>,
    event_type: String,
}

impl<'a> Record<'a> {
    /// Fails with the reason why no store could take it.
    pub fn read(message: &'a OwnedMessage, is_zeek: bool) -> Result<Self, String> {
        let id = RecordId::from_key(message.key().unwrap_or_default()).map_err(|error| error.to_string())?;
        let text = str::from_utf8(message.payload().unwrap_or_default()).map_err(|_| "it is not UTF-8")?.trim_ascii();
        if !text.starts_with('{') {
            return Err("it is not a JSON object".into());
        }
        let json: Cow<'_, str> = if is_zeek { zeek::as_eve(text)?.into() } else { text.into() };
        let Envelope { timestamp, event_type: kind } =
            serde_json::from_str(&json).map_err(|error| format!("it is not an EVE record: {error}"))?;
        let time = timestamp.parse().map_err(|_| "it has no valid timestamp")?;
        // In JSON a line can end only between tokens.
        let json = if json.contains('\n') { json.replace('\n', " ").into() } else { json };
        Ok(Self { message, id, time, kind, json })
    }
}

#[derive(Default)]
pub struct Outcome<'a> {
    pub stored: usize,
    /// Those that the store had already.
    pub repeated: usize,
    pub rejected: Vec<Rejection<'a>>,
}

pub trait Destination {
    /// Moves records from `pending` to `outcome`. After a passing error it is called again with those that are left.
    fn write<'a>(&mut self, pending: &mut Vec<Record<'a>>, outcome: &mut Outcome<'a>) -> Result<(), Error>;
}

#[cfg(test)]
impl Record<'_> {
    /// The message that a sensor would send.
    pub fn message(serial: usize, value: impl Into<Vec<u8>>) -> OwnedMessage {
        let (key, time) = (format!("1-ab-{serial}").into(), cluster::kafka::rdkafka::Timestamp::NotAvailable);
        OwnedMessage::new(Some(value.into()), Some(key), "events".into(), time, 0, 0, None)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn what_no_store_could_take_is_refused_with_its_cause() {
        let cases: [(&[u8], _); 6] = [
            (b"\xff", "UTF-8"),
            (br#"["2024-01-01T00:00:00Z", "alert"]"#, "object"),
            (br#"{"timestamp": "2024-01-01T00:00:00Z"}"#, "event_type"),
            (br#"{"timestamp": "noon", "event_type": "a"}"#, "timestamp"),
            (b"{\"timestamp\": \"2024-01-01T00:00:00Z\", \"event_type\": \"a\"}\n{}", "trailing"),
            (b"", "object"),
        ];
        for (value, cause) in cases {
            let reason = Record::read(&Record::message(1, value), false).err().unwrap();
            assert!(reason.contains(cause), "{reason}");
        }
    }

    #[test]
    fn a_record_is_brought_onto_one_line() {
        let message = Record::message(1, "{\n\"timestamp\": \"2024-01-01T01:00:00+0100\",\n\"event_type\": \"a\"}\n");
        let record = Record::read(&message, false).unwrap();
        assert_eq!((record.json.lines().count(), record.time.as_second()), (1, 1_704_067_200));
    }

    #[test]
    fn a_zeek_row_gets_an_envelope() {
        let row = json!({ "ts": 1_700_000_000.000_001, "id.orig_h": "10.0.0.1", "id.resp_p": 80, "host": "example.org",
            "_path": "http", "_system_name": "north", "event_id": "1-ab-1" });
        let message = Record::message(1, row.to_string());
        let expected = json!({ "timestamp": "2023-11-14T22:13:20.000001+0000", "event_type": "zeek", "host": "north",
            "src_ip": "10.0.0.1", "dest_port": 80, "zeek": { "http": row }, "event_id": "1-ab-1" });
        assert_eq!(serde_json::from_str::<Value>(&Record::read(&message, true).unwrap().json).unwrap(), expected);
    }
}
