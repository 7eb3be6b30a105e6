//! Runs a sensor on live traffic while its rules are reloaded and its logs rotated, and says whether memory stays flat.
//!
//!     sudo cargo run --release --example soak -- target/release/lapwing et-open.rules

#[cfg(target_os = "linux")]
mod traffic;
#[cfg(target_os = "linux")]
mod trial;

#[cfg(target_os = "linux")]
fn main() -> Result<std::process::ExitCode, Box<dyn std::error::Error>> {
    <trial::Trial as clap::Parser>::parse().run()
}

#[cfg(not(target_os = "linux"))]
fn main() -> Result<(), &'static str> {
    Err("the soak needs Linux's network namespaces")
}
