//! Values of flags that several commands share.

use clap::ValueEnum;
use jiff::SignedDuration;
use store::Retention;

pub const DEFAULT_STORE: &str = "lapwing-console.db";
/// Below this, the tables themselves would leave no room for events.
const MIN_SIZE: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Checksums {
    All,
    None,
}

pub fn name_and_value(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((name, value)) if !name.trim().is_empty() => Ok((name.trim().to_owned(), value.trim().to_owned())),
        _ => Err("expected NAME=VALUE"),
    }
}

// The limits of the console's store.
#[derive(Debug, clap::Args)]
pub struct Retain {
    /// Delete the oldest events to keep the store within this size
    #[arg(long, value_name = "SIZE", default_value = "10GiB", value_parser = size)]
    retain_size: u64,
    /// Delete events that are older than this
    #[arg(long, value_name = "DAYS", value_parser = clap::value_parser!(u16).range(1..))]
    retain_days: Option<u16>,
}

impl Retain {
    pub fn retention(&self) -> Retention {
        let age = self.retain_days.map(|days| SignedDuration::from_hours(24 * i64::from(days)));
        Retention { size: Some(self.retain_size), age }
    }
}

fn size(text: &str) -> Result<u64, &'static str> {
    protocols::parse_size(text).filter(|size| *size >= MIN_SIZE).ok_or("expected a size of 1MiB or more, such as 10GiB")
}
