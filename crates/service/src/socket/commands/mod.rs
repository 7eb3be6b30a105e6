//! The commands. Their names, arguments and messages are Suricata's, because clients compare them.

mod captures;
mod general;
mod interfaces;
mod memory;
mod ruleset;
mod state;

use serde_json::{Value, json};

use crate::{Mode, Sensor};

/// A message, or the reason for a refusal.
pub type Answer = Result<Value, String>;

#[derive(Clone, Copy)]
pub enum Kind {
    Text,
    Path,
    Number,
    Flag,
}

pub struct Command {
    pub name: &'static str,
    /// In the order that they are typed.
    pub parameters: &'static [(&'static str, Kind)],
    /// How many of them must be given.
    pub required: usize,
    summary: &'static str,
    run: fn(&Call<'_>) -> Answer,
}

const fn command(
    name: &'static str,
    parameters: &'static [(&'static str, Kind)],
    summary: &'static str,
    run: fn(&Call<'_>) -> Answer,
) -> Command {
    Command { name, parameters, required: parameters.len(), summary, run }
}

/// Commands, and the sensors that have them.
type Family = (&'static [Command], fn(&Mode) -> bool);

const FAMILIES: [Family; 7] = [
    (&[command("command-list", &[], "List the commands", list), command("help", &[], "The same", list)], |_| true),
    (general::COMMANDS, |_| true),
    (ruleset::COMMANDS, |_| true),
    (state::COMMANDS, |_| true),
    (memory::COMMANDS, |_| true),
    (interfaces::COMMANDS, |mode| matches!(mode, Mode::Live(_))),
    (captures::COMMANDS, |mode| matches!(mode, Mode::Queue(_))),
];

pub fn all() -> impl Iterator<Item = &'static Command> {
    FAMILIES.iter().flat_map(|(commands, _)| *commands)
}

fn offered_by(sensor: &Sensor) -> impl Iterator<Item = &'static Command> {
    FAMILIES.iter().filter(|(_, applies)| applies(&sensor.mode)).flat_map(|(commands, _)| *commands)
}

/// Two lines for each command.
pub fn usage() -> String {
    all().map(|command| format!("  {}\n      {}\n", command.synopsis(), command.summary)).collect()
}

pub fn run(sensor: &'static Sensor, request: &Value) -> Answer {
    let name = request["command"].as_str().ok_or("command is not a string")?;
    match offered_by(sensor).find(|command| command.name == name) {
        Some(command) => (command.run)(&Call { sensor, arguments: &request["arguments"] }),
        None if all().any(|command| command.name == name) => Err(format!("{name} does not apply to this capture mode")),
        None => Err("Unknown command".to_owned()),
    }
}

fn list(call: &Call<'_>) -> Answer {
    Ok(counted("commands", offered_by(call.sensor).map(|command| command.name)))
}

/// A list beside its length.
fn counted(key: &str, items: impl IntoIterator<Item: Into<Value>>) -> Value {
    let items: Vec<Value> = items.into_iter().map(Into::into).collect();
    json!({ "count": items.len(), key: items })
}

impl Command {
    pub fn synopsis(&self) -> String {
        let word = |(index, (key, _)): (usize, &(&str, Kind))| {
            if index < self.required {
                format!(" {}", key.to_uppercase())
            } else {
                format!(" [{}]", key.to_uppercase())
            }
        };
        self.name.to_owned() + &self.parameters.iter().enumerate().map(word).collect::<String>()
    }
}

struct Call<'a> {
    sensor: &'static Sensor,
    arguments: &'a Value,
}

impl Call<'_> {
    fn text(&self, key: &str) -> Result<&str, String> {
        self.arguments[key].as_str().ok_or_else(|| format!("{key} is not a string"))
    }

    fn number(&self, key: &str) -> Result<u64, String> {
        self.arguments[key].as_u64().ok_or_else(|| format!("{key} is not an integer"))
    }

    fn flag(&self, key: &str, default: bool) -> Result<bool, String> {
        self.arguments
            .get(key)
            .map_or(Some(default), Value::as_bool)
            .ok_or_else(|| format!("{key} is not true or false"))
    }

    fn generation(&self) -> Result<engine::Generation, String> {
        self.sensor.engine.generation().ok_or_else(|| "detection is turned off".to_owned())
    }
}
