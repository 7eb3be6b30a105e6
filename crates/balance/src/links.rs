//! The interfaces in use, followed as they go down, come up and are made anew.

use std::io;

use capture::live::balancer::{Attached, Balancer, Interface};
use capture::live::{Link as _, SystemLink};

pub struct Link {
    /// `None` while it does not exist.
    pub interface: Option<Interface>,
    /// Frames that the card or the kernel lost before the program saw them.
    pub missed: u64,
    /// Frames that the interface dropped in place of sending them.
    pub send_drops: u64,
    /// What the kernel has counted of those.
    last_send_drops: u32,
    /// Only an input has one.
    arrivals: Option<SystemLink>,
    attached: Option<Attached>,
}

impl Link {
    pub fn open(name: &str, is_input: bool, balancer: &mut Balancer) -> io::Result<Self> {
        let (interface, last_send_drops) = Interface::find(name)?;
        let (arrivals, attached) = match is_input {
            true => (Some(SystemLink::new(name)?), Some(balancer.attach_input(name)?)),
            false => (None, balancer.attach_output(name, interface.index)?),
        };
        if !interface.is_up {
            log::warn!("{name} is down");
        }
        Ok(Self { interface: Some(interface), missed: 0, send_drops: 0, last_send_drops, arrivals, attached })
    }

    pub fn is_input(&self) -> bool {
        self.arrivals.is_some()
    }

    pub fn if_up(&self) -> Option<&Interface> {
        self.interface.as_ref().filter(|interface| interface.is_up)
    }

    /// Looks at the interface again, and says whether it has changed.
    pub fn follow(&mut self, name: &str, balancer: &mut Balancer) -> bool {
        let (before, was_up) = (self.interface, self.if_up().is_some());
        match Interface::find(name) {
            Ok((now, drops)) if before.is_some_and(|before| before.index == now.index) => {
                // A driver that resets its card starts again from zero.
                self.send_drops += u64::from(drops.checked_sub(self.last_send_drops).unwrap_or(drops));
                self.missed += self.arrivals.as_mut().map_or(0, |arrivals| arrivals.take_losses().card);
                (self.interface, self.last_send_drops) = (Some(now), drops);
            }
            Ok(_) => {
                self.detach();
                match Self::open(name, self.is_input(), balancer) {
                    Ok(anew) => *self = Self { missed: self.missed, send_drops: self.send_drops, ..anew },
                    Err(error) => {
                        log::debug!("{error}");
                        self.interface = None;
                    }
                }
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => self.interface = None,
            // We are short of memory or descriptors, which says nothing of the interface.
            Err(_) => {}
        }
        match (was_up, self.if_up()) {
            (true, None) => log::warn!("{name} is down"),
            (false, Some(_)) => log::info!("{name} is up"),
            _ => {}
        }
        self.interface != before
    }

    pub fn detach(&mut self) {
        self.attached = None;
    }
}
