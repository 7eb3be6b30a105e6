//! A finding as an EVE record.

use behaviour::Finding;
use cluster::format::{RecordId, Run};
use jiff::tz::TimeZone;
use protocols::{Clock, Record};
use sha2::{Digest, Sha256};

/// Its id and its JSON. The id is a digest of the rest, and neither depends on which hub makes them.
pub fn record(finding: &Finding) -> (String, Vec<u8>) {
    let render = |id: Option<&str>| {
        let mut json = Vec::new();
        Record::line(&mut json, |out| {
            finding.as_notice(|notice| {
                out.time("timestamp", notice.time, &mut Clock::new(TimeZone::UTC));
                notice.write_eve(out);
            });
            id.iter().for_each(|id| out.text("event_id", id));
        });
        json.trim_ascii_end().to_vec()
    };
    let digest = Sha256::digest(render(None));
    let word = |start: usize| u64::from_be_bytes(std::array::from_fn(|index| digest[start + index]));
    let id = RecordId { run: Run(word(0)), serial: word(8) }.to_string();
    let json = render(Some(&id));
    (id, json)
}
