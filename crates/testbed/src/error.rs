//! Errors here are only ever shown, so they are text.

use std::fmt::Display;

pub type Error = Box<dyn std::error::Error>;
pub type Result<T = ()> = std::result::Result<T, Error>;

pub(crate) trait Context<T> {
    /// Puts what was being read or done before the error's own words.
    fn context(self, subject: impl Display) -> Result<T>;
}

impl<T, E: Display> Context<T> for std::result::Result<T, E> {
    fn context(self, subject: impl Display) -> Result<T> {
        self.map_err(|error| format!("{subject}: {}", error.to_string().trim_end()).into())
    }
}

/// Refuses a number outside its limits.
pub(crate) fn within<T: PartialOrd + Display>(name: &str, value: T, limits: std::ops::RangeInclusive<T>) -> Result {
    if limits.contains(&value) {
        return Ok(());
    }
    Err(format!("{name} is {value}, but must be from {} to {}", limits.start(), limits.end()).into())
}

/// Refuses a file of a later format.
pub(crate) fn known_version(version: u32) -> Result {
    if version == crate::FORMAT {
        Ok(())
    } else {
        Err(format!("version {version} is not known to this lapwing").into())
    }
}
