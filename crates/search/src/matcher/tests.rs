//! One table of cases and one property, for every algorithm. `hs` needs Vectorscan or Hyperscan installed.

use proptest::prelude::*;

use super::*;
use crate::testing::{seeded, text};

fn assert_all_find(literals: &[Literal], haystack: &[u8], expected: &[u32]) {
    let rarity = Rarity::learn(literals.iter().map(|literal| literal.needle.bytes()));
    for (_, algorithm) in Algorithm::all() {
        let mut hits = Hits::default();
        algorithm.build(literals.to_vec(), &rarity).unwrap().scan(haystack, &mut hits);
        let mut found = hits.as_slice().to_vec();
        found.sort_unstable();
        assert_eq!(found, expected, "{algorithm:?}");
    }
}

#[test]
fn table_of_cases() {
    let exact = |text: &str| Literal::anywhere(Needle::new(text.as_bytes(), false));
    let nocase = |text: &str| Literal::anywhere(Needle::new(text.as_bytes(), true));
    let within = |text: &str, start, end| Literal { start, end, ..exact(text) };
    let far = format!("{}needle", "-".repeat(5000));
    let cases: [(Vec<Literal>, &str, &[u32]); 9] = [
        (vec![], "anything", &[]),
        (vec![exact("a")], "", &[]),
        (vec![exact("he"), exact("she"), exact("hers"), exact("his")], "ushers", &[0, 1, 2]),
        (vec![exact("Admin"), nocase("Admin"), exact("ADMIN")], "/ADMIN", &[1, 2]),
        (vec![nocase("a[b]c")], "A{B}C", &[]),
        (vec![exact("twice"), exact("twice")], "twice twice", &[0, 1]),
        (vec![within("abcde", 0, 5), within("abcde", 1, 6), within("abcde", 2, 99)], "-abcde", &[1]),
        (vec![within("abcde", 6, 99)], "abcde abcde", &[0]),
        (vec![exact("needle"), within("needle", 0, 5005), exact("needles")], &far, &[0]),
    ];
    for (literals, haystack, expected) in cases {
        assert_all_find(&literals, haystack.as_bytes(), expected);
    }
}

#[test]
fn a_lone_occurrence_is_found_wherever_it_lies() {
    for (wanted, others) in ["Z", "Zq", "Zqx", "ZZZZ", "Zqxjkw"].into_iter().flat_map(|it| [(it, 1), (it, 9), (it, 90)])
    {
        let other = |number| format!("#{number:0width$}", width = wanted.len().max(3) - 1);
        let texts = [wanted.to_owned()].into_iter().chain((0..others).map(other));
        let literals: Vec<_> = texts.map(|text| Literal::anywhere(Needle::new(text.as_bytes(), false))).collect();
        let matcher = Algorithm::build_default(literals, &Rarity::learn([]));
        for length in (wanted.len()..140).chain([300]) {
            for at in 0..=length - wanted.len() {
                let (mut haystack, mut hits) = (vec![b'-'; length], Hits::default());
                haystack[at..at + wanted.len()].copy_from_slice(wanted.as_bytes());
                matcher.scan(&haystack, &mut hits);
                assert_eq!(hits.as_slice(), [0], "{wanted} at {at} of {length}, among {others}");
            }
        }
    }
}

#[test]
fn each_of_many_literals_is_found_by_filters_of_every_size() {
    for (count, length) in [(40, 2), (300, 3), (250, 5), (400, 6), (680, 9), (900, 5), (1380, 7), (1500, 8)] {
        let text =
            |number: u64| (number + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15).to_le_bytes().repeat(2)[..length].to_vec();
        let literals = (0..count).map(|number| Literal::anywhere(Needle::new(&text(number), number % 3 == 0)));
        let haystack: Vec<u8> =
            (0..count).flat_map(|number| [text(number), vec![b'-'; number as usize % 150]].concat()).collect();
        let mut hits = Hits::default();
        Algorithm::build_default(literals.collect(), &Rarity::learn([])).scan(&haystack, &mut hits);
        assert_eq!(hits.as_slice().len() as u64, count, "{count} of {length} bytes");
    }
}

fn literals(shortest: usize) -> impl Strategy<Value = Vec<Literal>> {
    let bounds = prop_oneof![3 => Just((0, u32::MAX)), 1 => (0..20_u32, 0..300_u32)];
    let literal = (text(shortest..shortest + 5), any::<bool>(), bounds)
        .prop_map(|(bytes, nocase, (start, end))| Literal { needle: Needle::new(&bytes, nocase), start, end })
        .boxed();
    prop_oneof![4 => 1..30_usize, 2 => 30..90_usize, 1 => Just(400)]
        .prop_flat_map(move |count| prop::collection::vec(literal.clone(), count))
}

/// Pieces of text, short and long, between runs of one byte.
fn haystacks() -> impl Strategy<Value = Vec<u8>> {
    let run = (text(1..2), 0..300_usize).prop_map(|(byte, length)| byte.repeat(length));
    prop::collection::vec(prop_oneof![3 => text(0..12), 1 => text(0..600), 2 => run], 0..6)
        .prop_map(|parts| parts.concat())
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn agrees_with_naive_search(literals in (1..9_usize).prop_flat_map(literals), haystack in haystacks()) {
        let occurs = |literal: &Literal| (0..haystack.len()).any(|at| literal.allows(at) && literal.needle.is_at(&haystack, at));
        let expected: Vec<u32> = (0..).zip(&literals).filter(|(_, literal)| occurs(literal)).map(|(index, _)| index).collect();
        assert_all_find(&literals, &haystack, &expected);
    }
}
