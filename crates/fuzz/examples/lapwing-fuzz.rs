//! Built by `scripts/fuzz`, this is libFuzzer. Built as usual, it replays the seeds that tests have left.
//!
//! It is an example because `cargo install --git` refuses a repository with two programs.

#![cfg_attr(fuzzing, no_main)]

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(init: lapwing_fuzz::guided::start(), |input: &[u8]| lapwing_fuzz::guided::run(input));

#[cfg(not(fuzzing))]
fn main() -> std::io::Result<()> {
    lapwing_fuzz::replay_all()
}
