//! `--dpdk` in a build that lacks it.

use super::{Plan, Wish};
use crate::Error;

pub(super) fn plan(_: &Wish<'_>) -> Result<Plan, Error> {
    let remedy = "install libdpdk-dev, and build it with `cargo build --release --features dpdk`";
    Err(Error::Capture(format!("this lapwing was built without DPDK: {remedy}")))
}
