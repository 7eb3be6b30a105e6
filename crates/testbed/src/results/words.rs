//! How labels and figures are spelled in tables and charts.

use serde_json::Value;

use crate::setup::{Factors, spelled};

/// Such as `lapwing, inline, threads 2`. Words speak for themselves, and other values come with their names.
pub fn describe(labels: &Factors) -> String {
    let label = |(name, value): (&String, &Value)| match value {
        Value::String(word) if ["engine", "case", "capture", "mode", "source"].contains(&name.as_str()) => word.clone(),
        _ => format!("{name} {}", spelled(value)),
    };
    let (engine, others): (Vec<_>, Vec<_>) = labels.iter().partition(|(name, _)| *name == "engine");
    engine.into_iter().chain(others).map(label).collect::<Vec<_>>().join(", ")
}

/// With three digits or more, and commas between thousands.
pub fn number(value: f64) -> String {
    let places = if value == 0.0 { 0.0 } else { (2.0 - value.abs().log10().floor()).clamp(0.0, 6.0) };
    let text = format!("{value:.0$}", places as usize);
    if text.contains('.') {
        return text.trim_end_matches('0').trim_end_matches('.').into();
    }
    let groups = text.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",").replace("-,", "-")
}

pub fn escape(text: &str) -> String {
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;");
    text.replace(|character: char| character.is_control() && !character.is_ascii_whitespace(), "\u{fffd}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_three_digits() {
        let numbers = [0.0, 0.001_234, 2.5, 99.96, 100.0, 1_234_567.8, -120_000.0].map(number);
        assert_eq!(numbers, ["0", "0.00123", "2.5", "100", "100", "1,234,568", "-120,000"]);
    }
}
