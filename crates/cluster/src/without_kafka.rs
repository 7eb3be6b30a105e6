//! In place of the clients, in a build that has none.

use std::time::Duration;

use crate::format::{RuleText, RulesLog};
use crate::spool::Outbox;
use crate::{Connection, Error};

fn missing<T>() -> Result<T, Error> {
    Err(Error::NotBuiltIn("kafka.brokers".into()))
}

pub fn check(_: &Connection) -> Result<(), Error> {
    missing()
}

pub fn deliver(_: &Connection, _: &Outbox) -> Result<(), Error> {
    missing()
}

pub fn follow_rules(_: &Connection, _: &dyn Fn() -> bool, _: &mut dyn FnMut(&RulesLog)) -> Result<(), Error> {
    missing()
}

pub fn publish_rules(_: &Connection, _: &RuleText, _: Duration) -> Result<(), Error> {
    missing()
}
