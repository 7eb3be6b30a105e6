//! What a run found, in one line and in one screen.

use console::Style;
use detect::Signature;
use engine::run::Totals;
use engine::tally::{Activity, Tally};
use indicatif::{HumanBytes, HumanCount};

use crate::text::{counted, printable};

/// With headings and the closing lines, these fill a terminal of 24 rows.
const TOP_RULES: usize = 7;
const TOP_HOSTS: usize = 5;
const TOP_PROTOCOLS: usize = 5;
const NARROWEST: usize = 80;
/// The columns before a rule's message.
const RULE_PREFIX: usize = 32;

pub fn line(totals: &Totals) -> String {
    format!(
        "{} in {} and {} ({}), in {:.2} s",
        counted(totals.count("detect.alert"), "alert"),
        counted(totals.count("flow.total"), "flow"),
        counted(totals.count("decoder.pkts"), "packet"),
        HumanBytes(totals.count("decoder.bytes")),
        totals.elapsed.as_secs_f64(),
    )
}

/// The lines to show on a terminal that is `width` columns wide.
pub fn screen(tally: &Tally, signatures: &[Signature], width: usize) -> Vec<String> {
    let mut lines = vec![String::new()];
    let rules = tally.rules.top(TOP_RULES);
    if !rules.is_empty() {
        lines.push(heading(&format!("{:>9} {:>8} {:>11}  Rule", "Alerts", "Priority", "Sid")));
    }
    for (id, activity) in rules {
        let Some(Signature { description: rule, .. }) = signatures.iter().find(|rule| rule.id() == id) else {
            continue;
        };
        let message = clipped(&printable(&rule.message), width.max(NARROWEST) - RULE_PREFIX);
        let style = if rule.priority == 1 { Style::new().red().bold() } else { Style::new() };
        let alerts = HumanCount(activity.alerts).to_string();
        lines.push(format!("{alerts:>9} {:>8} {:>11}  {}", rule.priority, rule.sid, style.apply_to(message)));
    }
    lines.extend((lines.len() > 1).then(String::new));

    let hosts = tally.hosts.top(TOP_HOSTS).into_iter().map(|(host, activity)| (host.to_string(), activity));
    let protocols = tally.protocols.top(TOP_PROTOCOLS).into_iter().map(|(name, activity)| (name.to_owned(), activity));
    let (hosts, protocols) = (table("Host", hosts.collect(), true), table("Protocol", protocols.collect(), false));
    lines.extend(side_by_side(&hosts, &protocols, width));
    lines.push(String::new());
    lines
}

fn heading(text: &str) -> String {
    console::style(text).bold().to_string()
}

fn clipped(text: &str, width: usize) -> String {
    match text.char_indices().nth(width - 1) {
        Some((end, _)) if text.chars().count() > width => format!("{}…", &text[..end]),
        _ => text.to_owned(),
    }
}

/// A row of titles, then a row for each entry, all of one width.
fn table(title: &str, entries: Vec<(String, Activity)>, with_alerts: bool) -> Vec<String> {
    let width = entries.iter().map(|(name, _)| name.len()).max().unwrap_or(0).max(title.len());
    let row = |name: &str, count: &str, bytes: &str| format!("{name:width$} {count:>9} {bytes:>11}");
    let titles = row(title, if with_alerts { "Alerts" } else { "Flows" }, "Traffic");
    let rows = entries.iter().map(|(name, activity)| {
        let count = HumanCount(if with_alerts { activity.alerts } else { activity.flows });
        row(name, &count.to_string(), &HumanBytes(activity.bytes).to_string())
    });
    [titles].into_iter().chain(rows).collect()
}

/// Or one below the other, where they do not fit.
fn side_by_side(left: &[String], right: &[String], width: usize) -> Vec<String> {
    let styled = |index: usize, row: &str| if index == 0 { heading(row) } else { row.to_owned() };
    let indent = left[0].len() + 5;
    if indent + right[0].len() > width {
        let rows = |table: &[String]| (0..).zip(table).map(|(index, row)| styled(index, row)).collect::<Vec<_>>();
        return [rows(left), vec![String::new()], rows(right)].concat();
    }
    let row = |index: usize| {
        let [left, right] = [left, right].map(|table| table.get(index).map_or("", String::as_str));
        styled(index, format!("{left:indent$}{right}").trim_end())
    };
    (0..left.len().max(right.len())).map(row).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_text_is_cut_between_characters() {
        assert_eq!([clipped("ééééé", 4), clipped("éééé", 4)], ["ééé…", "éééé"]);
    }

    #[test]
    fn tables_stand_side_by_side_only_where_they_fit() {
        let activity = Activity { alerts: 1200, bytes: 2048, flows: 3 };
        let hosts = table("Host", vec![("10.0.0.1".to_owned(), activity)], true);
        let protocols = table("Protocol", vec![("dns".to_owned(), activity)], false);
        let row = "10.0.0.1     1,200    2.00 KiB     dns              3    2.00 KiB";
        assert_eq!(side_by_side(&hosts, &protocols, 80)[1], row);
        assert_eq!(side_by_side(&hosts, &protocols, 60).len(), 5);
    }
}
