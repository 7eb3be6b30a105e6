//! The libraries that `require` offers to the scripts of rules.
//!
//! An object such as a flow is a table of methods. Each method asks for the scene of the current match, so one that a
//! script has kept can never reach traffic that is gone.

use detect::Name;
use detect::scripts::Scene;
use mlua::{Error, IntoLuaMulti, Lua, MultiValue, Result, Table, Value};

use super::call::{Call, Class, declared};
use super::{state, traffic, transactions};
use crate::common;
use crate::sandbox::ask;

/// The most flow variables that one script may name, as each name is kept for good.
const MAX_VARIABLES: usize = 256;

/// Each library that hands out objects: its name, the function that does so, and their class.
const CLASSES: [(&str, &str, &Class); 13] = [
    ("packet", "get", &traffic::PACKET),
    ("flow", "get", &traffic::FLOW),
    ("rule", "get_rule", &traffic::RULE),
    ("http", "get_tx", &transactions::HTTP),
    ("dns", "get_tx", &transactions::DNS),
    ("tls", "get_tx", &transactions::TLS),
    ("ja3", "get_tx", &transactions::JA3),
    ("ssh", "get_tx", &transactions::SSH),
    ("smtp", "get_tx", &transactions::SMTP),
    ("flowint", "get", &state::FLOW_INTEGER),
    ("flowvar", "get", &state::FLOW_TEXT),
    ("bytevar", "get", &state::BYTE_VARIABLE),
    ("dataset", "new", &state::DATASET),
];

/// A class and one of its methods, by index, with the arguments. With no method it asks why there is no such object.
type Question = (usize, Option<usize>, MultiValue);

pub fn answer(lua: &Lua, scene: &mut Scene<'_>, (class, method, arguments): Question) -> Result<MultiValue> {
    let (_, _, class) = CLASSES[class];
    match method {
        Some(method) => (class.methods[method].1)(&mut Call { lua, scene, arguments }),
        None => (class.missing)(scene).into_lua_multi(lua),
    }
}

pub fn make(lua: &Lua, name: &str) -> Result<Option<Table>> {
    let Some(class) = CLASSES.iter().position(|(known, ..)| name.strip_prefix("suricata.") == Some(known)) else {
        return common::library(lua, name);
    };
    let library = lua.create_table()?;
    hand_out(lua, &library, class).and(Ok(Some(library)))
}

/// Fills in a library of [`CLASSES`].
fn hand_out(lua: &Lua, library: &Table, index: usize) -> Result<()> {
    let (name, getter, class) = CLASSES[index];
    let methods = lua.create_table()?;
    for (method, (name, _)) in class.methods.iter().enumerate() {
        methods.set(*name, lua.create_function(move |lua, given: MultiValue| ask(lua, (index, method, given)))?)?;
    }
    let metatable = lua.create_table_from([("__index", &methods)])?;
    // An object that stands for one of many things has the thing's number under this key.
    let object = move |lua: &Lua, number: Option<usize>| {
        let object = lua.create_table_from([(state::NUMBER, number)])?;
        object.set_metatable(Some(metatable.clone())).and(Ok(object))
    };
    let enable = |keyword| lua.create_function(move |lua, ()| declared(lua).map(|mut it| it.keywords.push(keyword)));
    match name {
        "flowint" | "flowvar" => {
            library.set("register", lua.create_function(|lua, name: String| flow_variable(lua, &name).map(drop))?)?;
            let get = move |lua: &Lua, name: String| object(lua, Some(flow_variable(lua, &name)?));
            return library.set(getter, lua.create_function(get)?);
        }
        "bytevar" => {
            library.set("map", lua.create_function(|lua, (_, name): (Value, String)| slot(lua, &name).map(drop))?)?;
            let get = move |lua: &Lua, name: String| object(lua, Some(slot(lua, &name)?));
            return library.set(getter, lua.create_function(get)?);
        }
        "dataset" => return library.set(getter, lua.create_function(move |lua, ()| object(lua, None))?),
        "ja3" => library.set("enable_ja3", enable("ja3.hash")?)?,
        "ssh" => library.set("enable_hassh", enable("ssh.hassh")?)?,
        _ => {}
    }
    let get = move |lua: &Lua, ()| match ask(lua, index).map(|mut answer| answer.pop_front()) {
        Ok(Some(Value::Nil) | None) => (&methods).into_lua_multi(lua),
        Ok(Some(reason)) => (Value::Nil, reason).into_lua_multi(lua),
        Err(_) => (Value::Nil, "there is no traffic here").into_lua_multi(lua),
    };
    library.set(getter, lua.create_function(get)?)
}

/// The variable's index among those that the script has named.
fn flow_variable(lua: &Lua, name: &str) -> Result<usize> {
    let names = &mut declared(lua)?.names;
    match names.iter().position(|known| known.as_str() == name) {
        Some(index) => Ok(index),
        None if names.len() == MAX_VARIABLES => {
            Err(Error::runtime(format!("a script may name at most {MAX_VARIABLES} flow variables")))
        }
        None => {
            names.push(Name::new(name));
            Ok(names.len() - 1)
        }
    }
}

fn slot(lua: &Lua, name: &str) -> Result<usize> {
    let slot = declared(lua)?.variables.iter().rposition(|known| known == name);
    slot.ok_or_else(|| Error::runtime(format!("the rule extracts no variable `{name}` before its script")))
}
