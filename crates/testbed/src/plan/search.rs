//! The search for the highest rate at which nothing is lost.

use serde::Deserialize;

use crate::Result;
use crate::error::within;
use crate::traffic::RATES;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Search {
    /// The factor that gives the rate.
    pub factor: String,
    from: f64,
    to: f64,
    /// The most trials that it may take.
    pub steps: usize,
    /// The percentage of loss that still counts as none.
    #[serde(default)]
    tolerance: f64,
}

/// How one step came out.
#[derive(Clone, Copy)]
pub struct Attempt {
    /// The rate that the sender reached.
    pub rate: f64,
    pub loss_percent: f64,
    pub is_sender_limited: bool,
}

impl Search {
    pub fn check(&self) -> Result {
        if !RATES.contains(&self.factor.as_str()) {
            return Err(format!("a search varies one of {}", RATES.join(", ")).into());
        }
        within("to", self.to, 1.0..=1e9)?;
        within("from", self.from, 1.0..=self.to)?;
        within("tolerance", self.tolerance, 0.0..=100.0)?;
        within("steps", self.steps, 1..=100)
    }

    pub fn passes(&self, attempt: &Attempt) -> bool {
        attempt.loss_percent <= self.tolerance
    }

    /// The rate to try next: first the highest, then halfway, by ratio, between what passed and what failed.
    pub fn next(&self, attempts: &[Attempt]) -> Option<f64> {
        let Some(first) = attempts.first() else { return Some(self.to) };
        let is_at_ceiling = self.passes(first) || attempts.iter().any(|one| self.passes(one) && one.is_sender_limited);
        let rates = |passed: bool| attempts.iter().filter(move |one| self.passes(one) == passed).map(|one| one.rate);
        let (low, high) = (rates(true).fold(self.from, f64::max), rates(false).fold(self.to, f64::min));
        // Where all else has failed, the last step goes to the lowest rate, so that there may be some answer.
        let is_last_chance = attempts.len() + 1 == self.steps && rates(true).next().is_none();
        let rate = if is_last_chance { low } else { (low * high).sqrt() };
        (attempts.len() < self.steps && !is_at_ceiling && high > low * 1.01).then(|| rate.round())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The rates reached against an engine and a sender of the given limits, each with whether it passed.
    fn run(engine: f64, sender: f64) -> Vec<(f64, bool)> {
        let search = Search { factor: "mbps".into(), from: 10.0, to: 1000.0, steps: 5, tolerance: 0.0 };
        let mut attempts = Vec::new();
        while let Some(asked) = search.next(&attempts) {
            let rate = asked.min(sender);
            attempts.push(Attempt { rate, loss_percent: (rate - engine).max(0.0), is_sender_limited: rate < asked });
        }
        attempts.iter().map(|attempt| (attempt.rate, search.passes(attempt))).collect()
    }

    #[test]
    fn it_closes_in_on_the_engines_limit() {
        assert_eq!(run(200.0, 1e9), [(1000.0, false), (100.0, true), (316.0, false), (178.0, true), (237.0, false)]);
        assert_eq!(run(11.0, 1e9).last(), Some(&(10.0, true)));
    }

    #[test]
    fn it_ends_at_the_senders_limit() {
        assert_eq!(run(900.0, 400.0), [(400.0, true)]);
        assert_eq!(run(200.0, 250.0)[..2], [(250.0, false), (50.0, true)]);
    }
}
