//! The brokers, once they have been reached and have the topics.

use std::time::Duration;

use cluster::kafka::ensure_topics;
use cluster::{Connection, Topic};

use crate::Error;
use crate::shift::Shift;

const TOPICS: [Topic; 6] =
    [Topic::Events, Topic::Zeek, Topic::Windows, Topic::Sensors, Topic::Checkpoints, Topic::Rejected];

/// For one request. One that fails is made again.
pub const PATIENCE: Duration = Duration::from_secs(15);

pub struct Site<'a> {
    pub connection: Connection,
    pub shift: &'a Shift,
    /// What the names of the consumer groups start with.
    group: String,
    /// For each of [`TOPICS`].
    partitions: Vec<i32>,
}

impl<'a> Site<'a> {
    pub fn reach(connection: Connection, group: Option<&str>, shift: &'a Shift) -> Result<Self, Error> {
        let partitions = shift.persist(|| Ok(ensure_topics(&connection, &TOPICS, PATIENCE)?))?;
        let group = group.map_or_else(|| format!("{}.hub", connection.prefix()), str::to_owned);
        Ok(Self { connection, shift, group, partitions })
    }

    pub fn group(&self, job: &str) -> String {
        format!("{}.{job}", self.group)
    }

    /// As at the hub's start.
    pub fn partitions(&self, topic: Topic) -> i32 {
        TOPICS.iter().zip(&self.partitions).find(|(known, _)| **known == topic).map_or(1, |(_, &count)| count)
    }
}
