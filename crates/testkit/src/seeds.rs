//! Collects what tests feed to the parsers, as seeds for fuzzing.

use std::cell::Cell;
use std::path::Path;
use std::{env, fs, thread};

/// So that property tests do not drown the others.
const MOST_OF_ONE_TEST: u32 = 40;
const LARGEST: usize = 32 << 10;

thread_local!(static OFFERED: Cell<u32> = const { Cell::new(0) });

/// Where `LAPWING_SEEDS` names a folder, saves an input of the fuzz target `target` there, under the test's name.
pub fn offer_seed(target: &str, input: impl FnOnce() -> Vec<u8>) {
    let Some(seeds) = env::var_os("LAPWING_SEEDS").filter(|_| OFFERED.get() < MOST_OF_ONE_TEST) else { return };
    let number = OFFERED.replace(OFFERED.get() + 1);
    let (folder, input) = (Path::new(&seeds).join(target), input());
    if input.len() <= LARGEST {
        let name = format!("{}-{number}", thread::current().name().unwrap_or("unnamed").replace("::", "."));
        fs::create_dir_all(&folder).and_then(|()| fs::write(folder.join(name), input)).expect("a folder for seeds");
    }
}
