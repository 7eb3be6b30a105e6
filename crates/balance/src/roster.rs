//! Gives each sensor a place in the program's maps, and keeps it there, so that its counts carry on.

use capture::live::balancer::{Count, Counts};

use crate::list::Sensor;

pub struct Member {
    pub place: u8,
    pub sensor: Sensor,
    pub is_listed: bool,
    /// What earlier holders of the place had forwarded and failed.
    pub inherited: [Count; 2],
}

/// Those that have left the list come first, in the order that they left.
#[derive(Default)]
pub struct Roster(Vec<Member>);

impl Roster {
    pub fn members(&self) -> &[Member] {
        &self.0
    }

    pub fn listed(&self) -> impl Iterator<Item = &Member> {
        self.0.iter().filter(|member| member.is_listed)
    }

    /// When all places have been used, a new sensor takes over from the one that left first.
    pub fn relist(&mut self, sensors: Vec<Sensor>, counts: &Counts) {
        let (mut staying, mut gone): (Vec<_>, Vec<_>) = std::mem::take(&mut self.0)
            .into_iter()
            .partition(|member| sensors.iter().any(|sensor| sensor.name == member.sensor.name));
        let mut unused = (0..=u8::MAX).skip(staying.len() + gone.len());
        for sensor in sensors {
            let (place, inherited) = match staying.iter().position(|member| member.sensor.name == sensor.name) {
                Some(index) => {
                    let member = staying.remove(index);
                    (member.place, member.inherited)
                }
                None => {
                    let place = unused.next().unwrap_or_else(|| gone.remove(0).place);
                    (place, [counts.forwarded[usize::from(place)], counts.failed[usize::from(place)]])
                }
            };
            self.0.push(Member { place, sensor, is_listed: true, inherited });
        }
        self.0.splice(..0, gone.into_iter().map(|member| Member { is_listed: false, ..member }));
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use capture::live::balancer::PLACES;

    use super::*;
    use crate::list::MOST_SENSORS;

    #[test]
    fn a_sensor_keeps_its_place_and_none_in_use_is_given_away() {
        let counts =
            Counts { forwarded: vec![[7; 2]; PLACES], failed: vec![[0; 2]; PLACES], filtered: [0; 2], not_ip: [0; 2] };
        let sensor =
            |number: usize| Sensor { name: number.to_string(), interface: String::new(), mac: None, weight: 1 };
        let (mut roster, mut in_use) = (Roster::default(), HashSet::new());
        for round in 0..5 {
            let newcomers = (1..MOST_SENSORS).map(|number| sensor(round * 1000 + number));
            roster.relist(newcomers.chain([sensor(0)]).collect(), &counts);
            let places: HashSet<_> = roster.listed().map(|member| member.place).collect();
            assert_eq!(places.len(), MOST_SENSORS);
            assert_eq!(roster.listed().last().unwrap().place, 127);
            assert!(places.intersection(&in_use).all(|&place| place == 127));
            in_use = places;
        }
    }
}
