//! Limits on alerts. The same `name value` lists appear in rules and in threshold.config.

use super::row::{Builtin, keyword};
use crate::parse::value::{choice, number, required, set_once, settings, unexpected};
use crate::parse::{Dialects, Draft, Result, ensure};
use crate::{Action, Threshold, ThresholdKind, Track};

pub(super) const KEYWORDS: &[Builtin] = &[
    keyword("threshold", "Limit how often the rule alerts", |d, a| add(d, Form::Threshold, a))
        .only(Dialects::NOT_SNORT3),
    keyword("detection_filter", "Alert only after a number of matches", |d, a| add(d, Form::Detection, a)),
];

const TRACKS: [(&str, Track); 5] = [
    ("by_src", Track::Source),
    ("by_dst", Track::Destination),
    ("by_both", Track::Both),
    ("by_rule", Track::Rule),
    ("by_flow", Track::Flow),
];

const NEW_ACTIONS: [(&str, Action); 7] = [
    ("alert", Action::Alert),
    ("drop", Action::Drop),
    ("pass", Action::Pass),
    ("reject", Action::RejectSource),
    ("log", Action::Log),
    ("sdrop", Action::Drop),
    ("block", Action::Drop),
];

#[derive(Clone, Copy)]
pub(crate) enum Form {
    Threshold,
    Detection,
    Rate,
}

fn add(draft: &mut Draft<'_, '_>, form: Form, argument: &str) -> Result {
    let threshold = parse(form, settings(argument))?;
    if draft.is_suricata() && !draft.rule.thresholds.is_empty() {
        // Suricata overlooks a second one after a sticky buffer, and a published rule depends on that.
        ensure!(draft.sticky().is_some(), "a rule can have only one `threshold` or `detection_filter`");
    } else {
        draft.rule.thresholds.push(threshold);
    }
    Ok(())
}

pub(crate) fn parse<'t>(form: Form, settings: impl Iterator<Item = (&'t str, &'t str)>) -> Result<Threshold> {
    let names: &[&str] = match form {
        Form::Threshold => &["type", "track", "count", "seconds", "multiplier"],
        Form::Detection => &["track", "count", "seconds"],
        Form::Rate => &["track", "count", "seconds", "new_action", "timeout"],
    };
    let mut values = vec![None; names.len()];
    for (name, value) in settings {
        let index = names.iter().position(|known| known.eq_ignore_ascii_case(name));
        set_once(&mut values[index.ok_or_else(|| unexpected(name, names))?], value, name)?;
    }
    let value = |name| required(names.iter().position(|&known| known == name).and_then(|index| values[index]), name);

    let (track, count) = (choice(value("track")?, &TRACKS)?, number(value("count")?)?);
    let kind = match form {
        Form::Detection => ThresholdKind::Detection,
        Form::Rate => {
            let action = choice(value("new_action")?, &NEW_ACTIONS)?;
            ThresholdKind::Rate { action, timeout: number(value("timeout")?)? }
        }
        Form::Threshold => match value("type")?.to_ascii_lowercase().as_str() {
            "limit" => ThresholdKind::Limit,
            "threshold" => ThresholdKind::Threshold,
            "both" => ThresholdKind::Both,
            "backoff" => {
                let multiplier = number(value("multiplier")?)?;
                ensure!(track == Track::Flow, "`backoff` works only with `track by_flow`");
                ensure!(count > 0 && multiplier > 0, "`count` and `multiplier` must be at least 1");
                ensure!(value("seconds").is_err(), "`backoff` takes no `seconds`");
                return Ok(Threshold { kind: ThresholdKind::Backoff { multiplier }, track, count, seconds: 0 });
            }
            other => return Err(unexpected(other, &["limit", "threshold", "both", "backoff"])),
        },
    };
    let seconds = number(value("seconds")?)?;
    ensure!(kind != ThresholdKind::Detection || count > 0 && seconds > 0, "`count` and `seconds` must be at least 1");
    Ok(Threshold { kind, track, count, seconds })
}
