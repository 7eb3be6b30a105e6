//! Reads the plainer parts of PCRE's syntax (pcre2pattern), from a pattern that is known to compile.
//!
//! Whatever is not listed here gives `None`, as a wrong guess would cost an alert.

use super::front::Front;
use crate::ByteSet;

/// The items that a match is made of, one after another.
pub fn sequence(pattern: &[u8], caseless: bool, extended: bool) -> Option<Vec<Front>> {
    let mut reader = Reader { rest: pattern, caseless };
    (!extended).then(|| reader.branches())?.filter(|_| reader.rest.is_empty())
}

struct Reader<'a> {
    rest: &'a [u8],
    /// Once a pattern has set any option, all that follows is taken to be caseless.
    caseless: bool,
}

fn joined(items: &[Front]) -> Front {
    items.iter().rfold(Front::NOTHING, |rest, item| item.then(&rest))
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Option<u8> {
        self.rest.split_off_first().copied()
    }

    fn skip(&mut self, text: &[u8]) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }

    fn take_while(&mut self, wanted: impl Fn(&u8) -> bool) -> &'a [u8] {
        self.rest.split_off(..self.rest.iter().take_while(|byte| wanted(byte)).count()).unwrap_or_default()
    }

    /// Up to the end of the group. PCRE2 has bounded how deep groups lie.
    fn branches(&mut self) -> Option<Vec<Front>> {
        let mut items = self.branch()?;
        while self.skip(b"|") {
            items = vec![joined(&items).or(&joined(&self.branch()?))];
        }
        Some(items)
    }

    fn branch(&mut self) -> Option<Vec<Front>> {
        let mut items = Vec::new();
        while !matches!(self.rest.first(), None | Some(b'|' | b')')) {
            let mut atom = self.atom()?;
            if let Some((least, most)) = self.quantifier()? {
                atom = vec![joined(&atom).repeated(least, most)];
            }
            items.extend(atom);
        }
        Some(items)
    }

    fn atom(&mut self) -> Option<Vec<Front>> {
        let set = match (self.next()?, self.rest.first()) {
            (b'(', _) => return self.group(),
            (b'^' | b'$', _) => return Some(Vec::new()),
            (b'\\', Some(b'b' | b'B' | b'A' | b'z' | b'Z')) => return self.next().map(|_| Vec::new()),
            // A back reference, or an octal code and perhaps more digits.
            (b'\\', Some(b'0'..=b'9')) => {
                return Some(self.take_while(u8::is_ascii_digit)).map(|_| vec![Front::ANYTHING]);
            }
            (b'*' | b'+' | b'?', _) | (b'{', Some(b'0'..=b'9' | b',' | b' ' | b'\t')) => return None,
            (b'\\', _) => self.escape()?,
            (b'[', _) => self.class()?,
            (b'.', _) => ByteSet::ALL,
            (byte, _) => ByteSet::from_iter([byte]),
        };
        Some(vec![Front::one_of(if self.caseless { set.in_both_cases() } else { set })])
    }

    fn group(&mut self) -> Option<Vec<Front>> {
        let is_assertion = [&b"?="[..], b"?!", b"?<=", b"?<!"].iter().any(|start| self.skip(start));
        let is_name = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
        if is_assertion || self.skip(b"?:") || self.skip(b"?>") {
        } else if self.skip(b"?P=") {
            self.take_while(is_name);
            return self.skip(b")").then(|| vec![Front::ANYTHING]);
        } else if self.skip(b"?P<") || self.skip(b"?<") {
            self.take_while(is_name);
            self.skip(b">").then_some(())?;
        } else if self.skip(b"?") {
            self.take_while(|option| b"imsU-".contains(option));
            self.caseless = true;
            (self.skip(b":") || self.rest.starts_with(b")")).then_some(())?;
        }
        let items = self.branches()?;
        self.skip(b")").then(|| if is_assertion { Vec::new() } else { items })
    }

    /// The least and the most times. The inner `None` says that there is no quantifier.
    fn quantifier(&mut self) -> Option<Option<(usize, usize)>> {
        let times = match self.rest {
            [b'*', ..] => (0, usize::MAX),
            [b'+', ..] => (1, usize::MAX),
            [b'?', ..] => (0, 1),
            [b'{', b'0'..=b'9', ..] => {
                self.next();
                let least = self.number()?;
                let most = if self.skip(b",") { self.number().unwrap_or(usize::MAX) } else { least };
                self.rest.starts_with(b"}").then_some((least, most))?
            }
            _ => return Some(None),
        };
        self.next();
        // Being lazy or possessive adds no matches.
        let _ = self.skip(b"?") || self.skip(b"+");
        Some(Some(times))
    }

    fn number(&mut self) -> Option<usize> {
        str::from_utf8(self.take_while(u8::is_ascii_digit)).ok()?.parse().ok()
    }

    fn escape(&mut self) -> Option<ByteSet> {
        let letter = self.next()?;
        let kind: fn(u8) -> bool = match letter.to_ascii_lowercase() {
            b'd' => |byte| byte.is_ascii_digit(),
            b'w' => |byte| byte.is_ascii_alphanumeric() || byte == b'_',
            b's' => |byte| matches!(byte, b'\t'..=b'\r' | b' '),
            _ => return Some(ByteSet::from_iter([self.code(letter)?])),
        };
        Some(ByteSet::matching(|byte| kind(byte) == letter.is_ascii_lowercase()))
    }

    fn code(&mut self, letter: u8) -> Option<u8> {
        match letter {
            b'n' => Some(b'\n'),
            b'r' => Some(b'\r'),
            b't' => Some(b'\t'),
            b'f' => Some(0x0c),
            b'x' => self
                .rest
                .split_off(..2)?
                .iter()
                .try_fold(0, |code, &digit| Some(code << 4 | char::from(digit).to_digit(16)? as u8)),
            _ => (!letter.is_ascii_alphanumeric()).then_some(letter),
        }
    }

    fn class(&mut self) -> Option<ByteSet> {
        let is_negated = self.skip(b"^");
        // The first member may be a closing bracket.
        let mut set = self.range()?;
        while !self.skip(b"]") {
            set = set | self.range()?;
        }
        Some(if is_negated { ByteSet::matching(|byte| !set.contains(byte)) } else { set })
    }

    fn range(&mut self) -> Option<ByteSet> {
        let first = self.member()?;
        if self.rest.starts_with(b"-]") || !self.skip(b"-") {
            return Some(first);
        }
        let [low, high] = [first, self.member()?].map(|end| end.iter().next().filter(|_| end.len() == 1));
        Some((low?..=high?).collect())
    }

    fn member(&mut self) -> Option<ByteSet> {
        match (self.next()?, self.rest.first()) {
            (b'\\', _) => self.escape(),
            (b'[', Some(b':' | b'.' | b'=')) => None,
            (byte, _) => Some(ByteSet::from_iter([byte])),
        }
    }
}
