//! What rules remember: flow variables, extracted numbers and datasets.

use detect::Name;
use mlua::{Error, LuaString, Result, Table, Value};

use super::call::{Call, Class, Returned, declared};

/// The key under which an object holds the number of its variable.
pub const NUMBER: &str = "number";
/// The key under which an object holds the name of its dataset.
const SET: &str = "set";
/// The same as for text that a regular expression captures.
const LONGEST_TEXT: usize = u16::MAX as usize;

pub const FLOW_INTEGER: Class = Class {
    missing: |_| None,
    methods: &[
        ("value", |call| call.give(integer(call)?)),
        ("set", |call| set_integer(call, call.arguments::<(Value, u32)>()?.1)),
        ("incr", |call| set_integer(call, integer(call)?.unwrap_or(0).saturating_add(1))),
        ("decr", |call| set_integer(call, integer(call)?.unwrap_or(0).saturating_sub(1))),
    ],
};

pub const FLOW_TEXT: Class = Class {
    missing: |_| None,
    methods: &[
        ("value", |call| {
            let name = name(call)?;
            let text = call.scene.state.variables().and_then(|variables| variables.text(name.as_str().as_bytes()));
            call.give(text.map(|text| call.lua.create_string(text)).transpose()?)
        }),
        ("set", |call| {
            let text = counted_text(call)?;
            if text.len() > LONGEST_TEXT {
                return Err(Error::runtime(format!("a flow variable holds at most {LONGEST_TEXT} bytes")));
            }
            call.scene.set_text(name(call)?, &text);
            call.give(())
        }),
    ],
};

pub const BYTE_VARIABLE: Class = Class {
    missing: |_| None,
    methods: &[("value", |call| call.give(call.scene.extracted.get(number(call)?).map(|&value| value as i64)))],
};

pub const DATASET: Class = Class {
    missing: |_| None,
    methods: &[
        ("get", |call| {
            let (object, name): (Table, String) = call.arguments()?;
            let found = call.scene.has_dataset(&name).then(|| object.raw_set(SET, name));
            call.give_or(found.transpose()?, "dataset not found")
        }),
        ("add", |call| {
            let name: Option<String> = call.arguments::<Table>()?.raw_get(SET)?;
            match call.scene.add_to_dataset(&name.unwrap_or_default(), &counted_text(call)?) {
                Ok(is_new) => call.give(u8::from(is_new)),
                Err(reason) => call.give((Value::Nil, reason)),
            }
        }),
    ],
};

fn number(call: &Call<'_, '_>) -> Result<usize> {
    call.arguments::<Table>()?.raw_get(NUMBER)
}

fn name(call: &Call<'_, '_>) -> Result<Name> {
    let number = number(call)?;
    declared(call.lua)?.names.get(number).copied().ok_or_else(|| Error::runtime("this is no flow variable"))
}

fn integer(call: &Call<'_, '_>) -> Result<Option<u32>> {
    let name = name(call)?;
    Ok(call.scene.state.variables().and_then(|variables| variables.integer(name)))
}

fn set_integer(call: &mut Call<'_, '_>, value: u32) -> Returned {
    call.scene.set_integer(name(call)?, value);
    call.give(value)
}

/// The arguments `text, length`.
fn counted_text(call: &Call<'_, '_>) -> Result<Vec<u8>> {
    let (_, text, length): (Value, LuaString, Option<usize>) = call.arguments()?;
    let text = text.as_bytes();
    let text =
        text.get(..length.unwrap_or(text.len())).ok_or_else(|| Error::runtime("the length is past the text's end"));
    text.map(<[u8]>::to_vec)
}
