//! What a match changes at once, whether or not it goes on to alert.

use flow::{Direction, PerDirection};
use rules::{BitScope, Effect, Scope, Subsystem, TextScope};

use super::Inspection;
use super::alerts::Match;
use super::buffers::{Place, Side};

use crate::evaluate::{Notes, direction_of, file_passes};
use crate::program::{BufferId, Change, PartTest, Program};
use crate::state::assign;
use crate::{Catalog, Name};

/// What rules ask of the transaction that they matched.
#[derive(Default)]
pub struct Requests {
    pub store_files: PerDirection<bool>,
    pub unlogged: bool,
}

impl Inspection<'_> {
    /// Takes a rule that holds but for its scripts, and says whether they hold too.
    pub(super) fn matched(
        &mut self,
        program: &Program,
        mut found: Match,
        mut tx: Option<(Side<'_>, &mut Requests)>,
    ) -> bool {
        if !program.scripts.is_empty() && !self.scripts_hold(program, tx.as_ref().map(|(side, _)| *side)) {
            return false;
        }
        if let Some(notes) = self.work.machine.notes.take() {
            if !notes.replacements.is_empty() {
                self.replace_in_packet(program);
            }
            found.context = self.keep(*notes);
        }
        for change in &program.outcome.changes {
            self.change(change, found.tx);
        }
        for effect in &program.outcome.effects {
            match (effect, &mut tx) {
                (Effect::Bypass, _) => self.findings.bypass = true,
                (Effect::TlsStore, _) => self.findings.store_certificates = found.tx,
                (Effect::Config { subsystem: Subsystem::Logging, scope: Scope::Flow }, _) => self.state.unlogged = true,
                (Effect::Config { subsystem: Subsystem::Logging, .. }, Some((_, requests))) => requests.unlogged = true,
                (Effect::FileStore { scope: Scope::File, .. }, Some((side, _))) => {
                    self.store_matching_files(program, *side)
                }
                (Effect::FileStore { side, scope }, tx) => {
                    let wanted = Direction::BOTH
                        .into_iter()
                        .filter(|&direction| side.is_none_or(|side| direction_of(side) == direction));
                    let flags = match tx {
                        Some((_, requests)) if *scope == Scope::Transaction => &mut requests.store_files,
                        _ => &mut self.state.store_files,
                    };
                    wanted.for_each(|direction| flags[direction] = true);
                }
                (Effect::Activates(group), _) => self.rules.shared.enter(&*self.work.machine.gate).activate(*group),
                (Effect::ActivatedBy { group, count }, _) => {
                    self.rules.shared.enter(&*self.work.machine.gate).spend(*group, *count)
                }
                (&Effect::SetMark { mark, mask }, _) => {
                    self.findings.edits.get_or_insert_default().marks.push((mark, mask));
                }
                // Tags wait for thresholds.
                (Effect::Tag(_) | Effect::Config { .. }, _) => {}
            }
        }
        self.work.matches.push(found);
        true
    }

    /// The match may have been in the stream, but only what also matches within the packet can be replaced.
    #[cold]
    fn replace_in_packet(&mut self, program: &Program) {
        let Some(payload) = self.view.payload() else { return };
        let parts = program.parts.iter().filter_map(|part| part.bytes());
        for (_, steps) in parts.filter(|&(buffer, _)| buffer == BufferId::PAYLOAD) {
            let matched = self.work.machine.matches(&steps.steps, payload);
            if let Some(notes) = self.work.machine.notes.take().filter(|_| matched) {
                self.findings.edits.get_or_insert_default().replacements.extend(notes.replacements);
            }
        }
    }

    /// Acts on what the rule's steps noted, and gives what belongs in its alert.
    fn keep(&mut self, notes: Notes) -> Vec<(Name, Box<str>)> {
        let Notes { captures, set_changes, mut context, entropies, .. } = notes;
        for (scope, (key, text)) in captures {
            match scope {
                TextScope::Flow => {
                    self.work.counters.state_refused += u64::from(!self.state.extras().set_text(key, text))
                }
                TextScope::Packet => assign(&mut self.findings.variables.texts, key, text),
                TextScope::Alert => {
                    let json = serde_json::Value::from(String::from_utf8_lossy(&text)).to_string();
                    assign(&mut context, Name::new(&String::from_utf8_lossy(&key)), json.into());
                }
            }
        }
        for (set, key, add) in set_changes {
            self.work.counters.state_refused += u64::from(set.change(key, add).is_err());
        }
        self.keep_entropies(entropies);
        context
    }

    pub(super) fn keep_entropies(&mut self, entropies: Vec<(Name, f64)>) {
        for (buffer, entropy) in entropies {
            assign(&mut self.state.extras().variables.entropies, buffer, entropy);
        }
    }

    fn change(&mut self, change: &Change, tx: Option<u64>) {
        match *change {
            Change::Bit { scope: BitScope::Flow, verb, name, .. } => self.state.change_bit(verb, name),
            Change::Bit { scope: BitScope::Transaction, verb, name, .. } => {
                tx.into_iter().for_each(|tx| self.state.change_transaction_bit(verb, tx, name));
            }
            Change::Bit { scope, verb, name, seconds } => {
                let kept = self.rules.shared.enter(&*self.work.machine.gate).change_bit(
                    scope,
                    verb,
                    name,
                    seconds,
                    self.view.packet,
                );
                self.work.counters.state_refused += u64::from(kept.is_none());
            }
            Change::Integer { name, operand, apply } => {
                let old = self.state.variables().and_then(|variables| variables.integer(name));
                if let Some(value) = apply(old, operand.value_in(self.state)) {
                    assign(&mut self.state.extras().variables.integers, name, value);
                }
            }
        }
    }

    /// Of a transaction's files, stores those whose name, type, size and digest the rule accepts.
    fn store_matching_files(&mut self, program: &Program, side: Side<'_>) {
        let sid = self.rules.signatures[program.outcome.signature as usize].description.sid;
        let [name, magic] = ["file.name", "file.magic"].map(|name| Catalog::get().find(name));
        for file in side.files() {
            let accepted = program.parts.iter().all(|part| {
                let field = part.field(&self.rules.buffers);
                let (buffer, steps, data) = match &part.test {
                    PartTest::Files(tests) => return tests.iter().all(|test| file_passes(test, file)),
                    PartTest::Bytes { buffer, steps } if field == name => (buffer, steps, &file.name[..]),
                    PartTest::Bytes { buffer, steps } if field == magic => {
                        (buffer, steps, file.magic().unwrap_or_default().as_bytes())
                    }
                    _ => return true,
                };
                self.work.buffers.forget();
                self.bytes_match(*buffer, steps, &Place::Raw(protocols::Window { offset: 0, data })) == Some(true)
            });
            file.store().filter(|_| accepted).into_iter().for_each(|store| store.request(Some(sid)));
        }
        self.work.buffers.forget();
    }
}
