//! A transaction as scripts see it: through its protocol's rule keywords, and through its record.

use flow::Direction;
use mlua::{Lua, Result, Value};
use protocols::{AnyTx, Body, FieldKind, ProtocolId, Record, Values};
use serde_json::Value as Json;

#[derive(Clone, Copy)]
pub struct Transaction<'a> {
    pub protocol: ProtocolId,
    pub tx: &'a dyn AnyTx,
}

impl<'a> Transaction<'a> {
    /// The keyword's index and kind, if the protocol has it in that direction.
    fn field(self, keyword: &str, direction: Direction) -> Option<(usize, FieldKind)> {
        let mut fields = self.protocol.protocol().fields.iter().enumerate();
        let (index, field) = fields.find(|(_, field)| field.name == keyword || field.aliases.contains(&keyword))?;
        field.stages[direction].and(Some((index, field.kind)))
    }

    /// What is held of a body, or of the first file that stands for it.
    pub fn body(self, keyword: &str, direction: Direction) -> Option<&'a Body> {
        match self.field(keyword, direction)? {
            (_, FieldKind::FileData) => self.tx.meta().files.iter().find(|file| file.direction == direction)?.content(),
            (index, _) => self.tx.body(index, direction),
        }
    }

    /// The values of a sticky buffer.
    pub fn texts(self, keyword: &str, direction: Direction) -> Values {
        let mut values = Values::default();
        self.field(keyword, direction).into_iter().for_each(|(index, _)| self.tx.bytes(index, direction, &mut values));
        values
    }

    /// The values of a keyword of any kind that has values.
    pub fn values(self, lua: &Lua, keyword: &str, direction: Direction) -> Result<Vec<Value>> {
        let mut texts = self.texts(keyword, direction);
        texts.extend(self.body(keyword, direction).map(Body::kept));
        let mut values =
            texts.iter().map(|text| lua.create_string(text).map(Value::String)).collect::<Result<Vec<_>>>()?;
        if let Some((index, _)) = self.field(keyword, direction) {
            self.tx.numbers(index, direction, &mut |number| values.push(Value::Integer(number as i64)));
        }
        Ok(values)
    }

    /// The members that the transaction adds to an alert in EVE.
    pub fn record(self) -> Json {
        let mut line = Vec::new();
        Record::line(&mut line, |out| self.tx.describe(out));
        serde_json::from_slice(&line).unwrap_or_default()
    }
}

/// The parser has bounded how deep `json` goes.
pub fn to_lua(lua: &Lua, json: &Json) -> Result<Value> {
    Ok(match json {
        Json::Null => Value::Nil,
        Json::Bool(flag) => Value::Boolean(*flag),
        Json::Number(number) => number.as_i64().map_or(Value::Number(number.as_f64().unwrap_or(0.0)), Value::Integer),
        Json::String(text) => Value::String(lua.create_string(text)?),
        Json::Array(items) => {
            let table = lua.create_table_with_capacity(items.len(), 0)?;
            items.iter().try_for_each(|item| table.raw_push(to_lua(lua, item)?))?;
            Value::Table(table)
        }
        Json::Object(members) => {
            let table = lua.create_table_with_capacity(0, members.len())?;
            members.iter().try_for_each(|(name, member)| table.raw_set(name.as_str(), to_lua(lua, member)?))?;
            Value::Table(table)
        }
    })
}
