//! The bulk API's request, and what its answer says of each record.

use serde::Deserialize;

use crate::records::Record;

/// Leaves out of the answer all that is not needed.
pub const PATH: &str = "_bulk?filter_path=items.index.status,items.index.error";
pub const CONTENT_TYPE: &str = "application/x-ndjson";

/// A body for as many of the records as fit in `room` bytes, and at least for one. Gives how many those are.
///
/// A record's index and id follow from the record alone, so a repeat replaces its own copy. `create` would be cheaper
/// for a repeat, but its refusal does not say that the first copy is safely on disk.
pub fn request(records: &[Record<'_>], prefix: &str, room: usize) -> (Vec<u8>, usize) {
    let mut body = Vec::new();
    for (count, Record { id, time, json, .. }) in records.iter().enumerate() {
        let action =
            format!(r#"{{"index":{{"_index":"{prefix}-events-{}","_id":"{id}"}}}}"#, time.strftime("%Y.%m.%d"));
        let lines = [action.as_str(), "\n", json, "\n"];
        if count > 0 && body.len() + lines.map(str::len).iter().sum::<usize>() > room {
            return (body, count);
        }
        lines.iter().for_each(|part| body.extend_from_slice(part.as_bytes()));
    }
    (body, records.len())
}

pub enum Verdict {
    Stored,
    Repeated,
    /// It would fail in the same way each time.
    Never(String),
    Later(String),
}

#[derive(Deserialize)]
struct Answer {
    items: Vec<Action>,
}

#[derive(Deserialize)]
struct Action {
    index: Item,
}

#[derive(Deserialize)]
struct Item {
    status: u16,
    #[serde(default)]
    error: Cause,
}

#[derive(Default, Deserialize)]
struct Cause {
    #[serde(rename = "type")]
    kind: String,
    reason: Option<String>,
    caused_by: Option<Box<Cause>>,
}

/// In the order of the request.
pub fn verdicts(answer: &[u8]) -> serde_json::Result<Vec<Verdict>> {
    Ok(serde_json::from_slice::<Answer>(answer)?.items.into_iter().map(|action| action.index.verdict()).collect())
}

impl Item {
    fn verdict(self) -> Verdict {
        let why = || {
            let causes = std::iter::successors(Some(&self.error), |cause| cause.caused_by.as_deref());
            let reasons: Vec<_> = causes.filter_map(|cause| cause.reason.as_deref()).collect();
            format!("OpenSearch answers {} {}: {}", self.status, self.error.kind, reasons.join(": "))
        };
        let is_of_one_index = self.error.reason.as_ref().is_some_and(|reason| reason.starts_with("index ["));
        match (self.status, self.error.kind.as_str()) {
            (201, _) => Verdict::Stored,
            (200, _) => Verdict::Repeated,
            // The cluster has as many shards as it allows, which is no fault of the record's.
            (400, "validation_exception") => Verdict::Later(why()),
            (400, _) => Verdict::Never(why()),
            // An old day's index that was made read-only must not hold up today's.
            (403, "cluster_block_exception") if is_of_one_index => Verdict::Never(why()),
            _ => Verdict::Later(why()),
        }
    }
}
