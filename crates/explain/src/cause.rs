//! From what a watch saw to the likeliest cause.

use detect::watch::{Fate, Hint, Observation, Obstacle, Subject, Test, Trail};
use flow::Direction;
use rules::{Rule, ThresholdKind};

use crate::Survey;
use crate::header::written;
use crate::survey::{State, state_of};

/// How many of the rules that set a bit are named.
const MAX_SETTERS: usize = 5;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cause {
    /// For programs. The manual lists them.
    pub code: &'static str,
    pub text: String,
}

pub fn cause(code: &'static str, text: impl Into<String>) -> Cause {
    Cause { code, text: text.into() }
}

/// Why a match gave no alert.
pub fn of_fate(fate: Fate) -> Option<Cause> {
    Some(match fate {
        Fate::Alerted => return None,
        Fate::Silent => cause(
            "noalert",
            "It matched, but it has `noalert` or an action that logs nothing, or threshold.config suppresses it.",
        ),
        Fate::Suppressed => {
            cause("suppressed", "It matched, but a `suppress` line in threshold.config covers this host.")
        }
        Fate::Passed((_, sid)) => cause("pass-rule", format!("It matched, but rule {sid} passed the packet first.")),
        Fate::Overflowed => cause("alert-limit", "It matched, but the packet already had `packet-alert-max` alerts."),
        Fate::Threshold(threshold) => {
            let (count, seconds) = (threshold.count, threshold.seconds);
            let effect = match threshold.kind {
                ThresholdKind::Limit => format!("allows {count} in {seconds} s"),
                ThresholdKind::Threshold | ThresholdKind::Both => format!("needs {count} matches in {seconds} s"),
                ThresholdKind::Detection => format!("needs more than {count} matches in {seconds} s"),
                ThresholdKind::Backoff { .. } => format!("first alerts at match {count}, and then ever less often"),
                ThresholdKind::Rate { .. } => format!("changes the action after {count} matches in {seconds} s"),
            };
            cause("threshold", format!("It matched, but a threshold that {effect} held the alert back."))
        }
    })
}

fn of_obstacle(obstacle: Obstacle) -> Cause {
    match obstacle {
        Obstacle::Rule((_, sid)) => {
            cause("pass-rule", format!("Rule {sid} took the rest of the flow out of inspection."))
        }
        Obstacle::Encryption => cause("encryption", "The flow is encrypted, so only its handshake can be inspected."),
        Obstacle::BadChecksum => {
            cause("checksum", "Packets have wrong checksums, and were kept out of the stream. Try `-k none`.")
        }
        Obstacle::NoSession => {
            cause("midstream", "The handshake is not in the capture. Try `--set stream.midstream=yes`.")
        }
        Obstacle::StreamDepth => {
            cause("limit", "Inspection ended at `stream.reassembly.depth`, before the end of the flow.")
        }
        Obstacle::BodyLimit => cause(
            "limit",
            "Inspection ended at `request-body-limit` or `response-body-limit`, before the end of the body.",
        ),
        Obstacle::Work => {
            cause("limit", "Matching was given up at `detect.inspection-recursion-limit` or `pcre.match-limit`.")
        }
    }
}

pub struct Case<'a> {
    pub survey: &'a Survey,
    pub rule: &'a Rule,
    pub trail: &'a Trail,
}

impl Case<'_> {
    /// One for each test that failed, in their order.
    pub fn causes(&self) -> Vec<Cause> {
        let failed = self.trail.tests.iter().zip(&self.trail.results).filter(|(_, result)| !result.holds);
        let mut causes: Vec<Cause> = Vec::new();
        for found in failed.filter_map(|(test, result)| self.of_test(test, result)) {
            if !causes.contains(&found) {
                causes.push(found);
            }
        }
        if causes.is_empty() {
            causes.push(self.obstacle(|it| matches!(it, Obstacle::Rule(_))).unwrap_or_else(|| {
                match self.rule.scripts.is_empty() {
                    true => {
                        cause("timing", "Each condition held at some time, but never all on one packet or transaction.")
                    }
                    false => cause("script", "All else held at some time, so the rule's script did not match."),
                }
            }));
        }
        causes
    }

    fn obstacle(&self, is_to_blame: impl Fn(Obstacle) -> bool) -> Option<Cause> {
        self.trail.obstacles.iter().copied().find(|&obstacle| is_to_blame(obstacle)).map(of_obstacle)
    }

    /// What keeps a flow from being followed at all.
    fn lost_flow(&self) -> Option<Cause> {
        self.obstacle(|it| matches!(it, Obstacle::Rule(_) | Obstacle::BadChecksum | Obstacle::NoSession))
    }

    /// `None` where an earlier test's cause says it all.
    fn of_test(&self, test: &Test, result: &Observation) -> Option<Cause> {
        let (trail, wanted) = (self.trail, test.steps.get(result.held).map_or("", String::as_str));
        let application = trail.protocols.1;
        Some(match &test.subject {
            Subject::Transport => cause("protocol", format!("The rule is for {wanted}, and this flow is not.")),
            Subject::Protocol if matches!(application, "tls" | "quic" | "ssh") => cause(
                "encryption",
                format!("The rule is for {wanted}, but this flow is {application}, which hides what it carries."),
            ),
            Subject::Protocol => self.lost_flow().unwrap_or_else(|| {
                let found = if matches!(application, "unknown" | "failed") { "not recognised" } else { application };
                cause("protocol", format!("The rule is for {wanted}, but this flow is {found}."))
            }),
            Subject::Direction => {
                let found = if trail.direction == Direction::ToServer { "to_server" } else { "to_client" };
                cause("direction", format!("The rule looks {wanted}, but this data travels {found}."))
            }
            Subject::FlowState => {
                self.lost_flow().unwrap_or_else(|| cause("flow-state", format!("`{wanted}` never held.")))
            }
            Subject::Address { of_source } | Subject::Port { of_source } => self.of_end(&test.subject, *of_source)?,
            Subject::State { names, wants_set } => self.of_state(names, *wants_set, wanted),
            Subject::Buffer(buffer) => self.of_buffer(buffer, wanted, result)?,
            Subject::Other => self.lost_flow().unwrap_or_else(|| cause("condition", format!("`{wanted}` never held."))),
        })
    }

    fn of_end(&self, subject: &Subject, of_source: bool) -> Option<Cause> {
        if self.trail.fits_reversed {
            return Some(cause(
                "direction",
                "The rule's addresses and ports fit the other direction of this flow: its arrow points the wrong way.",
            ));
        }
        let written = written(subject, self.rule, self.trail, self.survey.settings.options())?;
        let end = if of_source { self.trail.source } else { self.trail.destination };
        let home = written.variables.iter().find(|(name, _)| name == "HOME_NET");
        Some(match (subject, home) {
            (Subject::Port { .. }, _) => cause("port", format!("Port {} does not fit the {}.", end.port, written.text)),
            (_, Some((_, value))) => {
                let value = value.as_deref().unwrap_or("set in a rule file");
                cause("home-net", format!("{} does not fit the {}, as HOME_NET is {value}.", end.address, written.text))
            }
            (_, None) => cause("address", format!("{} does not fit the {}.", end.address, written.text)),
        })
    }

    fn of_state(&self, names: &[&str], wants_set: bool, wanted: &str) -> Cause {
        let is_named =
            |state: &State<'_>| matches!(state, State::Bit(_, name) | State::Integer(name) if names.contains(name));
        let setters = self.survey.rules.iter().filter(|rule| state_of(rule).1.iter().any(is_named));
        let sids: Vec<String> = setters.take(MAX_SETTERS).map(|rule| rule.description.sid.to_string()).collect();
        let (names, sids) = (names.join("` or `"), sids.join(", "));
        match (wants_set, sids.is_empty()) {
            (true, true) => cause("flowbit", format!("`{wanted}` can never hold: no loaded rule sets `{names}`.")),
            (true, false) => {
                cause("flowbit", format!("`{wanted}` never held here. Explain the rules that set it: {sids}."))
            }
            (false, _) => cause("flowbit", format!("`{wanted}` never held, as one of these rules had set it: {sids}.")),
        }
    }

    fn of_buffer(&self, buffer: &str, wanted: &str, result: &Observation) -> Option<Cause> {
        Some(match &result.hint {
            Some(Hint::Case) => {
                cause("case", format!("{buffer} has `{wanted}` only in other letter case. Add `nocase`."))
            }
            Some(Hint::Position(at)) => cause(
                "position",
                format!("{buffer} has the bytes of `{wanted}` at offset {at}, which its position rules out."),
            ),
            Some(Hint::Present) => cause("negation", format!("{buffer} has the bytes that `{wanted}` forbids.")),
            Some(Hint::Elsewhere(other, _)) => {
                let is_twin = other.trim_end_matches(".raw") == buffer.trim_end_matches(".raw");
                match is_twin || buffer == "payload" && other.starts_with("http.uri") {
                    true => cause(
                        "normalisation",
                        format!(
                            "`{wanted}` is in {other}, not in {buffer}: one is normalised, and the other is as it was sent."
                        ),
                    ),
                    false => cause("buffer", format!("`{wanted}` is in {other}, not in {buffer}.")),
                }
            }
            None => {
                // A protocol's buffers are read from the handshake, which is not encrypted.
                let obstacle = self.obstacle(|it| it != Obstacle::Encryption || buffer == "payload");
                let is_foreign = self.trail.tests.iter().zip(&self.trail.results).any(|(test, result)| {
                    !result.holds && matches!(test.subject, Subject::Transport | Subject::Protocol | Subject::Direction)
                });
                match (obstacle, &result.excerpt) {
                    (_, None) if is_foreign => return None,
                    (Some(obstacle), _) => obstacle,
                    (None, Some(_)) => cause("content", format!("`{wanted}` does not hold in {buffer}.")),
                    (None, None) => cause("absent", format!("This direction of the flow has no {buffer}.")),
                }
            }
        })
    }
}
