use proptest::prelude::*;
use proptest::sample::select;

use super::*;
use crate::testing::{seeded, text};
use crate::{Algorithm, Hits, RegexFlags, RegexLimits, RegexScratch};

fn shape(pattern: &str) -> Option<Shape> {
    Shape::of(&Regex::new(pattern, RegexFlags::default()).unwrap())
}

fn occurs(places: &[ByteSet], haystack: &[u8]) -> bool {
    let shape = Shape { places: places.into(), reach: 0 };
    (0..=haystack.len()).any(|at| shape.is_at(haystack, at))
}

#[test]
fn a_shape_is_the_telling_part_of_a_pattern() {
    for (pattern, like, unlike) in [
        (r" \d\d-\d{7} ", "a 12-3456789 b", "a 12-345 6789 b"),
        (r"\w+=.*for\s*\(var", "for (var", "for (int"),
        (r"(?i)(?:ab|cd)-(?!x)WXYZ", "AD-wxyz", "AB_wxyz"),
        (r"(['\x22])x?evil\1", "'xevil", "'ev il"),
    ] {
        let places = shape(pattern).unwrap().places;
        assert_eq!([like, unlike].map(|text| occurs(&places, text.as_bytes())), [true, false], "{pattern}");
    }
    for pattern in [r"\w{20}", "(evil)?", "evil|", "(*ACCEPT)evil", "(?x)e v i l", r"\Qevil\E", "evil{,2}", "(?#c)evil"]
    {
        assert_eq!(shape(pattern), None, "{pattern}");
    }
}

#[test]
fn escapes_and_classes_allow_just_what_pcre_does() {
    let mut scratch = RegexScratch::new(RegexLimits::default());
    let escapes = (b'!'..=b'~').flat_map(|letter| [format!(r"\{}", letter as char), format!(r"[\{}]", letter as char)]);
    let classes =
        [r"\x4a", "[]a]", "[^]a]", "[a-]", "[-a]", "[--/]", "[a-c-e]", r"[\x00-\x1f\W]", r"[\w-]", "[]-a]", "[[]"];
    let mut compared = 0;
    for pattern in escapes.chain(classes.map(String::from)) {
        let Ok(regex) = Regex::new(&pattern, RegexFlags::default()) else { continue };
        if let Some([item]) = syntax::sequence(pattern.as_bytes(), false, false).as_deref()
            && let [set] = item.certain()
        {
            let matching = ByteSet::matching(|byte| regex.find(&[byte], 0, &mut scratch).unwrap().is_some());
            assert_eq!(*set, matching, "{pattern}");
            compared += 1;
        }
    }
    assert_eq!(compared, 2 * (32 + 10) + classes.len());
}

/// Mostly nonsense, of which PCRE2 accepts some.
fn pattern() -> impl Strategy<Value = String> {
    let words = r"a a a b b A \x00 \x61 . \s \S \w \b ^ $ [ab] [^a] [^A] [\0] [ ] - ( ( ) ) ) | (?: (?= (?! (?<= (?> (?i) (?-i)
        (?i: (?<n> (?P=n) (?1) \1 \141 \K * + ? ? {2} {0} {1,2} {2,} {17} {,1} { } \ ,";
    prop::collection::vec(select(words.split_whitespace().collect::<Vec<_>>()), 1..9).prop_map(|words| words.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 20_000, ..seeded() })]

    #[test]
    fn whatever_matches_has_every_tail_of_the_pattern(pattern in pattern(), haystack in text(0..24), caseless: bool) {
        let Ok(regex) = Regex::new(&pattern, RegexFlags { caseless, ..RegexFlags::default() }) else { return Ok(()) };
        let found = regex.find(&haystack, 0, &mut RegexScratch::new(RegexLimits::default()));
        let items = syntax::sequence(pattern.as_bytes(), caseless, false).filter(|_| matches!(found, Ok(Some(_))));
        let mut tail = Front::NOTHING;
        for item in items.iter().flatten().rev() {
            tail = item.then(&tail);
            prop_assert!(occurs(tail.certain(), &haystack));
        }
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_scan_finds_the_shapes_that_occur(
        shapes in prop::collection::vec((prop::collection::vec(text(1..3), 1..9), 1..9_usize), 1..70),
        haystack in text(0..200),
    ) {
        let shape = |(places, reach): (Vec<Vec<u8>>, usize)| Shape {
            reach: reach.min(places.len()),
            places: places.into_iter().map(ByteSet::from_iter).collect(),
        };
        let (shapes, mut hits): (Vec<_>, _) = (shapes.into_iter().map(shape).collect(), Hits::default());
        Algorithm::build_for_shapes(shapes.clone()).scan(&haystack, &mut hits);
        for (index, shape) in (0..).zip(&shapes) {
            prop_assert_eq!(hits.contains(index), occurs(&shape.places, &haystack));
        }
    }
}
