//! Reading the named arguments that a script passes in a table.

use mlua::{Error, FromLua, Table};

use crate::errors::Result;

/// Refuses a table of named arguments that has any other than these.
pub fn check_names(arguments: &Table, known: &[&str]) -> Result<()> {
    arguments.for_each(|name: String, _: mlua::Value| match known.contains(&name.as_str()) {
        true => Ok(()),
        false => Err(Error::runtime(format!("`{name}` is not one of {}", known.join(", ")))),
    })
}

pub fn required<T: FromLua>(arguments: &Table, name: &str) -> Result<T> {
    arguments.raw_get(name).map_err(|_| Error::runtime(format!("`{name}` is missing, or is of the wrong type")))
}
