//! The store through its public face, on real files.

mod harness;
mod inbox;
mod logs;
mod retention;
mod search;
mod sharing;
