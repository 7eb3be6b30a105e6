//! Logs whose columns a script declares, and the values that fill them.

use std::io::Write;

use protocols::Record;
use protocols::zeek::{Cell, List, Row, Table};
use wire::{Address, Timestamp};

/// The logs besides Zeek's that lapwing writes itself, whose names a script cannot have.
const OWN_LOGS: [&str; 6] = ["fast", "stats", "profile", "suricata", "lapwing", "tcp-data"];

/// The longest name of a log or a column.
const MAX_NAME: usize = 64;
const MAX_COLUMNS: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    Unset,
    Bool(bool),
    Int(i64),
    Double(f64),
    Text(&'a [u8]),
    Address(Address),
    List(&'a [Value<'a>]),
}

impl Value<'_> {
    pub(super) fn write_text(&self, out: &mut Vec<u8>) {
        let _ = match self {
            Self::Unset => write!(out, "-"),
            Self::Bool(value) => write!(out, "{value}"),
            Self::Int(value) => write!(out, "{value}"),
            Self::Double(value) => write!(out, "{value}"),
            Self::Text(text) => out.write_all(text),
            Self::Address(address) => write!(out, "{address}"),
            Self::List(items) => {
                for (index, item) in items.iter().enumerate() {
                    out.extend((index > 0).then_some(b','));
                    item.write_text(out);
                }
                Ok(())
            }
        };
    }

    /// Writes it under the empty key.
    pub(crate) fn write_json(&self, out: &mut Record<'_>) {
        match *self {
            Self::Bool(value) => out.flag("", value),
            Self::Int(value) => out.number("", value),
            Self::Double(value) if value.is_finite() => out.float("", value),
            Self::Unset | Self::Double(_) => out.null(""),
            Self::Text(text) => out.text("", text),
            Self::Address(address) => out.address("", address),
            Self::List(items) => out.array("", |out| items.iter().for_each(|item| item.write_json(out))),
        }
    }
}

/// One of Zeek's types, or a vector of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ColumnType {
    scalar: Scalar,
    is_list: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Scalar {
    String,
    Count,
    Int,
    Double,
    Bool,
    Address,
    Port,
    /// A time or an interval.
    Seconds,
}

impl ColumnType {
    fn parse(name: &str) -> Option<Self> {
        let item = ["vector[", "set["].iter().find_map(|start| name.strip_prefix(start)?.strip_suffix(']'));
        let scalar = match item.unwrap_or(name) {
            "string" => Scalar::String,
            "count" => Scalar::Count,
            "int" => Scalar::Int,
            "double" => Scalar::Double,
            "bool" => Scalar::Bool,
            "addr" => Scalar::Address,
            "port" => Scalar::Port,
            "time" | "interval" => Scalar::Seconds,
            _ => return None,
        };
        Some(Self { scalar, is_list: item.is_some() })
    }

    /// Whether a column of this type can hold the value.
    pub fn holds(self, value: &Value<'_>) -> bool {
        match (self.scalar, *value) {
            (_, Value::Unset) => true,
            (_, Value::List(items)) => {
                self.is_list && items.iter().all(|item| Self { is_list: false, ..self }.holds(item))
            }
            _ if self.is_list => false,
            (Scalar::String, _) | (Scalar::Bool, Value::Bool(_)) | (Scalar::Address, Value::Address(_)) => true,
            (Scalar::Int | Scalar::Double, Value::Int(_)) => true,
            (Scalar::Count | Scalar::Seconds, Value::Int(number)) => number >= 0,
            (Scalar::Port, Value::Int(number)) => u16::try_from(number).is_ok(),
            (Scalar::Double, Value::Double(number)) => number.is_finite(),
            (Scalar::Seconds, Value::Double(number)) => number.is_finite() && number >= 0.0,
            _ => false,
        }
    }
}

/// A value in a column that holds it.
struct Typed<'a>(Scalar, Value<'a>);

impl Cell for Typed<'_> {
    fn is_set(&self) -> bool {
        self.1 != Value::Unset
    }

    fn write(self, row: &mut Row<'_>) {
        match (self.0, self.1) {
            (_, Value::Unset) => {}
            (scalar, Value::List(items)) => List(items.iter().map(|&item| Typed(scalar, item))).write(row),
            (_, Value::Text(text)) => text.write(row),
            (Scalar::String, value) => row.plain(|out| value.write_text(out)),
            (Scalar::Seconds, Value::Int(seconds)) => Timestamp::new(seconds.unsigned_abs(), 0).write(row),
            (Scalar::Seconds, Value::Double(seconds)) => Timestamp((seconds * 1e6).round() as u64).write(row),
            (_, Value::Bool(value)) => value.write(row),
            (_, Value::Int(value)) => value.write(row),
            (_, Value::Double(value)) => value.write(row),
            (_, Value::Address(address)) => address.write(row),
        }
    }
}

/// `NAME.log` among the Zeek logs. Its first column is always `ts`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CustomLog {
    pub(super) name: String,
    pub(super) columns: String,
    types: Vec<ColumnType>,
}

impl CustomLog {
    /// `columns` are the names and Zeek types of those after `ts`. An error says what is wrong with them.
    pub fn new(name: &str, columns: &[(&str, &str)]) -> Result<Self, String> {
        let check = |name: &str, signs: &str| {
            let is_plain = name.chars().all(|letter| letter.is_ascii_alphanumeric() || signs.contains(letter));
            match is_plain && (1..=MAX_NAME).contains(&name.len()) {
                true => Ok(()),
                false => Err(format!("{name:?} is not a name of up to {MAX_NAME} letters, digits and `{signs}`")),
            }
        };
        check(name, "_-")?;
        if Table::ALL.iter().map(|table| table.name()).chain(OWN_LOGS).any(|own| own.eq_ignore_ascii_case(name)) {
            return Err(format!("lapwing writes {name}.log itself"));
        }
        if columns.len() > MAX_COLUMNS {
            return Err(format!("a log has at most {MAX_COLUMNS} columns"));
        }
        let mut this = Self { name: name.to_owned(), columns: "ts:time".to_owned(), types: Vec::new() };
        for (index, &(column, kind)) in columns.iter().enumerate() {
            check(column, "_.")?;
            if column == "ts" || columns[..index].iter().any(|(earlier, _)| *earlier == column) {
                return Err(format!("the log has a column {column} already"));
            }
            let known = "string, count, int, double, bool, addr, port, time, interval, vector[TYPE] or set[TYPE]";
            this.types.push(ColumnType::parse(kind).ok_or_else(|| format!("the type {kind:?} is not {known}"))?);
            this.columns += &format!(" {column}:{kind}");
        }
        Ok(this)
    }

    /// The types of the columns after `ts`.
    pub fn types(&self) -> &[ColumnType] {
        &self.types
    }

    pub(super) fn write_row(&self, row: &mut Row<'_>, time: Timestamp, values: &[Value<'_>]) {
        row.put(time);
        for (index, kind) in self.types.iter().enumerate() {
            row.put(values.get(index).filter(|value| kind.holds(value)).map(|&value| Typed(kind.scalar, value)));
        }
    }
}
