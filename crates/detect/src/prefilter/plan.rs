//! What bytes must hold for some steps to match them: a literal or a shape, fixed bytes and a length.

use std::borrow::Cow;

use rules::{Check, Comparison, Encoding, Operand};
use search::{ByteSet, Literal, Needle, Rarity, Shape};

use crate::evaluate::byte_test_accepts;
use crate::program::{Bound, ContentStep, Step, Steps};

/// Shorter literals would keep the matcher from skipping every other position.
pub const LONG: usize = 5;
/// With no literal shorter than this, the matcher tests only every fourth position.
pub const LONGER: usize = 7;
/// How many of the first bytes a sieve looks at.
pub const LEADING_BYTES: usize = 16;
/// A literal that may lie this much later says too little of the bytes that it must cover.
const MOST_SLACK: u32 = 4;
/// A shape is better than a byte or two, or than a commonplace word, and worse than any other literal.
const MERIT_OF_SHAPE: i32 = 4;
const ANYWHERE: (u32, u32) = (0, u32::MAX);

#[derive(Clone)]
pub struct Plan<'a> {
    best: Option<Choice<'a>>,
    /// Only where it is better than the literal.
    pub shape: Option<Shape>,
    /// Of a buffer that is searched for short literals at little cost.
    is_short: bool,
    /// Tests of bytes at fixed places near the start.
    fixed: Vec<(usize, Fixed<'a>)>,
    /// The least and the greatest length.
    pub length: (u32, u32),
}

#[derive(Clone)]
struct Choice<'a> {
    needle: Cow<'a, Needle>,
    bounds: (u32, u32),
    merit: i32,
}

#[derive(Clone)]
enum Fixed<'a> {
    /// With how much later it may start.
    Literal(&'a Needle, usize),
    Test(&'a rules::ByteTest, u64),
}

impl Default for Plan<'_> {
    fn default() -> Self {
        Self { best: None, shape: None, is_short: false, fixed: Vec::new(), length: ANYWHERE }
    }
}

impl Choice<'_> {
    /// For a literal that is much like a run of one byte: its best four bytes, with no bounds but one near the start.
    /// The first hit then settles it, and the matcher can skip the rest of a run.
    fn within_run(needle: &Needle, end: u32, rarity: &Rarity) -> Option<Self> {
        let is_padding = |part: &&[u8]| matches!(part[0], 0 | b' ' | 0xff) && part.iter().all(|&byte| byte == part[0]);
        let parts = needle.bytes().windows(4).filter(|part| !is_padding(part));
        let part = parts.max_by_key(|part| (!Rarity::floods(part), rarity.of(part)))?;
        let literal = Literal { needle: Needle::new(part, needle.nocase()), start: 0, end };
        let bounds = if literal.is_near_start() { (0, end) } else { ANYWHERE };
        Some(Self { needle: Cow::Owned(literal.needle), bounds, merit: rarity.of(part) })
    }
}

fn shifted((low, high): (u32, u32), by: i64) -> (u32, u32) {
    let shift = |place: u32| (i64::from(place) + by).clamp(0, u32::MAX.into()) as u32;
    (shift(low), if high == u32::MAX { high } else { shift(high) })
}

impl<'a> Plan<'a> {
    pub fn new(steps: &'a Steps, is_short: bool, rarity: &Rarity) -> Self {
        let mut plan = Self { is_short, ..Self::default() };
        // The least and the greatest place that the cursor can have.
        let mut cursor = (0, 0);
        for step in &steps.steps {
            match step {
                Step::Content(content) if !content.negated => cursor = plan.content(content, cursor, rarity),
                Step::Pcre(pcre) if !pcre.negated => cursor = ANYWHERE,
                Step::Size { test, relative: false } => plan.limit_length(test.bounds()),
                Step::Plain(check) if check.moves_cursor() => cursor = ANYWHERE,
                Step::Plain(check) => plan.check(check, cursor),
                _ => {}
            }
        }
        if plan.best.as_ref().is_none_or(|best| best.merit < MERIT_OF_SHAPE) {
            plan.shape = steps.steps.iter().find_map(|step| match step {
                Step::Pcre(pcre) if !pcre.negated => Shape::of(&pcre.regex),
                _ => None,
            });
        }
        plan
    }

    /// Gives the cursor after the match.
    fn content(&mut self, content: &'a ContentStep, cursor: (u32, u32), rarity: &Rarity) -> (u32, u32) {
        let (needle, base) = (&content.needle, if content.relative { cursor } else { (0, 0) });
        let length = needle.bytes().len() as u32;
        let (start, end) = match (content.skip, content.span) {
            (Bound::Literal(skip), Some(Bound::Literal(span))) => {
                (shifted(base, skip.into()).0, shifted(base, i64::from(skip) + i64::from(span)).1)
            }
            (Bound::Literal(skip), _) => (shifted(base, skip.into()).0, u32::MAX),
            (Bound::Variable(_), _) => ANYWHERE,
        };
        let earliest_end = start.saturating_add(length);
        self.limit_length((earliest_end.into(), if content.endswith { end.into() } else { u64::MAX }));
        if let Some(slack) = end.checked_sub(earliest_end).filter(|&slack| slack < length.min(MOST_SLACK)) {
            self.fixed.push((start as usize, Fixed::Literal(needle, slack as usize)));
        }
        let choice = if Rarity::floods(needle.bytes()) {
            Choice::within_run(needle, end, rarity)
        } else {
            // What many rules expect at the very start is what most of their traffic has. A sieve checks it for nothing.
            let rareness = rarity.of(needle.bytes());
            let is_preamble = rareness <= 0 && earliest_end == end && end as usize <= LEADING_BYTES;
            let is_telling = !(is_preamble || self.is_short && rarity.is_commonplace(needle.bytes()));
            let bonuses = [
                (length as usize >= LONG && is_telling, 100),
                (content.fast_pattern, 10),
                (end != u32::MAX && !is_preamble, if length as usize >= LONG { 12 } else { 30 }),
                (length as usize >= LONGER && is_telling, 6),
            ];
            let merit = rareness + bonuses.iter().filter(|(earned, _)| *earned).map(|(_, bonus)| bonus).sum::<i32>();
            Some(Choice { needle: Cow::Borrowed(needle), bounds: (start, end), merit })
        };
        if choice.as_ref().map(|it| it.merit) > self.best.as_ref().map(|it| it.merit) {
            self.best = choice;
        }
        (earliest_end, end)
    }

    fn check(&mut self, check: &'a Check, cursor: (u32, u32)) {
        match check {
            Check::ByteTest(test) if !matches!(test.read.encoding, Encoding::Text { .. }) => {
                if let (Operand::Literal(1), Operand::Literal(offset), Operand::Literal(value)) =
                    (test.read.length, test.read.offset, test.value)
                    && let (low, high) = shifted(if test.read.relative { cursor } else { (0, 0) }, offset)
                    && low == high
                {
                    self.fixed.push((low as usize, Fixed::Test(test, value as u64)));
                }
            }
            // What follows a window is not in it, so only a lower bound on the length can be drawn.
            Check::IsDataAt(test)
                if !test.negated && matches!(test.comparison, Comparison::Greater | Comparison::GreaterOrEqual) =>
            {
                if let Operand::Literal(count @ 0..) = test.count {
                    self.limit_length((count as u64, u64::MAX));
                }
            }
            _ => {}
        }
    }

    pub fn limit_length(&mut self, (least, greatest): (u64, u64)) {
        let narrow = |bound: u64| u32::try_from(bound).unwrap_or(u32::MAX);
        self.length = (self.length.0.max(narrow(least)), self.length.1.min(narrow(greatest)));
    }

    /// Higher for a plan that lets less traffic through.
    pub fn merit(&self) -> i32 {
        let fixed_length = self.length.0 == self.length.1;
        let of_literal = self.best.as_ref().map_or(-100, |best| best.merit);
        self.shape.as_ref().map_or(of_literal, |_| MERIT_OF_SHAPE) + if fixed_length { 6 } else { 0 }
    }

    pub fn literal(&self) -> Option<Literal> {
        let Choice { ref needle, bounds: (start, end), .. } = *self.best.as_ref()?;
        let end = if Rarity::floods(needle.bytes()) { end } else { end.min(self.length.1) };
        Some(Literal { needle: needle.clone().into_owned(), start, end })
    }

    /// The values that each of the first bytes may have.
    pub fn leading_bytes(&self) -> Vec<(usize, ByteSet)> {
        let mut limits = Vec::new();
        for (start, fixed) in &self.fixed {
            match *fixed {
                Fixed::Literal(needle, slack) => {
                    let cases = |&byte: &u8| [byte, if needle.nocase() { byte.to_ascii_uppercase() } else { byte }];
                    let choices = needle.bytes().windows(slack + 1).map(|bytes| bytes.iter().flat_map(cases).collect());
                    limits.extend((start + slack..LEADING_BYTES).zip(choices));
                }
                Fixed::Test(test, value) if *start < LEADING_BYTES => {
                    limits.push((*start, ByteSet::matching(|byte| byte_test_accepts(test, byte.into(), value))));
                }
                Fixed::Test(..) => {}
            }
        }
        limits
    }
}
