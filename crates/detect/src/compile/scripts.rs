//! Finding a rule's scripts, and having them loaded.

use std::path::PathBuf;

use rules::{Buffer, Rule, Section};

use super::parts::Parts;
use super::{Builder, Compiled, Fault};
use crate::lists::locate;
use crate::program::Transform;
use crate::scripts::{Interpreter, Test};

impl Builder {
    /// Adds to `parts` the buffers that the scripts wait for.
    pub(super) fn scripts(&mut self, rule: &Rule, parts: &mut Parts) -> Compiled<Box<[Test]>> {
        let mut tests = Vec::new();
        for keyword in &rule.scripts {
            let (interpreter, path) = self.find_script(rule, &keyword.file)?;
            let (test, needs) = interpreter.test(&path, keyword).map_err(|why| Fault::new(&keyword.file, why))?;
            // Any script may ask for a response's body.
            self.needs.files.inspect = true;
            if let Some(name) = needs.buffer {
                let bare = Section { buffer: Buffer::Field(name), side: None, transforms: vec![], checks: vec![] };
                self.section(rule, &bare, parts)?;
            }
            tests.push(test);
        }
        Ok(tests.into())
    }

    pub(super) fn script_transform(&self, rule: &Rule, file: &str, arguments: &[Box<str>]) -> Compiled<Transform> {
        let (interpreter, path) = self.find_script(rule, file)?;
        interpreter.transform(&path, arguments).map(Transform::Script).map_err(|why| Fault::new(file, why))
    }

    fn find_script(&self, rule: &Rule, file: &str) -> Compiled<(&dyn Interpreter, PathBuf)> {
        let forbidden = || Fault::new(file, "scripts in rules are turned off by `security.lua.allow-rules`");
        let interpreter = self.settings.scripts.as_deref().ok_or_else(forbidden)?;
        let beside_rule = rule.description.location.file.parent().unwrap_or(&self.settings.lists.rule_dir);
        Ok((interpreter, locate(file, &[&self.settings.lists.rule_dir, beside_rule])))
    }
}
