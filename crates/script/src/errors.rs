//! What goes wrong in scripts: each error is counted, and told with its line.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use mlua::Error;

/// A script's own error, unless another is named.
pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// The most characters of a script's text that reach the program's log at once.
const LONGEST_MESSAGE: usize = 1000;

/// Why the sandbox stopped a script.
#[derive(Debug)]
pub(crate) enum Stopped {
    Blocked(String),
    /// With the place, as `FILE:LINE: `, where Lua will not give it.
    OutOfInstructions(String),
}

impl std::fmt::Display for Stopped {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Blocked(name) => write!(formatter, "the function `{name}` is not allowed in the sandbox"),
            Self::OutOfInstructions(place) => write!(formatter, "{place}the script went past `max-instructions`"),
        }
    }
}

impl std::error::Error for Stopped {}

/// The counts of a whole run, over all scripts and reloads.
#[derive(Debug, Default)]
pub struct Errors {
    all: AtomicU64,
    blocked: AtomicU64,
    instructions: AtomicU64,
    memory: AtomicU64,
    /// Entries of tables and counters that were forgotten for want of room.
    evicted: AtomicU64,
}

impl Errors {
    pub fn counters(&self) -> impl Iterator<Item = (&'static str, u64)> {
        let counters = [
            ("detect.lua.errors", &self.all),
            ("detect.lua.blocked_function_errors", &self.blocked),
            ("detect.lua.instruction_limit_errors", &self.instructions),
            ("detect.lua.memory_limit_errors", &self.memory),
            ("detect.lua.evicted", &self.evicted),
        ];
        counters.into_iter().map(|(name, count)| (name, count.load(Relaxed)))
    }

    pub(crate) fn count_evicted(&self, entries: u64) {
        if entries > 0 {
            self.evicted.fetch_add(entries, Relaxed);
        }
    }

    pub(crate) fn count(&self, error: &Error) {
        let kind = match (cause(error), cause(error).downcast_ref()) {
            (Error::MemoryError(_), _) => Some(&self.memory),
            (_, Some(Stopped::Blocked(_))) => Some(&self.blocked),
            (_, Some(Stopped::OutOfInstructions(_))) => Some(&self.instructions),
            _ => None,
        };
        kind.into_iter().chain([&self.all]).for_each(|count| _ = count.fetch_add(1, Relaxed));
    }
}

fn cause(error: &Error) -> &Error {
    match error {
        Error::CallbackError { cause: inner, .. } => cause(inner),
        _ => error,
    }
}

/// The start of `text`, if that is a place such as `my.lua:12:`.
fn place_in(text: &str) -> Option<&str> {
    let (place, _) = text.split_once(": ")?;
    place.rsplit_once(':')?.1.parse::<u32>().ok().and(Some(place))
}

/// `FILE:LINE: MESSAGE`. Lua keeps no line for a lack of memory, so `otherwise` stands for the place then.
pub(crate) fn describe(error: &Error, otherwise: &str) -> String {
    const TRACEBACK: &str = "\nstack traceback:";
    let text = match cause(error) {
        Error::MemoryError(_) => "the script went past `max-bytes`".to_owned(),
        Error::RuntimeError(message) | Error::SyntaxError { message, .. } => message.clone(),
        other => other.to_string(),
    };
    let message = text.split(TRACEBACK).next().unwrap_or_default();
    if place_in(message).is_some() {
        return one_line(message);
    }
    let whole = error.to_string();
    let mut frames = whole.rsplit_once(TRACEBACK).into_iter().flat_map(|(_, frames)| frames.lines());
    one_line(&format!("{}: {message}", frames.find_map(|frame| place_in(frame.trim())).unwrap_or(otherwise)))
}

/// Text that may come from traffic, made fit for a log or a terminal.
pub(crate) fn one_line(text: &str) -> String {
    text.chars().take(LONGEST_MESSAGE).map(|letter| if letter.is_control() { ' ' } else { letter }).collect()
}
