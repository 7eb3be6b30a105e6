//! The calling end.

use std::io::{self, BufReader, Write};
use std::path::Path;

use platform::UnixStream;
use serde_json::{Map, Value, json};

use super::commands::{self, Kind};
use super::receive;
use crate::failed;

/// Room for the counters of a thousand workers.
const LARGEST_ANSWER: u64 = 256 << 20;

pub struct Client(BufReader<UnixStream>);

impl Client {
    pub fn connect(path: &Path) -> io::Result<Self> {
        let greet = || {
            let mut client = Self(BufReader::new(UnixStream::connect(path)?));
            client.call(&json!({ "version": "0.2" }))?.map_err(io::Error::other)?;
            Ok::<_, io::Error>(client)
        };
        greet().map_err(failed(format!("reach a sensor at {}", path.display())))
    }

    /// Gives the answer's message, or the sensor's refusal.
    pub fn call(&mut self, request: &Value) -> io::Result<commands::Answer> {
        self.0.get_mut().write_all(format!("{request}\n").as_bytes())?;
        let answer = receive(&mut self.0, LARGEST_ANSWER)?.ok_or_else(|| io::Error::other("the sensor hung up"))?;
        let message = &answer["message"];
        Ok(if answer["return"] == "OK" {
            Ok(message.clone())
        } else {
            Err(message.as_str().map_or_else(|| message.to_string(), str::to_owned))
        })
    }
}

/// The request for a command as it is typed.
pub fn request(name: &str, words: &[String]) -> Result<Value, String> {
    let Some(command) = commands::all().find(|command| command.name == name) else {
        let nearest = rules::nearest(name, commands::all().map(|command| command.name));
        let hint = nearest.map(|nearest| format!("; did you mean `{nearest}`?")).unwrap_or_default();
        return Err(format!("`{name}` is not a command{hint}"));
    };
    if !(command.required..=command.parameters.len()).contains(&words.len()) {
        return Err(format!("expected: {}", command.synopsis()));
    }
    let argument = |(&(key, kind), word): (&(&str, Kind), &String)| {
        let value = match kind {
            Kind::Text => Ok(Value::from(&word[..])),
            // The sensor has a working folder of its own.
            Kind::Path => std::path::absolute(word).map(|path| path.to_string_lossy().into()).map_err(|_| "a path"),
            Kind::Number => word.parse::<u64>().map(Value::from).map_err(|_| "a number"),
            Kind::Flag => protocols::parse_flag(word).map(Value::from).ok_or("true or false"),
        };
        Ok((key.to_owned(), value.map_err(|expected| format!("{key} must be {expected}, not `{word}`"))?))
    };
    let arguments: Map<_, _> = command.parameters.iter().zip(words).map(argument).collect::<Result<_, String>>()?;
    Ok(json!({ "command": name, "arguments": arguments }))
}
