//! The two calls that libFuzzer makes. It owns the command line, so the target is named by `LAPWING_TARGET`.

use std::cell::RefCell;

use crate::seeds;
use crate::targets::{Target, names};

thread_local!(static TARGET: RefCell<Option<Target>> = const { RefCell::new(None) });

/// With no target named, this completes the seeds, lists the targets and exits.
pub fn start() {
    let Ok(name) = std::env::var("LAPWING_TARGET") else {
        seeds::complete().expect("a folder for seeds");
        names().for_each(|name| println!("{name}"));
        std::process::exit(0);
    };
    TARGET.set(Some(Target::named(&name).unwrap_or_else(|| panic!("no target is called {name}"))));
}

pub fn run(input: &[u8]) {
    TARGET.with_borrow_mut(|target| target.as_mut().expect("a started target").run(input));
}
