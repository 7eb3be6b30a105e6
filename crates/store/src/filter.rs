//! The search language: `host:10.0.0.0/8 port:80,443 -rule:2013028 "some words"`.

use std::net::IpAddr;
use std::str::FromStr;

use ipnet::IpNet;

use crate::Error;
use crate::facts::Facts;
use crate::terms::{self, Field};

/// The longest search, in bytes.
const MAX_LENGTH: usize = 2048;
/// The most terms that a search may look up.
const MAX_TERMS: usize = 1024;

/// What a name before a colon asks about: any one of these fields.
const NAMES: &[(&str, &[Field])] = &[
    ("host", &[Field::Src, Field::Dest]),
    ("src", &[Field::Src]),
    ("dest", &[Field::Dest]),
    ("port", &[Field::SrcPort, Field::DestPort]),
    ("sport", &[Field::SrcPort]),
    ("dport", &[Field::DestPort]),
    ("rule", &[Field::Rule]),
    ("sid", &[Field::Rule]),
    ("severity", &[Field::Severity]),
    ("type", &[Field::Kind]),
    ("flow", &[Field::Flow]),
    ("sensor", &[Field::Sensor]),
];

/// Conditions that must all hold. The default has none.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    conditions: Vec<Condition>,
}

#[derive(Clone, Debug)]
struct Condition {
    is_negated: bool,
    any_of: Vec<Test>,
}

#[derive(Clone, Debug)]
enum Test {
    Network(Field, IpNet),
    Number(Field, u64),
    Name(Field, String),
    /// Whole words, unless `is_prefix` lets the last run on.
    Text {
        text: String,
        is_prefix: bool,
    },
}

impl FromStr for Filter {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        if text.len() > MAX_LENGTH {
            return Err(Error::Refused(format!("a search may be at most {MAX_LENGTH} bytes long")));
        }
        let mut is_quoted = false;
        let words = text.split(|character: char| {
            is_quoted ^= character == '"';
            character.is_whitespace() && !is_quoted
        });
        let conditions = words.filter(|word| !word.is_empty()).map(Condition::parse);
        let filter = Self { conditions: conditions.collect::<Result<_, _>>().map_err(Error::Refused)? };
        if filter.lookup().is_some_and(|lookup| lookup.matches('"').count() > 2 * MAX_TERMS) {
            return Err(Error::Refused("this search names too many networks".into()));
        }
        Ok(filter)
    }
}

impl Filter {
    pub(crate) fn alerts_only(mut self) -> Self {
        self.conditions.push(Condition { is_negated: false, any_of: vec![Test::Name(Field::Kind, "alert".into())] });
        self
    }

    pub(crate) fn matches(&self, facts: &Facts) -> bool {
        let holds = |condition: &Condition| condition.any_of.iter().any(|test| test.passes(facts));
        self.conditions.iter().all(|condition| holds(condition) != condition.is_negated)
    }

    /// Whether it asks only about what all the alerts of a group share.
    pub(crate) fn is_about_groups(&self) -> bool {
        let mut tests = self.conditions.iter().flat_map(|condition| &condition.any_of);
        tests.all(|test| matches!(test, Test::Network(..) | Test::Number(Field::Rule | Field::Severity, _)))
    }

    /// A full-text query for every event that can match, or `None` if the index cannot help.
    pub(crate) fn lookup(&self) -> Option<String> {
        let wanted = self.conditions.iter().filter(|condition| !condition.is_negated);
        let any_of = |condition: &Condition| condition.any_of.iter().map(Test::lookup).collect::<Option<Vec<_>>>();
        joined(wanted.filter_map(any_of).filter_map(|lookups| joined(lookups, " OR ")), " AND ")
    }
}

fn joined(parts: impl IntoIterator<Item = String>, operator: &str) -> Option<String> {
    let parts: Vec<String> = parts.into_iter().collect();
    (!parts.is_empty()).then(|| format!("({})", parts.join(operator)))
}

fn network(text: &str) -> Option<IpNet> {
    text.parse().ok().or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from))
}

impl Condition {
    fn parse(word: &str) -> Result<Self, String> {
        let negated = word.strip_prefix('-').filter(|rest| !rest.is_empty());
        let word = negated.unwrap_or(word);
        let named = word.split_once(':').and_then(|(name, values)| {
            Some((NAMES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name))?, values))
        });
        let any_of = if let Some(((name, fields), values)) = named {
            let values = values.split(',').map(|value| value.trim_matches('"'));
            let tests = values.flat_map(|value| fields.iter().map(move |field| Test::parse(name, *field, value)));
            tests.collect::<Result<_, _>>()?
        } else if let Some(network) = network(word) {
            vec![Test::Network(Field::Src, network), Test::Network(Field::Dest, network)]
        } else {
            let text = word.trim_end_matches('*').replace('"', "").to_lowercase();
            let mut tests = vec![Test::Text { text, is_prefix: word.ends_with('*') }];
            if let Ok(number) = word.parse() {
                tests.extend([Field::SrcPort, Field::DestPort, Field::Rule].map(|field| Test::Number(field, number)));
            }
            tests
        };
        Ok(Self { is_negated: negated.is_some(), any_of })
    }
}

impl Test {
    fn parse(name: &str, field: Field, value: &str) -> Result<Self, String> {
        let number = |most| value.parse().ok().filter(|number| *number <= most).map(|it| Self::Number(field, it));
        let (test, wanted) = match field {
            Field::Src | Field::Dest => (
                network(value).map(|network| Self::Network(field, network)),
                "an address or a network, such as 10.0.0.0/8; a host name needs no prefix",
            ),
            Field::SrcPort | Field::DestPort => (number(u16::MAX.into()), "a number up to 65535"),
            Field::Flow | Field::Rule | Field::Severity => (number(u64::MAX), "a number"),
            Field::Kind | Field::Sensor => ((!value.is_empty()).then(|| Self::Name(field, value.into())), "a name"),
        };
        test.ok_or_else(|| format!("`{name}:{value}` needs {wanted}"))
    }

    fn passes(&self, facts: &Facts) -> bool {
        match self {
            Self::Network(field, network) => terms::address(facts, *field).is_some_and(|it| network.contains(&it)),
            Self::Number(field, number) => terms::number(facts, *field) == Some(*number),
            Self::Name(field, name) => terms::name(facts, *field).eq_ignore_ascii_case(name),
            Self::Text { text, is_prefix } => has_words(&facts.text, text, *is_prefix),
        }
    }

    /// Terms hold only the characters of words, so quoting them leaves no way out into the query's syntax.
    fn lookup(&self) -> Option<String> {
        let quoted = |terms: &str| -> Vec<String> {
            let terms = terms.split(|character| !terms::is_in_word(character));
            terms.filter(|term| !term.is_empty()).map(|term| format!("\"{term}\"")).collect()
        };
        let mut spelled = String::new();
        match self {
            Self::Network(field, network) => terms::push_network(&mut spelled, *field, *network),
            Self::Number(field, number) => terms::push_number(&mut spelled, *field, *number),
            Self::Name(field, name) => terms::push_name(&mut spelled, *field, name),
            Self::Text { text, is_prefix } => {
                let mut words = quoted(text);
                if *is_prefix && text.ends_with(terms::is_in_word) {
                    words.last_mut()?.push('*');
                }
                return joined(words, " AND ");
            }
        }
        joined(quoted(&spelled), " OR ")
    }
}

/// Whether `words` is in `text`, neither starting nor ending in the middle of a word.
fn has_words(text: &str, words: &str, may_run_on: bool) -> bool {
    let is_inside_word = |at| text[..at].ends_with(terms::is_in_word) && text[at..].starts_with(terms::is_in_word);
    let mut from = 0;
    while let Some(start) = text[from..].find(words).map(|at| from + at) {
        if !is_inside_word(start) && (may_run_on || !is_inside_word(start + words.len())) {
            return true;
        }
        from = text.ceil_char_boundary(start + 1);
    }
    false
}
