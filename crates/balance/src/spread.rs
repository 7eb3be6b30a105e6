//! A running balancer.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use capture::live::balancer::{Balancer, Selection};

use crate::links::Link;
use crate::list::Sensor;
use crate::report::Report;
use crate::roster::{Member, Roster};
use crate::table;

/// Frames are forwarded for as long as this is kept.
pub struct Spread {
    balancer: Balancer,
    roster: Roster,
    /// An output stays after its sensors have left the list: taking XDP off a card may reset it.
    links: BTreeMap<String, Link>,
    pub in_driver: bool,
}

impl Spread {
    /// Unless `in_driver` says otherwise, the program runs in the drivers if all of them can do that.
    pub fn start(
        inputs: &[String],
        sensors: &[Sensor],
        selection: Option<&Selection>,
        in_driver: Option<bool>,
    ) -> io::Result<Self> {
        let start = |in_driver| {
            let balancer = Balancer::load(selection, in_driver)?;
            let mut this = Self { balancer, roster: Roster::default(), links: BTreeMap::new(), in_driver };
            // Outputs come first, so that there is a table by the first frame. One that is an input too starts with it.
            let apart: Vec<_> = sensors.iter().filter(|sensor| !inputs.contains(&sensor.interface)).cloned().collect();
            this.relist(apart)?;
            inputs.iter().try_for_each(|name| this.open(name, true))?;
            this.relist(sensors.to_vec()).map(|()| this)
        };
        // A virtual device, such as a veth, may silently discard what a driver's XDP sends through it.
        let is_card = |sensor: &Sensor| Path::new("/sys/class/net").join(&sensor.interface).join("device").exists();
        match in_driver {
            None if sensors.iter().all(is_card) => start(true).or_else(|error| {
                log::warn!("XDP runs outside the drivers, which is slower, because of {error}");
                start(false)
            }),
            _ => start(in_driver == Some(true)),
        }
    }

    /// Takes up a new list. If one of its interfaces cannot be used, the old list stays.
    pub fn relist(&mut self, sensors: Vec<Sensor>) -> io::Result<()> {
        sensors.iter().try_for_each(|sensor| self.open(&sensor.interface, false))?;
        self.roster.relist(sensors, &self.balancer.counts()?);
        self.warn_of_narrow_outputs();
        self.apply()
    }

    /// Looks at the links, and moves the flows of sensors that have gone down or come up.
    pub fn follow_links(&mut self) -> io::Result<()> {
        let changes =
            self.links.iter_mut().filter_map(|(name, link)| link.follow(name, &mut self.balancer).then_some(()));
        if changes.count() > 0 { self.apply() } else { Ok(()) }
    }

    pub fn report(&self) -> io::Result<Report> {
        Ok(Report::new(&self.balancer.counts()?, &self.roster, &self.links))
    }

    /// Stops forwarding, and gives the final counts.
    pub fn stop(mut self) -> io::Result<Report> {
        self.links.values_mut().filter(|link| link.is_input()).for_each(Link::detach);
        self.follow_links()?;
        self.report()
    }

    fn open(&mut self, name: &str, is_input: bool) -> io::Result<()> {
        if !self.links.contains_key(name) {
            self.links.insert(name.to_owned(), Link::open(name, is_input, &mut self.balancer)?);
        }
        Ok(())
    }

    /// Routes are made before the table leads to them, and removed after it has ceased to.
    fn apply(&mut self) -> io::Result<()> {
        let mut reachable: Vec<&Member> = Vec::new();
        for member in self.roster.listed().filter(|member| member.sensor.weight > 0) {
            let Some(interface) = self.links.get(&member.sensor.interface).and_then(Link::if_up) else { continue };
            match self.balancer.route(member.place, interface, member.sensor.mac) {
                Ok(()) => reachable.push(member),
                Err(error) => log::warn!("cannot send to {}: {error}", member.sensor.name),
            }
        }
        // With no sensor to reach, frames are counted as failed for those that would have had them.
        let takers = if reachable.is_empty() { self.roster.listed().collect() } else { reachable.clone() };
        self.balancer.deal(&table::deal(takers.iter().map(|member| (member.place, &member.sensor))))?;
        for member in self.roster.members() {
            if reachable.iter().all(|other| other.place != member.place) {
                self.balancer.cut_off(member.place);
            }
        }
        Ok(())
    }

    fn warn_of_narrow_outputs(&self) {
        let mtu = |link: &Link| link.interface.map(|interface| interface.mtu);
        let Some(widest) = self.links.values().filter(|link| link.is_input()).filter_map(mtu).max() else { return };
        for (name, link) in &self.links {
            let is_output = self.roster.listed().any(|member| member.sensor.interface == *name);
            if let Some(mtu) = mtu(link).filter(|&mtu| is_output && mtu < widest) {
                log::warn!("long frames will fail: {name} has an MTU of {mtu}, and the mirrored link one of {widest}");
            }
        }
    }
}
