//! What a handler can do while it runs.

use std::net::IpAddr;

use behaviour::windows::{Collector, Item, Key, Tally};
use detect::Gate;
use flow::Direction;
use mlua::{Error, FromLuaMulti, IntoLuaMulti, Lua, LuaString, MultiValue, Table, Value};
use output::{Connection, Logger, Notice};
use wire::Address;

use super::arguments::{check_names, required};
use super::cells::Room;
use super::events::Occasion;
use super::table::{Entered, Scalar, kept};
use super::{Policy, Script};
use crate::errors::Result;

/// The most notices and rows that one call of a handler may write.
const MOST_RECORDS: usize = 100_000;

/// What scripts need of the worker that runs them.
pub struct Worker<'a> {
    pub logger: &'a mut Logger,
    pub gate: &'a dyn Gate,
}

pub struct Context<'a> {
    pub policy: &'a Policy,
    pub script: &'a Script,
    pub occasion: Occasion<'a>,
    pub logger: &'a mut Logger,
    /// Neither is there in a counter's report, which has no place in the order of packets.
    pub in_order: Option<(&'a dyn Gate, &'a mut Collector)>,
    pub records: usize,
}

/// A call on the table, counter, log or field that the script declared with that index.
pub struct Call<'a> {
    lua: &'a Lua,
    index: usize,
    arguments: MultiValue,
}

impl Call<'_> {
    fn arguments<A: FromLuaMulti>(&self) -> Result<A> {
        A::from_lua_multi(self.arguments.clone(), self.lua)
    }

    /// Those after the object itself.
    fn after_self<A: FromLuaMulti>(&self) -> Result<A> {
        let (_, rest): (Table, MultiValue) = self.arguments()?;
        A::from_lua_multi(rest, self.lua)
    }

    fn give(&self, values: impl IntoLuaMulti) -> Result<MultiValue> {
        values.into_lua_multi(self.lua)
    }
}

type Method = fn(&mut Context<'_>, &Call<'_>) -> Result<MultiValue>;

/// Each with the kind of object that has it.
pub const METHODS: &[(&str, &str, Method)] = &[
    ("lapwing", "notice", |context, call| call.give(context.notice(&call.arguments()?)?)),
    ("lapwing", "is_home", |context, call| call.give((context.policy.home)(address(&call.arguments()?)?))),
    ("log", "write", |context, call| call.give(context.write(call.index, &call.after_self()?)?)),
    ("table", "get", |context, call| {
        call.give(context.table(call.index).get(&call.after_self::<LuaString>()?.as_bytes()))
    }),
    ("table", "set", |context, call| {
        let (key, value): (LuaString, Value) = call.after_self()?;
        value.as_string().map(|text| kept(&text.as_bytes())).transpose()?;
        let (key, value) = (kept(&key.as_bytes())?, Scalar::of(&value)?);
        let mut table = context.table(call.index);
        let old = call.give(table.get(&key));
        context.policy.errors.count_evicted(table.set(key, value) as u64);
        old
    }),
    ("table", "add", |context, call| {
        let (key, amount): (LuaString, Option<i64>) = call.after_self()?;
        let (key, mut table) = (kept(&key.as_bytes())?, context.table(call.index));
        let sum = match table.get(&key) {
            None => amount.unwrap_or(1),
            Some(Scalar::Integer(old)) => old.saturating_add(amount.unwrap_or(1)),
            Some(_) => return Err(Error::runtime("the entry is not a whole number")),
        };
        context.policy.errors.count_evicted(table.set(key, Some(Scalar::Integer(sum))) as u64);
        call.give(sum)
    }),
    ("table", "items", |context, call| {
        let items = call.lua.create_table()?;
        context
            .table(call.index)
            .items()
            .try_for_each(|(key, value)| items.raw_set(call.lua.create_string(key)?, value))?;
        call.give(items)
    }),
    ("counter", "add", |context, call| {
        let (host, amount): (LuaString, Option<u64>) = call.after_self()?;
        context.count(call.index, &host, |tally| tally.add(1, amount.unwrap_or(1)))?;
        call.give(())
    }),
    ("counter", "see", |context, call| {
        let (host, value): (LuaString, LuaString) = call.after_self()?;
        let value = Item::Text(kept(&value.as_bytes())?);
        context.count(call.index, &host, |tally| tally.add(1, 0).see_value(value))?;
        call.give(())
    }),
    ("field", "request", |context, call| context.field(call, Direction::ToServer)),
    ("field", "response", |context, call| context.field(call, Direction::ToClient)),
];

/// The index of one of [`METHODS`], that of its object, and its arguments.
pub type Question = (usize, usize, MultiValue);

fn address(text: &LuaString) -> Result<Address> {
    let parsed = text.to_str().ok().and_then(|text| text.parse::<IpAddr>().ok());
    parsed.map(Address::from).ok_or_else(|| Error::runtime(format!("`{}` is not an IP address", text.display())))
}

impl Context<'_> {
    pub fn answer(&mut self, lua: &Lua, (method, index, arguments): Question) -> Result<MultiValue> {
        METHODS[method].2(self, &Call { lua, index, arguments })
    }

    fn table(&self, index: usize) -> Entered<'_> {
        self.in_order.iter().for_each(|(gate, _)| gate.wait_turn());
        self.script.tables[index].at(self.occasion.time.seconds())
    }

    fn count(&mut self, index: usize, host: &LuaString, add: impl FnOnce(&mut Tally) -> &mut Tally) -> Result<()> {
        let (_, collector) =
            self.in_order.as_mut().ok_or_else(|| Error::runtime("a report cannot add to a counter"))?;
        collector.count(self.script.first_series + index, self.occasion.time, Key::of(address(host)?), add);
        Ok(())
    }

    fn field(&self, call: &Call<'_>, direction: Direction) -> Result<MultiValue> {
        let tx = self.occasion.tx.filter(|it| it.tx.meta().inspects(direction));
        let values = tx.map(|tx| tx.values(call.lua, &self.script.shape.fields[call.index], direction)).transpose()?;
        // With no values at all, `f(field:request())` would lose an argument.
        values.filter(|values| !values.is_empty()).map_or_else(|| call.give(Value::Nil), |values| Ok(values.into()))
    }

    /// Counts a record, and gives the room that it has.
    fn start_record(&mut self) -> Result<Room> {
        self.records += 1;
        let too_many = || Error::runtime(format!("a handler may write at most {MOST_RECORDS} notices and rows"));
        (self.records <= MOST_RECORDS).then_some(Room::of_record()).ok_or_else(too_many)
    }

    fn notice(&mut self, arguments: &Table) -> Result<()> {
        check_names(arguments, &["note", "msg", "src", "dst", "port", "count", "evidence"])?;
        let mut room = self.start_record()?;
        let (note, message): (String, LuaString) = (required(arguments, "note")?, required(arguments, "msg")?);
        room.take(note.len() + message.as_bytes().len())?;
        let host = |name| required::<Option<LuaString>>(arguments, name)?.as_ref().map(address).transpose();
        let mut named = Vec::new();
        for pair in required::<Option<Table>>(arguments, "evidence")?.iter().flat_map(Table::pairs) {
            let (name, value): (String, Value) = pair?;
            room.take(name.len())?;
            named.push((name, room.cell(&value)?));
        }
        named.sort_by(|(one, _), (other, _)| one.cmp(other));
        let items: Vec<_> = named.iter().map(|(_, cell)| cell.items(false)).collect();
        let evidence = named.iter().zip(&items).map(|((name, cell), items)| (name.as_str(), cell.value(items)));
        self.logger.notice(&Notice {
            time: self.occasion.time,
            note: &note,
            message: &message.as_bytes(),
            connection: self.occasion.flow.map(|flow| Connection::of(flow)),
            src: host("src")?,
            dst: host("dst")?,
            port: required(arguments, "port")?,
            count: required(arguments, "count")?,
            evidence: &evidence.collect::<Vec<_>>(),
            suppress_for: 0,
        });
        Ok(())
    }

    fn write(&mut self, index: usize, row: &Table) -> Result<()> {
        let (spec, mut room) = (&self.script.shape.logs[index], self.start_record()?);
        check_names(row, &spec.columns.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>())?;
        let cells = spec.columns.iter().map(|(name, _)| room.cell(&row.raw_get(name.as_str())?));
        let cells = cells.collect::<Result<Vec<_>>>()?;
        let items: Vec<_> =
            cells.iter().zip(&spec.columns).map(|(cell, (_, kind))| cell.items(kind.contains("addr"))).collect();
        let values: Vec<_> = cells.iter().zip(&items).map(|(cell, items)| cell.value(items)).collect();
        if let Some(at) = spec.log.types().iter().zip(&values).position(|(kind, value)| !kind.holds(value)) {
            let (name, kind) = &spec.columns[at];
            return Err(Error::runtime(format!("the value for `{name}` is not of type {kind}")));
        }
        self.logger.custom(&spec.log, self.occasion.time, &values);
        Ok(())
    }
}
