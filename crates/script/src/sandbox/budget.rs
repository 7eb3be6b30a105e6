//! The instructions that one call of a script may spend, and the charge for work that Lua does not count.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use mlua::{Error, Function, HookTriggers, Lua, LuaString, MultiValue, Result, Table, Value, VmState};

use super::pattern::{self, Matches};
use crate::errors::Stopped;

/// Instructions are counted this many at a time.
const STRIDE: u32 = 200;
/// A turn of a library's loop is cheaper than an instruction.
const TURNS_PER_INSTRUCTION: i64 = 8;
/// Generous, so that only a search that would stall the worker is stopped.
const STEPS_PER_INSTRUCTION: usize = 100;

/// How many instructions a call of a library's function is worth.
type Charge = fn(&Arguments<'_>) -> usize;

/// The functions whose work the limit on memory does not bound.
const CHARGES: [(&str, &str, Charge); 8] = [
    ("string", "rep", |call| turns(call.number(1))),
    ("table", "move", |call| turns(call.number(2).saturating_sub(call.number(1)))),
    ("table", "insert", |call| call.shifted(3)),
    ("table", "remove", |call| call.shifted(2)),
    ("string", "find", |call| if call.is_true(3) { 0 } else { call.search(call.number(2), Matches::First) }),
    ("string", "match", |call| call.search(call.number(2), Matches::First)),
    ("string", "gmatch", |call| call.search(call.number(2), Matches::Iterated)),
    ("string", "gsub", |call| call.search(1, Matches::All)),
];

#[derive(Default)]
pub struct Budget(AtomicUsize);

impl Budget {
    /// `script` is the name that an error gives.
    pub fn impose(lua: &Lua, script: String) -> Result<Arc<Self>> {
        let budget = Arc::<Self>::default();
        for (library, name, charge) in CHARGES {
            let (library, budget) = (lua.globals().get::<Table>(library)?, budget.clone());
            let original: Function = library.get(name)?;
            let charged = lua.create_function(move |lua, values: MultiValue| {
                budget.spend(charge(&Arguments { lua, values: &values, left: budget.0.load(Relaxed) }), String::new)?;
                original.call::<MultiValue>(values)
            })?;
            library.set(name, charged)?;
        }
        let spender = budget.clone();
        lua.set_global_hook(HookTriggers::new().every_nth_instruction(STRIDE), move |_, debug| {
            let place = || format!("{script}:{}: ", debug.current_line().unwrap_or(0));
            spender.spend(STRIDE as usize, place).map(|()| VmState::Continue)
        })?;
        Ok(budget)
    }

    /// Zero is no limit.
    pub fn renew(&self, limit: usize) {
        // Lua's count does not start afresh with a call, so the first stride is partly that of earlier ones.
        self.0.store(if limit == 0 { usize::MAX } else { limit.saturating_add(STRIDE as usize) }, Relaxed);
    }

    fn spend(&self, instructions: usize, place: impl FnOnce() -> String) -> Result<()> {
        let left = self.0.load(Relaxed).checked_sub(instructions);
        self.0.store(left.unwrap_or(0), Relaxed);
        left.map(drop).ok_or_else(|| Error::external(Stopped::OutOfInstructions(place())))
    }
}

fn turns(count: i64) -> usize {
    usize::try_from(count / TURNS_PER_INSTRUCTION).unwrap_or(0)
}

/// One that is of the wrong type costs nothing, as the function will refuse it.
struct Arguments<'a> {
    lua: &'a Lua,
    values: &'a MultiValue,
    /// Of the budget.
    left: usize,
}

impl Arguments<'_> {
    fn number(&self, index: usize) -> i64 {
        self.values.get(index).and_then(|value| self.lua.coerce_integer(value.clone()).ok()?).unwrap_or(0)
    }

    fn text(&self, index: usize) -> Option<LuaString> {
        self.lua.coerce_string(self.values.get(index)?.clone()).ok()?
    }

    fn is_true(&self, index: usize) -> bool {
        self.values.get(index).is_some_and(|value| !matches!(value, Value::Nil | Value::Boolean(false)))
    }

    /// For the items past the position, in a call that has one. A table with holes can claim any length.
    fn shifted(&self, with_position: usize) -> usize {
        let table = self.values.front().and_then(Value::as_table).filter(|_| self.values.len() >= with_position);
        table.map_or(0, |table| turns((table.raw_len() as i64).saturating_sub(self.number(1))))
    }

    /// `position` counts from 1, or back from the end.
    fn search(&self, position: i64, matches: Matches) -> usize {
        let (Some(subject), Some(pattern)) = (self.text(0), self.text(1)) else { return 0 };
        let (subject, distance) = (subject.as_bytes(), usize::try_from(position.unsigned_abs()).unwrap_or(usize::MAX));
        let start = if position < 0 { subject.len().saturating_sub(distance) } else { distance.saturating_sub(1) };
        let most = self.left.saturating_add(1).saturating_mul(STEPS_PER_INSTRUCTION);
        pattern::steps(&subject, start, &pattern.as_bytes(), matches, most) / STEPS_PER_INSTRUCTION
    }
}
