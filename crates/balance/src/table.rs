//! Deals the slots among the sensors, by weighted rendezvous hashing.
//!
//! Each sensor draws a time for each slot, from its name and the slot's number alone, and the earliest wins. So the
//! order of the list does not matter, and a change to one sensor cannot move a slot between two others.

use capture::live::balancer::SLOTS;
use sha2::{Digest, Sha256};

use crate::list::Sensor;

/// Each slot's place. Balancers of different versions must agree, so this function can never change.
pub fn deal<'a>(sensors: impl IntoIterator<Item = (u8, &'a Sensor)>) -> Box<[u8; SLOTS]> {
    let (mut places, mut earliest) = (Box::new([0; SLOTS]), vec![f64::INFINITY; SLOTS]);
    for (place, sensor) in sensors.into_iter().filter(|(_, sensor)| sensor.weight > 0) {
        let seed = Sha256::digest(&sensor.name).iter().take(8).fold(0, |seed, &byte| seed << 8 | u64::from(byte));
        for (slot, (winner, earliest)) in (1..).zip(places.iter_mut().zip(&mut earliest)) {
            // Of exponential times, each is the earliest in proportion to its rate.
            let time = -uniform(seed, slot).ln() / f64::from(sensor.weight);
            if time < *earliest {
                (*winner, *earliest) = (place, time);
            }
        }
    }
    places
}

/// The `step`th number of SplitMix64, between 0 and 1.
fn uniform(seed: u64, step: u64) -> f64 {
    let mut value = seed.wrapping_add(step.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    value = (value ^ value >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    value = (value ^ value >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    (((value ^ value >> 31) >> 12) as f64 + 0.5) / (1_u64 << 52) as f64
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::Index;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn sensors() -> impl Strategy<Value = Vec<(u8, Sensor)>> {
        let sensor = |(name, weight)| Sensor { name, interface: String::new(), mac: None, weight };
        prop::collection::btree_map("[a-z]{1,3}[0-9]", 1..20_u16, 2..9)
            .prop_map(move |weights| (0..).zip(weights.into_iter().map(sensor)).collect())
    }

    fn table(sensors: &[(u8, Sensor)]) -> Box<[u8; SLOTS]> {
        deal(sensors.iter().map(|(place, sensor)| (*place, sensor)))
    }

    proptest! {
        #![proptest_config(Config { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn shares_follow_weights_in_any_order(mut sensors in sensors()) {
            let (dealt, total) = (table(&sensors), sensors.iter().map(|(_, sensor)| f64::from(sensor.weight)).sum::<f64>());
            for (place, sensor) in &sensors {
                let due = SLOTS as f64 * f64::from(sensor.weight) / total;
                let got = dealt.iter().filter(|&winner| winner == place).count() as f64;
                prop_assert!((got - due).abs() < 5.0 * due.sqrt(), "{got} slots in place of {due}");
            }
            sensors.reverse();
            prop_assert!(table(&sensors) == dealt);
        }

        /// Read backwards, it is also about a sensor that joins or grows.
        #[test]
        fn a_sensor_that_leaves_or_shrinks_gives_up_only_its_own_slots(mut sensors in sensors(), which: Index, leaves: bool) {
            let (before, changed) = (table(&sensors), which.index(sensors.len()));
            sensors[changed].1.weight /= 2;
            if leaves {
                sensors.remove(changed);
            }
            let (after, changed) = (table(&sensors), changed as u8);
            prop_assert!(before != after);
            prop_assert!(before.iter().zip(after.iter()).all(|(&old, &new)| old == new || old == changed));
            prop_assert!(!leaves || !after.contains(&changed));
        }
    }
}
