//! The seeds in `LAPWING_SEEDS`, which has a folder for each target. Tests fill it through `testkit::offer_seed`.

use std::path::PathBuf;
use std::{env, fs, io};

use crate::targets::{Target, names, own_seeds};

/// How many spoilt copies of each seed are replayed.
const MUTANTS: u64 = 2;

fn folder(target: &str) -> io::Result<PathBuf> {
    let top = env::var_os("LAPWING_SEEDS").ok_or_else(|| io::Error::other("LAPWING_SEEDS must name a folder"))?;
    let folder = PathBuf::from(top).join(target);
    fs::create_dir_all(&folder).map(|()| folder)
}

fn files(target: &str) -> io::Result<Vec<PathBuf>> {
    fs::read_dir(folder(target)?)?.map(|entry| Ok(entry?.path())).collect()
}

/// Adds each target's own seeds, and those of the targets that it is made of.
pub fn complete() -> io::Result<()> {
    for name in names() {
        for (number, seed) in own_seeds(name).iter().enumerate() {
            fs::write(folder(name)?.join(format!("own-{number}")), seed)?;
        }
    }
    let parts = protocols::all().map(|(_, protocol)| (protocol.name, "dialogues"));
    for (part, whole) in parts.chain([("headers", "packets"), ("http2", "doh2"), ("dns", "mdns")]) {
        for file in files(part)? {
            let name = format!("{part}-{}", file.file_name().unwrap_or_default().display());
            fs::copy(&file, folder(whole)?.join(name))?;
        }
    }
    Ok(())
}

/// Runs every target on its seeds, and on copies of them with a few bytes changed, the same on every run.
pub fn replay_all() -> io::Result<()> {
    complete()?;
    for (name, mut target) in names().filter_map(|name| Some((name, Target::named(name)?))) {
        let files = files(name)?;
        println!("{name}: {} seeds", files.len());
        for file in files {
            let seed = fs::read(&file)?;
            for round in 0..=MUTANTS {
                let run = std::panic::AssertUnwindSafe(|| target.run(&spoilt(&seed, round)));
                std::panic::catch_unwind(run)
                    .map_err(|_| io::Error::other(format!("{} fails with {round} bytes changed", file.display())))?;
            }
        }
    }
    Ok(())
}

fn spoilt(seed: &[u8], changes: u64) -> Vec<u8> {
    let mut bytes = seed.to_vec();
    for change in 0..changes {
        let draw = foldhash::quality::FixedState::with_seed(changes << 8 | change);
        let draw = std::hash::BuildHasher::hash_one(&draw, seed);
        if let Some(byte) = bytes.get_mut((draw >> 8) as usize % seed.len().max(1)) {
            *byte = draw as u8;
        }
    }
    bytes
}
