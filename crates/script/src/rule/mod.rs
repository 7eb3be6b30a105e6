//! The `lua` keyword and the `luaxform` transform, with Suricata 8's shape of script.
//!
//! `library.rs` lists what `require` offers. `traffic.rs`, `transactions.rs` and `state.rs` hold the methods that look at
//! the scene of a match.

mod call;
mod library;
mod state;
mod traffic;
mod transactions;

use std::path::Path;
use std::sync::Arc;

use detect::scripts::{Interpreter, Scene, ScriptNeeds, Test, Transform};
use mlua::{Error, Function, LuaString, Table, Value};
use protocols::session::SessionSetup;
use rules::ScriptTest;
use thread_local::ThreadLocal;
use wire::protocol;

use self::call::Declared;
use crate::errors::Result;
use crate::sandbox::{Sandbox, Source};
use crate::{Errors, Settings};

/// Loads the scripts of one generation of rules.
pub struct RuleScripts {
    settings: Settings,
    errors: Arc<Errors>,
    sessions: SessionSetup,
}

impl std::fmt::Debug for RuleScripts {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.settings.fmt(formatter)
    }
}

/// One thread's copy of a script, and the function that the rule calls.
struct Instance {
    sandbox: Sandbox,
    entry: Function,
}

impl Instance {
    fn new(source: &Arc<Source>, entry: &str, variables: &[String]) -> Result<Self> {
        let sandbox = Sandbox::new(source.clone(), library::make)?;
        sandbox.lua.set_app_data(Declared { variables: variables.to_vec(), ..Declared::default() });
        sandbox.start()?;
        Ok(Self { entry: sandbox.function(entry)?, sandbox })
    }

    /// Calls `init`, which is given a token for its rule.
    fn init(&self) -> Result<Table> {
        let needs: Value = self.sandbox.call(&self.sandbox.function("init")?, self.sandbox.lua.create_table()?)?;
        needs.as_table().cloned().ok_or_else(|| Error::runtime("`init` must return a table"))
    }

    fn call(&self, function: &Function, scene: &mut Scene<'_>) -> Result<Value> {
        let answer = |lua: &mlua::Lua, question| library::answer(lua, scene, question);
        self.sandbox.lend(answer, || self.sandbox.call(function, self.sandbox.lua.create_table()?))
    }

    fn for_test(source: &Arc<Source>, variables: &[String], scene: &mut Scene<'_>) -> Result<Self> {
        let copy = Self::new(source, "match", variables)?;
        copy.init()?;
        if let Ok(thread_init) = copy.sandbox.function("thread_init") {
            copy.call(&thread_init, scene)?;
        }
        Ok(copy)
    }

    fn transform(&self, input: &[u8], arguments: &[Box<str>], out: &mut Vec<u8>) -> Result<()> {
        let lua = &self.sandbox.lua;
        // Room for the buffer and for one like it.
        self.sandbox.allow_bytes(2 * input.len())?;
        let arguments = lua.create_sequence_from(arguments.iter().map(|argument| &**argument))?;
        let result: (Option<LuaString>, Option<usize>) =
            self.sandbox.call(&self.entry, (lua.create_string(input)?, arguments))?;
        let Some(text) = result.0.map(|text| text.as_bytes()) else {
            out.extend_from_slice(input);
            return Ok(());
        };
        let misshapen = || Error::runtime("`transform` must return a string, and a length that is within it");
        out.extend_from_slice(result.1.and_then(|length| text.get(..length)).ok_or_else(misshapen)?);
        Ok(())
    }
}

/// Runs `work` on this thread's copy. An error, even in making that copy, is reported and gives `None`.
fn run<R>(source: &Source, copy: &Result<Instance>, work: impl FnOnce(&Instance) -> Result<R>) -> Option<R> {
    let copy = copy.as_ref().inspect_err(|error| source.report(error, None)).ok()?;
    work(copy).inspect_err(|error| source.report(error, Some(&copy.entry))).ok()
}

/// What the table that `init` returns asks for.
#[derive(Default)]
struct Wanted {
    payload: bool,
    stream: bool,
    buffer: Option<&'static str>,
}

impl Wanted {
    fn read(needs: &Table) -> Result<Self> {
        let mut wanted = Self::default();
        needs.for_each(|name: String, _: Value| {
            match name.as_str() {
                "packet" | "buffer" => {}
                "payload" => wanted.payload = true,
                "stream" => wanted.stream = true,
                "ja3" => wanted.buffer = Some("ja3.hash"),
                "ja3s" => wanted.buffer = Some("ja3s.hash"),
                _ => {
                    return Err(Error::runtime(format!(
                        "`init` cannot ask for `{name}`: give the rule a hook, as in `alert http1:request_line`"
                    )));
                }
            }
            Ok(())
        })?;
        Ok(wanted)
    }

    fn is_met(&self, scene: &Scene<'_>) -> bool {
        scene.tx.is_some()
            || !(self.payload && scene.packet.payload.is_empty()
                || self.stream && scene.packet.protocol != protocol::TCP)
    }
}

impl RuleScripts {
    pub fn new(settings: Settings, errors: Arc<Errors>, sessions: SessionSetup) -> Self {
        Self { settings, errors, sessions }
    }

    fn read(&self, path: &Path) -> Result<Arc<Source>, String> {
        Source::read(path, self.settings.limits, self.settings.unrestricted, self.errors.clone())
    }
}

impl Interpreter for RuleScripts {
    fn test(&self, path: &Path, keyword: &ScriptTest) -> Result<(Test, ScriptNeeds), String> {
        let (source, ScriptTest { negated, variables, .. }) = (self.read(path)?, keyword.clone());
        let trial = Instance::new(&source, "match", &variables).map_err(|error| source.refusal(&error))?;
        let wanted = trial.init().and_then(|needs| Wanted::read(&needs)).map_err(|error| source.refusal(&error))?;
        let declared = trial.sandbox.lua.remove_app_data::<Declared>().unwrap_or_default();
        // As in Suricata, a fingerprint that the settings turn off stays off, and the script finds none.
        declared.keywords.iter().for_each(|keyword| _ = self.sessions.use_keyword(keyword));
        let needs = ScriptNeeds { buffer: wanted.buffer };

        let copies = ThreadLocal::new();
        let test = move |scene: &mut Scene<'_>| {
            wanted.is_met(scene) && {
                let copy = copies.get_or(|| Instance::for_test(&source, &variables, scene));
                let result = run(&source, copy, |copy| copy.call(&copy.entry, scene));
                result.is_some_and(|result| (result == Value::Integer(1)) != negated)
            }
        };
        Ok((Box::new(test), needs))
    }

    fn transform(&self, path: &Path, arguments: &[Box<str>]) -> Result<Transform, String> {
        let (source, arguments, copies) = (self.read(path)?, arguments.to_vec(), ThreadLocal::new());
        Instance::new(&source, "transform", &[]).map_err(|error| source.refusal(&error))?;
        Ok(Box::new(move |input, out| {
            let copy = copies.get_or(|| Instance::new(&source, "transform", &[]));
            if run(&source, copy, |copy| copy.transform(input, &arguments, out)).is_none() {
                out.extend_from_slice(input);
            }
        }))
    }
}
