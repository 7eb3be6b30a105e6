//! Whether a sensor of a cluster is still heard from.

use serde_json::{Value, json};
use store::Status;

/// A sensor is silent once this many of its statuses are missing, and no sooner than after that many seconds.
const MISSED: u64 = 3;
const LEAST_SILENCE: u64 = 30;

/// The status as the sensor gave it, with when it was `heard` and its `state`. `now` is in seconds since 1970.
pub fn judged(status: &Status, now: i64) -> Option<Value> {
    let Value::Object(mut said) = serde_json::from_str(status.json.as_ref()?).ok()? else { return None };
    let (heard, interval) = (status.heard / 1000, said.get("interval").and_then(Value::as_u64).unwrap_or(0));
    let state = match said.get("stopped") {
        Some(Value::Bool(true)) => "stopped",
        _ if now > heard.saturating_add_unsigned(interval.saturating_mul(MISSED).max(LEAST_SILENCE)) => "silent",
        _ => "running",
    };
    said.extend([("heard".into(), json!(heard)), ("state".into(), json!(state))]);
    Some(said.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn silence_is_measured_by_the_sensors_own_interval() {
        let state = |said: Value, seconds: i64| {
            let status = Status { sensor: "a".into(), heard: 1_000_000, json: Some(said.to_string()) };
            judged(&status, 1000 + seconds).unwrap()["state"].clone()
        };
        assert_eq!(state(json!({ "interval": 1 }), 30), "running");
        assert_eq!(state(json!({ "interval": 1 }), 31), "silent");
        assert_eq!(state(json!({ "interval": 60 }), 180), "running");
        assert_eq!(state(json!({ "interval": 60 }), 181), "silent");
        assert_eq!(state(json!({ "interval": 60, "stopped": true }), 181), "stopped");
    }
}
