use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

#[test]
fn refuses_a_hole_too_many_but_still_fills_holes() {
    let mut intervals = Intervals::default();
    for index in 0..MAX_BLOCKS as u64 {
        assert_eq!(intervals.insert(2 * index..2 * index + 1, |_, _| true), Ok(()));
    }
    assert_eq!(intervals.insert(100_000..100_001, |_, _| true), Err(TooManyHoles));
    assert_eq!(intervals.insert(1..2, |_, _| true), Ok(()));
    assert_eq!(intervals.blocks()[..2], [0..3, 4..5]);
}

#[test]
fn one_byte_arrivals_take_bounded_memory() {
    let mut intervals = Intervals::default();
    assert!((0..100_000).all(|offset| intervals.append(offset..offset + 1)));
    assert_eq!(intervals.blocks().first(), Some(&(0..100_000)));
    assert!(intervals.pieces.len() <= MAX_PIECES);
}

#[test]
fn settled_arrivals_are_joined_but_not_over_a_hole_or_with_unsettled_ones() {
    let mut intervals = Intervals::default();
    [0..2, 2..4, 5..6, 6..8, 8..9].into_iter().for_each(|new| intervals.insert(new, |_, _| true).unwrap());
    let pieces = |intervals: &Intervals| intervals.pieces.iter().map(|piece| piece.bytes.clone()).collect::<Vec<_>>();
    intervals.settle_before(8);
    assert_eq!(pieces(&intervals).last(), Some(&(8..9)));
    intervals.settle_before(9);
    assert_eq!(pieces(&intervals), [0..2, 2..4, 5..9]);
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn agrees_with_an_owner_kept_for_each_byte(
        steps in prop::collection::vec((0..48u64, 0..16u64, any::<bool>(), 0..8u8), 1..30),
    ) {
        let mut intervals = Intervals::default();
        let mut owners: Vec<Option<Range<u64>>> = vec![None; 64];
        for (start, length, new_wins, kind) in steps {
            let new = start..start + length;
            if kind == 0 {
                intervals.discard_before(start);
                owners[..start as usize].fill(None);
            } else {
                let mut placed = Vec::new();
                intervals.insert(new.clone(), |part, earlier| {
                    for byte in part {
                        placed.push(byte);
                        assert_eq!(owners[byte as usize].as_ref(), earlier);
                        if new_wins || earlier.is_none() {
                            owners[byte as usize] = Some(new.clone());
                        }
                    }
                    new_wins
                }).unwrap();
                prop_assert_eq!(placed, new.collect::<Vec<_>>());
            }
            let held: Vec<u64> = intervals.blocks().iter().cloned().flatten().collect();
            prop_assert_eq!(held, (0..64).filter(|&byte| owners[byte as usize].is_some()).collect::<Vec<_>>());
            prop_assert!(intervals.blocks().windows(2).all(|pair| pair[0].end < pair[1].start));
        }
    }
}
