//! One copy of a script, with no way out and with limits on its time and memory.

mod budget;
mod pattern;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use mlua::chunk::ChunkMode;
use mlua::{Error, FromLuaMulti, Function, IntoLuaMulti, Lua, LuaOptions, MultiValue, StdLib, Table, Value, Variadic};

use self::budget::Budget;
use crate::errors::{Errors, Result, Stopped, describe, one_line};
use crate::settings::Limits;

/// These read files or code, catch the error that a limit raises, or run code where no limit applies.
const BLOCKED: [&str; 8] =
    ["collectgarbage", "dofile", "getmetatable", "load", "loadfile", "pcall", "setmetatable", "xpcall"];

/// After this many errors of one script, only each doubling of their number is told.
const ERRORS_TOLD: u64 = 8;

/// A script's text, which all of its copies share.
pub struct Source {
    pub name: String,
    text: String,
    limits: Limits,
    unrestricted: bool,
    errors: Arc<Errors>,
    failures: AtomicU64,
}

impl Source {
    pub fn read(path: &Path, limits: Limits, unrestricted: bool, errors: Arc<Errors>) -> Result<Arc<Self>, String> {
        let name = path.display().to_string();
        let mut text = rules::read_text(path, |text, _| text.to_owned())
            .map_err(|error| format!("cannot read {name}: {error}"))?;
        if text.starts_with("#!") {
            text.insert_str(0, "--");
        }
        Ok(Arc::new(Self { name, text, limits, unrestricted, errors, failures: AtomicU64::new(0) }))
    }

    /// Says what kept the script from loading.
    pub fn refusal(&self, error: &Error) -> String {
        describe(error, &self.name)
    }

    /// Counts an error in a running script, and tells of it.
    pub fn report(&self, error: &Error, function: Option<&Function>) {
        self.errors.count(error);
        let count = self.failures.fetch_add(1, Relaxed) + 1;
        if count <= ERRORS_TOLD || count.is_power_of_two() {
            let line = function.and_then(|function| function.info().line_defined);
            let place = line.map_or(self.name.clone(), |line| format!("{}:{line}", self.name));
            log::warn!("{} (error {count} of this script)", describe(error, &place));
        }
    }
}

/// The function that [`Sandbox::lend`] has lent.
struct Loan(Function);

pub struct Sandbox {
    pub lua: Lua,
    pub source: Arc<Source>,
    budget: Arc<Budget>,
    /// What Lua took before the script was loaded, which does not count against it.
    overhead: usize,
}

impl Sandbox {
    /// `library` makes what `require` gives for a name.
    pub fn new(source: Arc<Source>, library: fn(&Lua, &str) -> Result<Option<Table>>) -> Result<Self> {
        let harmless = StdLib::TABLE | StdLib::STRING | StdLib::MATH | StdLib::UTF8;
        let lua = Lua::new_with(if source.unrestricted { StdLib::ALL_SAFE } else { harmless }, LuaOptions::new())?;
        let budget = Budget::impose(&lua, source.name.clone())?;
        provide_require(&lua, library)?;
        provide_print(&lua)?;
        for name in BLOCKED.into_iter().filter(|_| !source.unrestricted) {
            let refuse = move |_: &Lua, ()| Err::<(), _>(Error::external(Stopped::Blocked(name.to_owned())));
            lua.globals().set(name, lua.create_function(refuse)?)?;
        }
        let sandbox = Self { overhead: lua.used_memory(), lua, source, budget };
        sandbox.allow_bytes(0)?;
        Ok(sandbox)
    }

    /// Raises the limit on memory by `extra`, for data that the script has no say in.
    pub fn allow_bytes(&self, extra: usize) -> Result<()> {
        let limit = self.source.limits.bytes;
        self.lua.set_memory_limit(if limit == 0 { 0 } else { limit.saturating_add(self.overhead + extra) }).map(drop)
    }

    /// Runs the script's top level.
    pub fn start(&self) -> Result<()> {
        let chunk = self.lua.load(&self.source.text).set_name(format!("@{}", self.source.name));
        self.call(&chunk.set_mode(ChunkMode::Text).into_function()?, ())
    }

    /// The global function of that name, which the script must define.
    pub fn function(&self, name: &str) -> Result<Function> {
        match self.lua.globals().raw_get(name)? {
            Value::Function(function) => Ok(function),
            _ => Err(Error::runtime(format!("the script has no function `{name}`"))),
        }
    }

    pub fn call<R: FromLuaMulti>(&self, function: &Function, arguments: impl IntoLuaMulti) -> Result<R> {
        self.budget.renew(self.source.limits.instructions);
        function.call(arguments)
    }

    /// Lets libraries reach `answer`, which may borrow, through [`ask`] for as long as `work` takes.
    pub fn lend<A: FromLuaMulti, R>(
        &self,
        answer: impl FnMut(&Lua, A) -> Result<MultiValue>,
        work: impl FnOnce() -> Result<R>,
    ) -> Result<R> {
        self.lua.scope(|scope| {
            self.lua.set_app_data(Loan(scope.create_function_mut(answer)?));
            let result = work();
            self.lua.remove_app_data::<Loan>();
            result
        })
    }
}

/// Calls what [`Sandbox::lend`] has lent.
pub fn ask(lua: &Lua, question: impl IntoLuaMulti) -> Result<MultiValue> {
    let loan = lua.app_data_ref::<Loan>().map(|loan| loan.0.clone());
    loan.ok_or_else(|| Error::runtime("this function works only while traffic is being handled"))?.call(question)
}

fn provide_require(lua: &Lua, library: fn(&Lua, &str) -> Result<Option<Table>>) -> Result<()> {
    let (loaded, standard) = (lua.create_table()?, lua.globals().get::<Option<Function>>("require")?);
    let require = lua.create_function(move |lua, name: String| {
        if !loaded.contains_key(&*name)? {
            loaded.raw_set(&*name, library(lua, &name)?)?;
        }
        match (loaded.raw_get(&*name)?, &standard) {
            (Value::Nil, Some(standard)) => standard.call(name),
            (Value::Nil, None) => Err(Error::runtime(format!("there is no library `{name}`"))),
            (found, _) => Ok(found),
        }
    })?;
    lua.globals().set("require", require)
}

fn provide_print(lua: &Lua) -> Result<()> {
    lua.globals().set("print", logger(lua, log::Level::Info)?)?;
    lua.globals().set("warn", logger(lua, log::Level::Warn)?)
}

/// A function that writes its arguments to the program's log.
pub fn logger(lua: &Lua, level: log::Level) -> Result<Function> {
    lua.create_function(move |_, values: Variadic<Value>| {
        let text =
            |value: &Value| value.as_string().map_or_else(|| value.to_string(), |text| Ok(text.to_string_lossy()));
        let mut line = String::new();
        for value in values.iter() {
            line = one_line(&format!("{line} {}", text(value)?));
        }
        log::log!(level, "lua:{line}");
        Ok(())
    })
}
