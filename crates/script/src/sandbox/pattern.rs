//! How much work a search with one of Lua's patterns will be.
//!
//! Lua backtracks in C, where nothing can interrupt it, and traffic chooses the text. So a search that could be long is
//! rehearsed here first, as section 6.4.1 of Lua's manual describes it, with a count of its steps.

/// A search that cannot take more steps than this is not rehearsed.
const NEGLIGIBLE: usize = 20_000;
/// Lua gives up on a pattern that needs more levels.
const DEEPEST: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Matches {
    First,
    All,
    /// As `All`, but `^` is no anchor.
    Iterated,
}

/// The number of steps, or `most` if there would be more.
pub fn steps(subject: &[u8], start: usize, pattern: &[u8], matches: Matches, most: usize) -> usize {
    let is_loop = |pair: &[u8]| matches!(pair, [_, b'*' | b'+' | b'-' | b'?'] | [b'%', b'b' | b'1'..=b'9']);
    let loops = pattern.windows(2).filter(|pair| is_loop(pair)).count();
    let places = subject.len().saturating_sub(start) + 1;
    if places.saturating_pow(u32::try_from(loops + 1).unwrap_or(u32::MAX)).saturating_mul(pattern.len()) <= NEGLIGIBLE {
        return 0;
    }
    let anchored = pattern.strip_prefix(b"^").filter(|_| matches != Matches::Iterated);
    let (mut rehearsal, mut at) = (Rehearsal { subject, left: most, captures: Vec::new() }, start);
    while at <= subject.len() && rehearsal.left > 0 {
        let end = rehearsal.attempt(at, anchored.unwrap_or(pattern), 0);
        if anchored.is_some() || end.is_some() && matches == Matches::First {
            break;
        }
        at = end.unwrap_or(0).max(at + 1);
    }
    most - rehearsal.left
}

struct Rehearsal<'a> {
    subject: &'a [u8],
    left: usize,
    /// Where each starts, and where it ends once it has.
    captures: Vec<(usize, Option<usize>)>,
}

impl Rehearsal<'_> {
    fn spend(&mut self, steps: usize) {
        self.left = self.left.saturating_sub(steps);
    }

    /// Where the match ends. A malformed pattern ends it at once, as Lua's error would, and so does the last step.
    fn attempt(&mut self, mut at: usize, mut pattern: &[u8], depth: usize) -> Option<usize> {
        loop {
            self.spend(1);
            let rest = &self.subject[at..];
            (at, pattern) = match pattern {
                _ if self.left == 0 || depth > DEEPEST => return Some(self.subject.len()),
                [] => return Some(at),
                [b'$'] => return rest.is_empty().then_some(at),
                [b'(', after @ ..] => {
                    // `()` captures a position, which no text equals.
                    let past_position = after.strip_prefix(b")");
                    self.captures.push((at, past_position.and(Some(usize::MAX))));
                    let end = self.attempt(at, past_position.unwrap_or(after), depth + 1);
                    self.captures.pop();
                    return end;
                }
                [b')', after @ ..] => {
                    let Some(open) = self.captures.iter().rposition(|(_, end)| end.is_none()) else { return Some(at) };
                    self.captures[open].1 = Some(at);
                    let end = self.attempt(at, after, depth + 1);
                    self.captures[open].1 = None;
                    return end;
                }
                &[b'%', b'b', open, close, ref after @ ..] => (at + self.balanced(rest, open, close)?, after),
                [b'%', b'f', after @ ..] => {
                    let Some((set, after)) = split_class(after) else { return Some(at) };
                    self.spend(set.len());
                    let before = at.checked_sub(1).map_or(0, |before| self.subject[before]);
                    (!has(set, before) && has(set, rest.first().copied().unwrap_or(0))).then_some((at, after))?
                }
                [b'%', digit @ b'1'..=b'9', after @ ..] => {
                    let Some(&(start, Some(end))) = self.captures.get(usize::from(digit - b'1')) else {
                        return Some(at);
                    };
                    let captured = self.subject.get(start..end)?;
                    self.spend(captured.len());
                    rest.starts_with(captured).then_some((at + captured.len(), after))?
                }
                _ => {
                    let Some((class, after)) = split_class(pattern) else { return Some(at) };
                    self.spend(class.len() - 1);
                    match (rest.first().is_some_and(|&byte| has(class, byte)), after) {
                        (false, [b'*' | b'-' | b'?', after @ ..]) => (at, after),
                        (false, _) => return None,
                        (true, &[sign @ (b'*' | b'+' | b'-' | b'?'), ref after @ ..]) => {
                            return self.repeat(at, class, sign, after, depth + 1);
                        }
                        (true, _) => (at + 1, after),
                    }
                }
            };
        }
    }

    fn repeat(&mut self, at: usize, class: &[u8], sign: u8, after: &[u8], depth: usize) -> Option<usize> {
        let run = self.subject[at..].iter().take_while(|&&byte| has(class, byte));
        if sign == b'-' {
            return (0..).zip(std::iter::once(&0).chain(run)).find_map(|(count, _)| {
                self.spend(class.len());
                self.attempt(at + count, after, depth)
            });
        }
        let longest = run.take(if sign == b'?' { 1 } else { self.left / class.len() + 1 }).count();
        self.spend(longest * class.len());
        (usize::from(sign == b'+')..=longest).rev().find_map(|count| self.attempt(at + count, after, depth))
    }

    /// The length of what `%b` takes from the start of `text`.
    fn balanced(&mut self, text: &[u8], open: u8, close: u8) -> Option<usize> {
        let mut level = 1_usize;
        let last = text.strip_prefix(&[open])?.iter().position(|&byte| {
            level = if byte == close { level - 1 } else { level + usize::from(byte == open) };
            level == 0
        });
        self.spend(last.unwrap_or(text.len()));
        last.map(|last| last + 2)
    }
}

/// The class of single bytes that a pattern starts with, and the rest.
fn split_class(pattern: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut end = 1 + usize::from(pattern.starts_with(b"%") || pattern.starts_with(b"[^"));
    if pattern.starts_with(b"[") {
        // The first member of a set may be `]`.
        loop {
            end += 1 + usize::from(*pattern.get(end)? == b'%');
            if *pattern.get(end)? == b']' {
                break;
            }
        }
        end += 1;
    }
    pattern.split_at_checked(end)
}

fn has(class: &[u8], byte: u8) -> bool {
    match class {
        [b'.'] => true,
        &[b'%', letter] => is_named(letter, byte),
        [b'[', b'^', members @ .., b']'] => !is_among(members, byte),
        [b'[', members @ .., b']'] => is_among(members, byte),
        _ => class == [byte],
    }
}

fn is_among(mut members: &[u8], byte: u8) -> bool {
    let mut found = false;
    while !found {
        (found, members) = match *members {
            [] => break,
            [b'%', letter, ref rest @ ..] => (is_named(letter, byte), rest),
            [low, b'-', high, ref rest @ ..] => ((low..=high).contains(&byte), rest),
            [member, ref rest @ ..] => (member == byte, rest),
        };
    }
    found
}

/// Whether the byte is in a class such as `%d`, or is the escaped sign.
fn is_named(letter: u8, byte: u8) -> bool {
    let is_in = match letter.to_ascii_lowercase() {
        b'a' => byte.is_ascii_alphabetic(),
        b'c' => byte.is_ascii_control(),
        b'd' => byte.is_ascii_digit(),
        b'g' => byte.is_ascii_graphic(),
        b'l' => byte.is_ascii_lowercase(),
        b'p' => byte.is_ascii_punctuation(),
        b's' => matches!(byte, b' ' | b'\t'..=b'\r'),
        b'u' => byte.is_ascii_uppercase(),
        b'w' => byte.is_ascii_alphanumeric(),
        b'x' => byte.is_ascii_hexdigit(),
        _ => return letter == byte,
    };
    is_in != letter.is_ascii_uppercase()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const PIECES: &[&str] = &[
        "a", "b", ".", "%a", "%D", "%(", "[ab]", "[^a]", "[]a-c]", "[%d-]", "*", "+", "-", "?", "(", ")", "(a*)", "%1",
        "%b()", "%f[b]", "$", "[", "%",
    ];

    proptest! {
        #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(8), ..ProptestConfig::default() })]

        #[test]
        fn the_rehearsal_ends_where_lua_does(
            pieces in prop::collection::vec(prop::sample::select(PIECES), 0..6),
            subject in prop::collection::vec(prop::sample::select(&b"aab1()-"[..]), 0..8),
        ) {
            let (lua, pattern) = (mlua::Lua::new(), pieces.concat());
            let find = lua.load("return select(2, string.find(...))").into_function().unwrap();
            let real = find.call::<Option<usize>>((lua.create_string(&subject).unwrap(), format!("^{pattern}")));
            let end = Rehearsal { subject: &subject, left: usize::MAX, captures: Vec::new() }.attempt(0, pattern.as_bytes(), 0);
            prop_assert!(real.as_ref().map_or(true, |real| *real == end), "{pattern}: {real:?} and {end:?}");
        }
    }

    #[test]
    fn backtracking_is_costly_and_ordinary_searches_are_not() {
        let text = b"name: value\r\n".repeat(5000);
        assert!(steps(&text, 0, b"([^\r\n]*)[\r\n]+", Matches::Iterated, usize::MAX) < 10 * text.len());
        assert_eq!(steps(&text, 0, b".-.-.-x", Matches::First, 100_000), 100_000);
    }
}
