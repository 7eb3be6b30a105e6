//! A rule's addresses and ports as they were written, with the variables behind them.

use detect::watch::{Subject, Trail};
use protocols::Options;
use rules::Rule;

/// The most variables that are spelled out for one end.
const MAX_VARIABLES: usize = 8;

pub struct Written {
    /// Such as `destination port $HTTP_PORTS`.
    pub text: String,
    /// Those that it uses, directly or not, with their values where the settings give them.
    pub variables: Vec<(String, Option<String>)>,
}

/// The words before a rule's options. A list in brackets is one word, whatever blanks it has.
fn words(rule: &Rule) -> impl Iterator<Item = &str> {
    let mut depth = 0_u32;
    let header = rule.description.text.split('(').next().unwrap_or_default();
    let is_divider = move |letter: char| {
        depth = (depth + u32::from(letter == '[')).saturating_sub(u32::from(letter == ']'));
        depth == 0 && letter.is_whitespace()
    };
    header.split(is_divider).filter(|word| !word.is_empty())
}

/// `None` for a test that is of neither an address nor a port.
pub fn written(subject: &Subject, rule: &Rule, trail: &Trail, settings: &dyn Options) -> Option<Written> {
    let (of_source, noun, group, place) = match *subject {
        Subject::Address { of_source } => (of_source, "address", "address-groups", 0),
        Subject::Port { of_source } => (of_source, "port", "port-groups", 1),
        _ => return None,
    };
    let is_first_end = of_source == (trail.wanted_source == rule.source);
    let word = words(rule).nth(if is_first_end { 2 } else { 5 } + place).unwrap_or_default();
    let (mut variables, mut unread) = (Vec::new(), vec![word.to_owned()]);
    while let Some(text) = unread.pop() {
        for rest in text.split('$').skip(1) {
            let name = rest.split(|letter: char| !letter.is_alphanumeric() && letter != '_').next().unwrap_or_default();
            if variables.len() < MAX_VARIABLES && variables.iter().all(|(known, _)| known != name) {
                let value = Some(settings.list(&format!("vars.{group}.{name}")).join(",")).filter(|it| !it.is_empty());
                unread.extend(value.clone());
                variables.push((name.to_owned(), value));
            }
        }
    }
    Some(Written { text: format!("{} {noun} {word}", if of_source { "source" } else { "destination" }), variables })
}
