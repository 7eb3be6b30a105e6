//! The library `lapwing`, and what a script's top level declares through it.

use std::sync::Arc;

use mlua::{Error, Function, Lua, MultiValue, Table};
use output::CustomLog;

use super::arguments::{check_names, required};
use super::context::METHODS;
use super::events::Event;
use super::table::TableSpec;
use crate::errors::Result;
use crate::sandbox::{Sandbox, Source, ask};

/// The most of each kind of thing that one script may declare.
const MOST_DECLARED: usize = 256;
const DEFAULT_TABLE_SIZE: u32 = 100_000;
const LARGEST_TABLE: u32 = 10_000_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogSpec {
    pub name: String,
    pub log: CustomLog,
    /// Each with its type.
    pub columns: Vec<(String, String)>,
}

/// What must be the same in every copy of a script.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Shape {
    /// In seconds.
    pub timers: Vec<u64>,
    pub counters: Vec<u64>,
    pub tables: Vec<TableSpec>,
    pub logs: Vec<LogSpec>,
    /// Rule keywords.
    pub fields: Vec<String>,
}

#[derive(Default)]
pub struct Declarations {
    pub shape: Shape,
    pub handlers: Vec<(Event, Function)>,
    /// In the order of the shape's.
    pub timers: Vec<Function>,
    pub reports: Vec<Function>,
}

impl Declarations {
    /// Makes a copy of a script, and runs its top level.
    pub fn of(source: &Arc<Source>) -> Result<(Sandbox, Self)> {
        let sandbox = Sandbox::new(source.clone(), library)?;
        sandbox.lua.set_app_data(Self::default());
        sandbox.start()?;
        let declared = sandbox.lua.remove_app_data().unwrap_or_default();
        Ok((sandbox, declared))
    }
}

/// Adds to one of the lists, and gives the new item's index.
fn declare<T>(lua: &Lua, list: fn(&mut Declarations) -> &mut Vec<T>, item: T) -> Result<usize> {
    let too_late = || Error::runtime("this belongs at the top level of the script, not in a handler");
    let mut declarations = lua.app_data_mut().ok_or_else(too_late)?;
    let list = list(&mut declarations);
    if list.len() == MOST_DECLARED {
        return Err(Error::runtime(format!("a script may declare at most {MOST_DECLARED} of these")));
    }
    list.push(item);
    Ok(list.len() - 1)
}

fn positive(name: &str, number: u32, most: u32) -> Result<u32> {
    let outside = || Error::runtime(format!("`{name}` must be from 1 to {most}"));
    Some(number).filter(|number| (1..=most).contains(number)).ok_or_else(outside)
}

/// Adds to `table` the methods of that owner, each bound to the declared thing with that index.
fn with_methods(lua: &Lua, table: Table, owner: &str, index: usize) -> Result<Table> {
    for (method, (_, name, _)) in METHODS.iter().enumerate().filter(|(_, (known, ..))| *known == owner) {
        table.set(*name, lua.create_function(move |lua, given: MultiValue| ask(lua, (method, index, given)))?)?;
    }
    Ok(table)
}

fn object(lua: &Lua, owner: &str, index: usize) -> Result<Table> {
    with_methods(lua, lua.create_table()?, owner, index)
}

fn library(lua: &Lua, name: &str) -> Result<Option<Table>> {
    if name != "lapwing" {
        return crate::common::library(lua, name);
    }
    let functions = [
        ("on", lua.create_function(on)?),
        ("every", lua.create_function(every)?),
        ("table", lua.create_function(table)?),
        ("counter", lua.create_function(counter)?),
        ("log", lua.create_function(log)?),
        ("field", lua.create_function(field)?),
    ];
    with_methods(lua, lua.create_table_from(functions)?, "lapwing", 0).map(Some)
}

fn on(lua: &Lua, (name, handler): (String, Function)) -> Result<()> {
    let events = Event::named(&name);
    if events.is_empty() {
        let known = "flow_start, flow_end, file, alert, or one of --list-app-layer-protos";
        return Err(Error::runtime(format!("the event `{name}` is not {known}")));
    }
    events.into_iter().try_for_each(|event| declare(lua, |all| &mut all.handlers, (event, handler.clone())).map(drop))
}

fn every(lua: &Lua, (seconds, handler): (u32, Function)) -> Result<()> {
    declare(lua, |all| &mut all.shape.timers, positive("seconds", seconds, u32::MAX)?.into())?;
    declare(lua, |all| &mut all.timers, handler).map(drop)
}

fn table(lua: &Lua, arguments: Table) -> Result<Table> {
    check_names(&arguments, &["name", "expire", "size"])?;
    let size = required::<Option<u32>>(&arguments, "size")?.unwrap_or(DEFAULT_TABLE_SIZE);
    let spec = TableSpec {
        name: required(&arguments, "name")?,
        expire: positive("expire", required(&arguments, "expire")?, u32::MAX)?.into(),
        size: positive("size", size, LARGEST_TABLE)? as usize,
    };
    if lua.app_data_ref::<Declarations>().is_some_and(|all| all.shape.tables.iter().any(|it| it.name == spec.name)) {
        return Err(Error::runtime(format!("the script has a table `{}` already", spec.name)));
    }
    object(lua, "table", declare(lua, |all| &mut all.shape.tables, spec)?)
}

fn counter(lua: &Lua, arguments: Table) -> Result<Table> {
    check_names(&arguments, &["window", "report"])?;
    let seconds = positive("window", required(&arguments, "window")?, u32::MAX)?;
    declare(lua, |all| &mut all.reports, required(&arguments, "report")?)?;
    object(lua, "counter", declare(lua, |all| &mut all.shape.counters, seconds.into())?)
}

fn log(lua: &Lua, arguments: Table) -> Result<Table> {
    check_names(&arguments, &["name", "columns"])?;
    let (name, columns): (String, Vec<String>) = (required(&arguments, "name")?, required(&arguments, "columns")?);
    let columns: Vec<_> = columns.iter().map(|column| column.split_once(':').unwrap_or((column, "string"))).collect();
    let log = CustomLog::new(&name, &columns).map_err(Error::runtime)?;
    if lua.app_data_ref::<Declarations>().is_some_and(|all| all.shape.logs.iter().any(|it| it.name == name)) {
        return Err(Error::runtime(format!("the script has a log `{name}` already")));
    }
    let columns = columns.into_iter().map(|(name, kind)| (name.to_owned(), kind.to_owned())).collect();
    object(lua, "log", declare(lua, |all| &mut all.shape.logs, LogSpec { name, log, columns })?)
}

fn field(lua: &Lua, keyword: String) -> Result<Table> {
    let mut fields = protocols::all().flat_map(|(_, protocol)| &protocol.fields);
    let found = fields.find(|field| field.name == keyword && field.kind != protocols::FieldKind::Test);
    found.ok_or_else(|| Error::runtime(format!("no protocol has a buffer or a number `{keyword}`")))?;
    object(lua, "field", declare(lua, |all| &mut all.shape.fields, keyword)?)
}
