//! Fuzz targets for every parser, and for the whole pipeline. `scripts/fuzz` runs them under libFuzzer.

pub mod guided;
mod seeds;
mod targets;

pub use seeds::replay_all;
