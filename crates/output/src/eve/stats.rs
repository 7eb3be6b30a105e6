//! `stats` records: dotted counter names as nested objects.

use std::collections::HashMap;

use protocols::{BadOption, Clock, Options, Record};

use super::lines::Lines;
use crate::stats::Selection;
use crate::{Counter, RuleCounts, Stats};

pub struct StatsStyle {
    selection: Selection,
    deltas: bool,
}

impl StatsStyle {
    pub fn read(options: &dyn Options) -> Result<Self, BadOption> {
        Ok(Self { selection: Selection::read(options, true)?, deltas: options.flag("deltas", false)? })
    }
}

/// The values in the previous record, by thread and counter.
pub type Previous = HashMap<(String, String), u64>;

/// Members in the order that they were first named.
#[derive(Default)]
struct Tree<'a> {
    value: Option<Value>,
    members: Vec<(&'a str, Tree<'a>)>,
}

#[derive(Clone, Copy)]
enum Value {
    Count { now: u64, delta: Option<i128> },
    Engines(RuleCounts),
}

impl<'a> Tree<'a> {
    fn at(&mut self, path: impl IntoIterator<Item = &'a str>) -> &mut Self {
        path.into_iter().fold(self, |tree, name| {
            let known = tree.members.iter().position(|(known, _)| *known == name);
            let index = known.unwrap_or(tree.members.len());
            if known.is_none() {
                tree.members.push((name, Tree::default()));
            }
            &mut tree.members[index].1
        })
    }

    fn add(&mut self, owner: &str, counters: &'a [Counter], style: &StatsStyle, previous: &mut Previous) {
        for (name, now) in style.selection.shown(counters) {
            let before = style.deltas.then(|| previous.insert((owner.to_owned(), name.to_string()), *now).unwrap_or(0));
            let delta = before.map(|before| i128::from(*now) - i128::from(before));
            self.at(name.split('.')).value = Some(Value::Count { now: *now, delta });
        }
    }

    fn write(&self, out: &mut Record<'_>, clock: &mut Clock) {
        for (name, tree) in &self.members {
            out.keyed(name, |out| match tree.value {
                None => out.object("", |out| tree.write(out, clock)),
                Some(Value::Engines(rules)) => {
                    out.array("", |out| out.object("", |out| write_rules(out, rules, clock)))
                }
                Some(Value::Count { now, delta }) => {
                    out.number("", now);
                    delta.into_iter().for_each(|delta| out.keyed(format!("{name}_delta"), |out| out.number("", delta)));
                }
            });
        }
    }
}

fn write_rules(out: &mut Record<'_>, rules: RuleCounts, clock: &mut Clock) {
    out.number("id", 0);
    out.time("last_reload", rules.last_reload, clock);
    out.number("rules_loaded", rules.loaded);
    out.number("rules_failed", rules.failed);
    out.number("rules_skipped", rules.skipped);
}

pub fn write(lines: &mut Lines, style: &StatsStyle, previous: &mut Previous, stats: &Stats<'_>) {
    let mut tree = Tree::default();
    if style.selection.totals {
        if let Some(rules) = stats.rules {
            tree.at(["detect", "engines"]).value = Some(Value::Engines(rules));
        }
        tree.add("", stats.totals, style, previous);
    }
    for (thread, counters) in stats.threads.iter().filter(|_| style.selection.threads) {
        tree.at(["threads", thread]).add(thread, counters, style, previous);
    }
    lines.buffer.record(stats.time, |out| {
        lines.envelope.line(out, stats.time, |out, envelope| {
            out.word("event_type", "stats");
            out.object("stats", |out| {
                out.number("uptime", stats.uptime);
                tree.write(out, &mut envelope.clock);
            });
        });
    });
}
