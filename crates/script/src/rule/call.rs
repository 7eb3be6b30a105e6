//! One call of a method that looks at the scene of a match.

use detect::Name;
use detect::scripts::Scene;
use flow::Flow;
use mlua::{Error, FromLuaMulti, IntoLuaMulti, Lua, MultiValue, Result};

use crate::transaction::Transaction;

pub type Returned = Result<MultiValue>;
pub type Method = fn(&mut Call<'_, '_>) -> Returned;

/// A kind of object that scripts are handed.
pub struct Class {
    /// Why the scene has no such object, if it has none.
    pub missing: fn(&Scene<'_>) -> Option<&'static str>,
    pub methods: &'static [(&'static str, Method)],
}

/// What a script has said of itself, and what its rule has.
#[derive(Default)]
pub struct Declared {
    /// The names of the rule's byte variables, by slot.
    pub variables: Vec<String>,
    /// The rule keywords whose values it wants worked out.
    pub keywords: Vec<&'static str>,
    pub names: Vec<Name>,
}

pub fn declared(lua: &Lua) -> Result<mlua::AppDataRefMut<'_, Declared>> {
    lua.app_data_mut().ok_or_else(|| Error::runtime("the script is not loaded"))
}

pub struct Call<'a, 'scene> {
    pub lua: &'a Lua,
    pub scene: &'a mut Scene<'scene>,
    /// The object comes first.
    pub arguments: MultiValue,
}

impl<'scene> Call<'_, 'scene> {
    pub fn arguments<A: FromLuaMulti>(&self) -> Result<A> {
        A::from_lua_multi(self.arguments.clone(), self.lua)
    }

    pub fn give(&self, values: impl IntoLuaMulti) -> Returned {
        values.into_lua_multi(self.lua)
    }

    /// Gives the value, or else `nil` and the reason.
    pub fn give_or(&self, values: Option<impl IntoLuaMulti>, reason: &str) -> Returned {
        values.map_or_else(|| self.give((mlua::Nil, reason)), |values| self.give(values))
    }

    pub fn give_bytes(&self, bytes: Option<&[u8]>) -> Returned {
        self.give_or(bytes.map(|bytes| self.lua.create_string(bytes)).transpose()?, "not found")
    }

    pub fn flow(&self) -> Result<&'scene Flow> {
        self.scene.flow.ok_or_else(|| Error::runtime("the packet has no flow"))
    }

    pub fn tx(&self) -> Result<Transaction<'scene>> {
        let (protocol, tx) = self.scene.tx.ok_or_else(|| Error::runtime("there is no transaction here"))?;
        Ok(Transaction { protocol, tx })
    }
}
