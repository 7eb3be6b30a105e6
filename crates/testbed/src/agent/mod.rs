//! The testbed's hands at each end of the network: a `sender` and a `sensor`.
//!
//! An agent is `lapwing testbed agent`, in a namespace or over SSH. It answers one line of JSON with another. When its
//! input ends, for whatever reason, it stops what it started and removes what it made.

pub mod link;
pub mod logs;
mod process;
mod quota;
pub mod sender;
pub mod sensor;
pub mod usage;

use std::io::{BufRead, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Result;
use crate::error::known_version;

static IS_ABANDONED: AtomicBool = AtomicBool::new(false);

/// How often a condition that is waited for is looked at.
const POLL: Duration = Duration::from_millis(5);

/// The first request, which is answered with a description of the machine.
#[derive(Serialize, Deserialize)]
struct Greeting {
    version: u32,
    role: Role,
    interfaces: Vec<String>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Role {
    Sender,
    Sensor,
}

type Answer = std::result::Result<Value, String>;

trait Agent: Sized {
    type Request: DeserializeOwned;
    fn new(interfaces: Vec<String>) -> Result<Self>;
    fn handle(&mut self, request: Self::Request) -> Result<Value>;
}

pub fn serve() -> Result {
    let (post, lines) = channel();
    std::thread::spawn(move || {
        let _ = std::io::stdin().lock().lines().map_while(|line| line.ok()).try_for_each(|line| post.send(line));
        IS_ABANDONED.store(true, Ordering::Relaxed);
    });
    let Greeting { version, role, interfaces } = serde_json::from_str(&lines.recv()?)?;
    known_version(version)?;
    match role {
        Role::Sender => converse::<sender::Sender>(interfaces, &lines),
        Role::Sensor => converse::<sensor::Sensor>(interfaces, &lines),
    }
}

fn converse<A: Agent>(interfaces: Vec<String>, lines: &Receiver<String>) -> Result {
    let mut agent = match A::new(interfaces) {
        Ok(agent) => agent,
        Err(error) => return answer(Err(error)),
    };
    answer(usage::machine().map(Value::from))?;
    lines.iter().try_for_each(|line| answer(agent.handle(serde_json::from_str(&line)?)))
}

fn answer(outcome: Result<Value>) -> Result {
    if !is_abandoned() {
        let answer: Answer = outcome.map_err(|error| error.to_string());
        writeln!(std::io::stdout(), "{}", serde_json::to_string(&answer)?)?;
    }
    Ok(())
}

fn is_abandoned() -> bool {
    IS_ABANDONED.load(Ordering::Relaxed)
}

/// Whether the condition came true in time.
fn wait_until(patience: Duration, mut condition: impl FnMut() -> Result<bool>) -> Result<bool> {
    let start = Instant::now();
    while !condition()? {
        if is_abandoned() {
            return Err("the testbed has gone".into());
        } else if start.elapsed() > patience {
            return Ok(false);
        }
        std::thread::sleep(POLL);
    }
    Ok(true)
}
