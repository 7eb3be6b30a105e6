//! A sweep's trials, gathered by point.

use serde_json::Value;

use super::words::{describe, number};
use super::{Store, Trial};
use crate::Result;
use crate::measure::Measure;
use crate::plan::{Point, Sweep};
use crate::setup::Factors;

pub const SENDER_NOTE: &str = "* The sender fell short of the rate asked for, so it was the bottleneck.";

pub struct Table<'a> {
    pub sweep: &'a Sweep,
    pub rows: Vec<Row<'a>>,
}

pub struct Row<'a> {
    pub point: &'a Point,
    /// One from each round that has a result.
    pub trials: Vec<&'a Trial>,
}

/// One measure over a point's trials.
#[derive(Clone, Copy)]
pub struct Spread {
    pub mean: f64,
    pub least: f64,
    pub most: f64,
}

impl Row<'_> {
    pub fn spread(&self, measure: Measure) -> Option<Spread> {
        let values: Vec<_> = self.trials.iter().filter_map(|trial| trial.get(measure)).collect();
        let (least, most) = (values.iter().copied().reduce(f64::min)?, values.iter().copied().reduce(f64::max)?);
        Some(Spread { mean: values.iter().sum::<f64>() / values.len() as f64, least, most })
    }

    pub fn is_sender_limited(&self) -> bool {
        self.trials.iter().any(|trial| trial.is_sender_limited())
    }

    pub fn labels_without(&self, factor: &str) -> Factors {
        self.point.labels.clone().into_iter().filter(|(name, _)| name != factor).collect()
    }

    pub fn label(&self, factor: &str) -> &Value {
        self.point.labels.get(factor).unwrap_or(&Value::Null)
    }
}

impl<'a> Table<'a> {
    pub fn new(sweep: &'a Sweep, rounds: u32, store: &'a Store) -> Result<Self> {
        let row = |point| {
            let results =
                (1..=rounds).filter_map(|round| store.progress(sweep, point, round).map(|p| p.result).transpose());
            Ok(Row { point, trials: results.collect::<Result<_>>()? })
        };
        Ok(Self { sweep, rows: sweep.points.iter().map(row).collect::<Result<_>>()? })
    }

    pub fn is_sender_limited(&self) -> bool {
        self.rows.iter().any(Row::is_sender_limited)
    }

    /// The headings, then a line for each point with its means. Beside each mean that is charted is its ratio to that
    /// of the last engine named.
    pub fn cells(&self) -> Vec<Vec<String>> {
        let usual =
            [Measure::Mbps, Measure::LossPercent, Measure::UserPercent, Measure::SoftirqPercent, Measure::MemoryMb];
        let measures = self.sweep.y.iter().chain(usual.iter().filter(|one| !self.sweep.y.contains(one))).copied();
        let measures: Vec<_> = measures.filter(|&one| self.rows.iter().any(|row| row.spread(one).is_some())).collect();
        let headings = ["Setup", "Trials"].into_iter().chain(measures.iter().map(|measure| measure.title()));
        let line = |row: &Row| {
            let (mark, others) = (if row.is_sender_limited() { " *" } else { "" }, row.labels_without("engine"));
            let peer = self.rows.iter().rfind(|peer| peer.labels_without("engine") == others);
            let peer = peer.filter(|peer| peer.label("engine") != row.label("engine"));
            let cell = |&measure: &Measure| {
                let Some(Spread { mean, .. }) = row.spread(measure) else { return "-".into() };
                match peer.and_then(|peer| peer.spread(measure)).filter(|_| self.sweep.y.contains(&measure)) {
                    Some(theirs) if theirs.mean > 0.0 => format!("{} (×{})", number(mean), number(mean / theirs.mean)),
                    _ => number(mean),
                }
            };
            let start = [describe(&row.point.labels) + mark, row.trials.len().to_string()];
            start.into_iter().chain(measures.iter().map(cell)).collect()
        };
        std::iter::once(headings.map(String::from).collect()).chain(self.rows.iter().map(line)).collect()
    }

    pub fn markdown(&self) -> String {
        let mut cells = self.cells();
        cells.insert(1, (0..cells[0].len()).map(|column| if column == 0 { "---" } else { "--:" }.into()).collect());
        let lines: String = cells.iter().map(|line| format!("| {} |\n", line.join(" | "))).collect();
        let note = if self.is_sender_limited() { format!("\\{SENDER_NOTE}\n\n") } else { String::new() };
        format!("### {}\n\n{lines}\n{note}", self.sweep.title)
    }
}
