//! A table that all workers share, whose entries expire and whose size is bounded.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use behaviour::windows::shed;
use foldhash::HashMap;
use mlua::{Error, IntoLua, Lua, Result, Value};

/// The most bytes in a key, or in a value.
const LONGEST: usize = 1024;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableSpec {
    pub name: String,
    /// For how many seconds an entry lasts after it is written.
    pub expire: u64,
    pub size: usize,
}

/// A value that belongs to no one copy of a script.
#[derive(Clone, Debug, PartialEq)]
pub enum Scalar {
    Bool(bool),
    Integer(i64),
    Number(f64),
    Text(Box<[u8]>),
}

/// A copy of text that a script wants kept.
pub fn kept(text: &[u8]) -> Result<Box<[u8]>> {
    let too_long = || Error::runtime(format!("a key or a value has at most {LONGEST} bytes"));
    (text.len() <= LONGEST).then(|| text.into()).ok_or_else(too_long)
}

impl Scalar {
    pub fn of(value: &Value) -> Result<Option<Self>> {
        Ok(Some(match value {
            Value::Nil => return Ok(None),
            &Value::Boolean(flag) => Self::Bool(flag),
            &Value::Integer(number) => Self::Integer(number),
            &Value::Number(number) => Self::Number(number),
            Value::String(text) => Self::Text((*text.as_bytes()).into()),
            other => return Err(Error::runtime(format!("a {} cannot be kept or logged here", other.type_name()))),
        }))
    }
}

impl IntoLua for &Scalar {
    fn into_lua(self, lua: &Lua) -> Result<Value> {
        Ok(match self {
            &Scalar::Bool(flag) => Value::Boolean(flag),
            &Scalar::Integer(number) => Value::Integer(number),
            &Scalar::Number(number) => Value::Number(number),
            Scalar::Text(text) => Value::String(lua.create_string(text)?),
        })
    }
}

/// Each value with the second at which it expires.
type Entries = HashMap<Box<[u8]>, (Scalar, u64)>;

pub struct SharedTable {
    spec: TableSpec,
    entries: Arc<Mutex<Entries>>,
}

impl SharedTable {
    /// Carries on with the entries of the table of the same name, if one is among `earlier`.
    pub fn new(spec: &TableSpec, earlier: &[Self]) -> Self {
        let same = earlier.iter().find(|table| table.spec.name == spec.name);
        Self { spec: spec.clone(), entries: same.map(|table| table.entries.clone()).unwrap_or_default() }
    }

    /// The table as it is in the second `now`.
    pub fn at(&self, now: u64) -> Entered<'_> {
        Entered { spec: &self.spec, entries: self.entries.lock().unwrap_or_else(PoisonError::into_inner), now }
    }
}

pub struct Entered<'a> {
    spec: &'a TableSpec,
    entries: MutexGuard<'a, Entries>,
    now: u64,
}

impl Entered<'_> {
    pub fn get(&self, key: &[u8]) -> Option<&Scalar> {
        self.entries.get(key).filter(|(_, expiry)| *expiry > self.now).map(|(value, _)| value)
    }

    pub fn items(&self) -> impl Iterator<Item = (&[u8], &Scalar)> {
        self.entries.iter().filter(|(_, (_, expiry))| *expiry > self.now).map(|(key, (value, _))| (&**key, value))
    }

    /// `None` removes the entry. Gives the number of other entries that had to go before their time.
    pub fn set(&mut self, key: Box<[u8]>, value: Option<Scalar>) -> usize {
        let (mut evicted, size) = (0, self.spec.size);
        self.entries.remove(&key);
        let Some(value) = value else { return 0 };
        if self.entries.len() >= size {
            self.entries.retain(|_, (_, expiry)| *expiry > self.now);
            // With less room than this, it would soon have to be gone through again.
            while self.entries.len() >= size - size / 4 {
                evicted += shed(&mut self.entries, |&(_, expiry)| expiry).len();
            }
        }
        self.entries.insert(key, (value, self.now.saturating_add(self.spec.expire)));
        evicted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(number: u64) -> Box<[u8]> {
        number.to_be_bytes().into()
    }

    #[test]
    fn entries_expire_and_the_oldest_make_room() {
        let table = SharedTable::new(&TableSpec { name: "t".into(), expire: 1000, size: 100 }, &[]);
        let evicted: usize = (0..500).map(|now| table.at(now).set(key(now), Some(Scalar::Bool(true)))).sum();
        let left = table.at(500).items().count();
        assert!(left <= 100 && left + evicted == 500, "{left} and {evicted}");
        assert_eq!(table.at(500).get(&key(0)), None);
        assert_eq!(table.at(1498).get(&key(499)), Some(&Scalar::Bool(true)));
        assert_eq!(table.at(1499).get(&key(499)), None);
    }
}
