//! One page that needs no other file, and runs no script.

use std::collections::BTreeSet;

use super::table::{SENDER_NOTE, Table};
use super::words::escape;
use super::{Trial, chart};
use crate::plan::Plan;
use crate::setup::Mode;

const STYLE: &str = "
body { font: 15px/1.5 system-ui, sans-serif; color: #222; background: #fff; max-width: 1160px; margin: 2em auto;
  padding: 0 1em }
h2 { margin-top: 1.8em; border-bottom: 1px solid #ddd }
svg { max-width: 100%; height: auto; vertical-align: top; margin: 0 12px 12px 0 }
details { overflow-x: auto } summary { cursor: pointer }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums }
th, td { padding: 3px 10px; text-align: right; border-bottom: 1px solid #e5e5e5 }
th:first-child, td:first-child { text-align: left; white-space: nowrap }
pre { background: #f6f6f6; padding: 1em; overflow-x: auto } li { overflow-wrap: anywhere }";

const GUIDE: &str = "Marks are means, and error bars reach from the least to the most of the trials. In tables, × is the \
ratio to the last engine listed. Every trial and measure is in results.csv.";

fn wrap(tag: &str, text: &str) -> String {
    format!("<{tag}>{}</{tag}>", escape(text))
}

/// Nothing, if there are no items.
fn list(heading: &str, items: impl IntoIterator<Item = String>) -> String {
    let items: BTreeSet<_> = items.into_iter().map(|item| wrap("li", &item)).collect();
    if items.is_empty() {
        return String::new();
    }
    format!("{}<ul>{}</ul>\n", wrap("h3", heading), items.into_iter().collect::<String>())
}

fn section(table: &Table) -> String {
    let charts: String = chart::all_of(table).into_iter().map(|(_, svg)| svg).collect();
    let line = |(index, cells): (usize, &Vec<String>)| {
        let cells: String = cells.iter().map(|cell| wrap(if index == 0 { "th" } else { "td" }, cell)).collect();
        format!("<tr>{cells}</tr>\n")
    };
    let lines: String = table.cells().iter().enumerate().map(line).collect();
    let note = if table.is_sender_limited() { wrap("p", SENDER_NOTE) } else { String::new() };
    let title = wrap("h2", &table.sweep.title);
    format!("{title}\n{charts}<details open><summary>Figures</summary><table>\n{lines}</table>{note}</details>\n")
}

fn settings(plan: &Plan, trials: &[&Trial]) -> String {
    let network = |trial: &&Trial| match (trial.setup.launch.mode, &plan.hosts) {
        (Mode::Offline, _) => "Offline trials read a capture",
        (_, Some(_)) => "Live trials cross the interfaces that the plan names",
        (_, None) => "Live trials cross virtual cables, and the sender shares the sensor's machine",
    };
    let engine = |trial: &&Trial| format!("{}: {}", trial.setup.launch.engine, trial.identity);
    let untested = plan.engines.iter().filter(|(_, profile)| profile.untested);
    let untested = untested.map(|(name, _)| format!("{name}: its profile was not tested against the engine itself"));
    let rounds = format!("{} trials of each point, and {} s of warm-up for each engine", plan.trials, plan.warm_up);
    let invocation = std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect::<Vec<_>>().join(" ");
    [
        wrap("h2", "Machine and settings"),
        list("Machine", trials.iter().flat_map(|trial| trial.machines.clone())),
        list("Engines", trials.iter().map(engine).chain(untested)),
        list("Method", trials.iter().map(network).map(String::from).chain([rounds])),
        list("Commands", trials.iter().map(|trial| trial.command.clone())),
        wrap("h3", "Plan"),
        wrap("pre", &format!("# {invocation}\n\n{}", plan.text)),
    ]
    .concat()
}

pub fn page(plan: &Plan, tables: &[Table], failures: &[String]) -> String {
    let trials: Vec<_> = tables.iter().flat_map(|table| &table.rows).flat_map(|row| row.trials.clone()).collect();
    let body = [
        wrap("h1", &plan.title),
        wrap("p", GUIDE),
        list("Failed", failures.iter().cloned()),
        list("Left out", plan.omissions.iter().cloned()),
        tables.iter().map(section).collect(),
        settings(plan, &trials),
    ];
    format!(
        r#"<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
{}<style>{STYLE}</style></head><body>
{}</body></html>
"#,
        wrap("title", &plan.title),
        body.concat()
    )
}
