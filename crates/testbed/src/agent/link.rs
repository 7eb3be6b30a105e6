//! The testbed's end of the conversation with an agent.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Answer, Greeting, Role};
use crate::Result;
use crate::error::Context;

/// Dropping it waits for the agent to clear up.
pub struct Link {
    role: Role,
    child: Child,
    requests: Option<ChildStdin>,
    answers: Option<BufReader<ChildStdout>>,
    pub machine: String,
}

impl Link {
    /// `lapwing` is a command that runs lapwing where the agent is to be.
    pub fn open(mut lapwing: Command, role: Role, interfaces: &[String]) -> Result<Self> {
        // In a group of its own, the agent outlives a Ctrl-C for long enough to clear up.
        lapwing.args(["testbed", "agent"]).stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0);
        let mut child = lapwing.spawn().context(format_args!("cannot run {}", lapwing.get_program().display()))?;
        let (requests, answers) = (child.stdin.take(), child.stdout.take().map(BufReader::new));
        let mut link = Self { role, child, requests, answers, machine: String::new() };
        link.machine = link.ask(Greeting { version: crate::FORMAT, role, interfaces: interfaces.to_vec() })?;
        Ok(link)
    }

    pub fn ask<T: DeserializeOwned>(&mut self, request: impl Serialize) -> Result<T> {
        let (request, mut line) = (serde_json::to_string(&request)? + "\n", String::new());
        if let Some((requests, answers)) = self.requests.as_mut().zip(self.answers.as_mut())
            && requests.write_all(request.as_bytes()).is_ok()
        {
            answers.read_line(&mut line)?;
        }
        let role = format!("{:?}", self.role).to_lowercase();
        if line.is_empty() {
            return Err(format!("the {role} could not be reached, or has gone").into());
        }
        let answer: Answer = serde_json::from_str(&line).context(format_args!("the {role} said `{}`", line.trim()))?;
        Ok(serde_json::from_value(answer?)?)
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.requests = None;
        let _ = self.child.wait();
    }
}
