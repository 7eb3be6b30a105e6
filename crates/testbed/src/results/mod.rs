//! Trials kept in a `store`, and shown as results.csv, as a `report` with `chart`s, and as a summary in Markdown.

mod chart;
mod report;
mod store;
mod table;
mod words;

use std::path::Path;

use serde_json::Value;

pub use self::store::{CoreLoad, Store, Trial};
use self::table::Table;
pub use self::words::describe;
use crate::Result;
use crate::error::Context;
use crate::measure::Measure;
use crate::plan::Plan;
use crate::setup::{Setup, spelled};

pub const REPORT: &str = "report.html";

/// Brings all the files in a plan's folder up to date.
pub fn write(folder: &Path, plan: &Plan, store: &Store, failures: &[String]) -> Result {
    let save = |name: &str, contents: &[u8]| {
        let (path, draft) = (folder.join(name), folder.join(".draft"));
        let saved = std::fs::write(&draft, contents).and_then(|()| std::fs::rename(&draft, &path));
        saved.context(format_args!("cannot write {}", path.display()))
    };
    let tables = tables(plan, store)?;
    for table in &tables {
        let stem = table.sweep.name.replace(|character: char| !character.is_ascii_alphanumeric(), "-");
        for (measure, svg) in chart::all_of(table) {
            save(&format!("{stem}-{}.svg", measure.name()), svg.as_bytes())?;
        }
    }
    save("results.csv", &csv(store.trials())?)?;
    save(REPORT, report::page(plan, &tables, failures).as_bytes())
}

/// A table for each sweep.
pub fn summary(plan: &Plan, store: &Store) -> Result<String> {
    Ok(tables(plan, store)?.iter().map(Table::markdown).collect())
}

fn tables<'a>(plan: &'a Plan, store: &'a Store) -> Result<Vec<Table<'a>>> {
    plan.sweeps.iter().map(|sweep| Table::new(sweep, plan.trials, store)).collect()
}

fn csv(trials: &[Trial]) -> Result<Vec<u8>> {
    let mut out = csv::Writer::from_writer(Vec::new());
    let factors = Setup::default().factors();
    let names = ["sweep", "trial"].into_iter().chain(factors.keys().map(String::as_str)).chain(["sender-limited"]);
    let measures = Measure::ALL.iter().map(|measure| measure.name());
    out.write_record(names.chain(measures).chain(["core-busy-percent", "core-softirq-percent"]))?;
    // A spreadsheet would take text that starts so for a formula.
    let cell = |value: &Value| match value {
        Value::String(text) if text.starts_with(['=', '+', '-', '@', '\t', '\r']) => format!("'{text}"),
        _ => spelled(value),
    };
    for trial in trials {
        let mut row: Vec<Value> = vec![trial.sweep.as_str().into(), trial.round.into()];
        row.extend(trial.setup.factors().into_iter().map(|(_, value)| value));
        row.push(trial.is_sender_limited().into());
        row.extend(Measure::ALL.iter().map(|&one| trial.get(one).map(|value| (value * 1e4).round() / 1e4).into()));
        for of in [|core: &CoreLoad| core.busy, |core: &CoreLoad| core.softirq] {
            row.push(trial.cores.iter().map(|core| format!("{:.0}", of(core))).collect::<Vec<_>>().join(" ").into());
        }
        out.write_record(row.iter().map(cell))?;
    }
    Ok(out.into_inner()?)
}
