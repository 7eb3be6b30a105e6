//! A script's values on their way to a notice or a log.

use std::net::IpAddr;

use mlua::{Error, Result, Value};

use super::table::Scalar;

/// The most bytes in a notice or in a row of a log.
const LARGEST_RECORD: usize = 64 << 10;
/// What a value counts for besides its text.
const VALUE_SIZE: usize = 8;

/// How many more bytes a record may take.
pub struct Room(usize);

/// No value, one, or a list.
pub struct Cell {
    scalars: Vec<Scalar>,
    is_list: bool,
}

impl Room {
    pub fn of_record() -> Self {
        Self(LARGEST_RECORD)
    }

    pub fn take(&mut self, bytes: usize) -> Result<()> {
        let too_large = || Error::runtime(format!("a notice or a row has at most {LARGEST_RECORD} bytes"));
        self.0 = self.0.checked_sub(bytes).ok_or_else(too_large)?;
        Ok(())
    }

    pub fn cell(&mut self, value: &Value) -> Result<Cell> {
        let mut scalars = Vec::new();
        let mut add = |value: &Value| {
            self.take(VALUE_SIZE + value.as_string().map_or(0, |text| text.as_bytes().len()))?;
            Scalar::of(value).map(|scalar| scalars.extend(scalar))
        };
        match value {
            Value::Table(list) => list.sequence_values().try_for_each(|item| add(&item?))?,
            single => add(single)?,
        }
        Ok(Cell { scalars, is_list: value.is_table() })
    }
}

impl Cell {
    /// With `as_addresses`, text that spells an address becomes one.
    pub fn items(&self, as_addresses: bool) -> Vec<output::Value<'_>> {
        let address = |text| str::from_utf8(text).ok().filter(|_| as_addresses)?.parse::<IpAddr>().ok();
        let items = self.scalars.iter().map(|scalar| match scalar {
            &Scalar::Bool(flag) => output::Value::Bool(flag),
            &Scalar::Integer(number) => output::Value::Int(number),
            &Scalar::Number(number) => output::Value::Double(number),
            Scalar::Text(text) => {
                address(text).map_or(output::Value::Text(text), |it| output::Value::Address(it.into()))
            }
        });
        items.collect()
    }

    /// Takes what [`Self::items`] gave.
    pub fn value<'a>(&self, items: &'a [output::Value<'a>]) -> output::Value<'a> {
        if self.is_list { output::Value::List(items) } else { items.first().copied().unwrap_or(output::Value::Unset) }
    }
}
