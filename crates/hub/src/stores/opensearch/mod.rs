//! OpenSearch, through its bulk API: an index for each day, and a document for each record's id.

mod bulk;
mod client;
#[cfg(test)]
mod tests;

use protocols::Options;
use serde_json::{Value, json};
use ureq::http::{Method, StatusCode};

use self::bulk::Verdict;
use self::client::Client;
use crate::Error;
use crate::records::{Destination, Outcome, Record};

/// The bytes of one request: the most, and the least that back-pressure brings them down to.
const LARGEST_REQUEST: usize = 5 << 20;
const SMALLEST_REQUEST: usize = 16 << 10;
/// An index's name may have 255 bytes.
const LONGEST_PREFIX: usize = 200;

pub struct OpenSearch {
    client: Client,
    prefix: String,
    /// The bytes of the next request. They halve when OpenSearch is in trouble, and grow back up to `ceiling`.
    room: usize,
    ceiling: usize,
}

impl OpenSearch {
    /// Reads `opensearch`. `None` where it names no node.
    pub fn read(options: &dyn Options) -> Result<Option<Self>, Error> {
        let is_legal = |text: &str| {
            let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
            text.len() <= LONGEST_PREFIX
                && text.starts_with(is_plain)
                && text.chars().all(|c| is_plain(c) || "._-".contains(c))
        };
        let expected = "up to 200 small letters and digits, with `.`, `_` or `-` after the first";
        let prefix = options.parsed("opensearch.index-prefix", expected, |it| is_legal(it).then(|| it.to_owned()))?;
        let (prefix, room) = (prefix.unwrap_or_else(|| "lapwing".into()), LARGEST_REQUEST);
        Ok(Client::read(options)?.map(|client| Self { client, prefix, room, ceiling: room }))
    }

    /// Adds the index template, unless there is one of its name.
    pub fn prepare(&mut self) -> Result<(), Error> {
        let (name, template) = (format!("{}-events", self.prefix), include_str!("template.json"));
        let body = json!({ "index_patterns": [format!("{name}-*")], "template": template.parse::<Value>()? });
        let path = format!("_index_template/{name}?create=true");
        let answer = self.client.ask(Method::PUT, &path, ("application/json", body.to_string().as_bytes()))?;
        match answer.status {
            StatusCode::OK => {}
            StatusCode::BAD_REQUEST if String::from_utf8_lossy(&answer.body).contains("already exists") => {}
            StatusCode::BAD_REQUEST | StatusCode::FORBIDDEN => {
                log::warn!("going on without adding the index template {name}: {}", answer.complaint());
            }
            status if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => {
                return Err(Error::Passing(answer.complaint()));
            }
            _ => return Err(Error::Lasting(answer.complaint())),
        }
        Ok(())
    }

    /// Makes one request, for the first of the records.
    fn send<'a>(&mut self, pending: &mut Vec<Record<'a>>, outcome: &mut Outcome<'a>) -> Result<(), Error> {
        let (body, count) = bulk::request(pending, &self.prefix, self.room);
        let answer = self.client.ask(Method::POST, bulk::PATH, (bulk::CONTENT_TYPE, &body))?;
        let verdicts = match answer.status {
            StatusCode::PAYLOAD_TOO_LARGE if count == 1 => vec![Verdict::Never(answer.complaint())],
            StatusCode::PAYLOAD_TOO_LARGE => {
                self.ceiling = body.len() / 2;
                return Ok(());
            }
            StatusCode::OK => bulk::verdicts(&answer.body).unwrap_or_default(),
            _ => Vec::new(),
        };
        if verdicts.len() != count {
            return Err(Error::Passing(answer.complaint()));
        }
        let (mut verdicts, mut trouble) = (verdicts.into_iter(), None);
        pending.retain(|record| {
            match verdicts.next() {
                Some(Verdict::Stored) => outcome.stored += 1,
                Some(Verdict::Repeated) => outcome.repeated += 1,
                Some(Verdict::Never(reason)) => outcome.rejected.push((record.message, reason)),
                Some(Verdict::Later(reason)) => {
                    trouble = Some(reason);
                    return true;
                }
                None => return true,
            }
            false
        });
        trouble.map_or(Ok(()), |reason| Err(Error::Passing(reason)))
    }
}

impl Destination for OpenSearch {
    fn write<'a>(&mut self, pending: &mut Vec<Record<'a>>, outcome: &mut Outcome<'a>) -> Result<(), Error> {
        while !pending.is_empty() {
            let sent = self.send(pending, outcome);
            let room = if sent.is_ok() { self.room + self.room / 2 } else { self.room / 2 };
            self.room = room.max(SMALLEST_REQUEST).min(self.ceiling);
            sent?;
        }
        Ok(())
    }
}
