//! Batches of frames from capture files, and from interfaces ([`live`]).
//!
//! [`Input::expand`] turns `-r` arguments into inputs. A [`Reader`] over one of them fills a
//! [`Batch`] again and again, and frames are borrowed from the batch.

mod batch;
#[cfg(target_os = "linux")]
pub mod bpf;
mod error;
mod file;
mod filter;
pub mod heap;
mod input;
mod libpcap;
pub mod live;
mod verdict;

pub use batch::Batch;
pub use error::ReadError;
pub use file::Reader;
pub use filter::{Filter, FilterError};
pub use input::Input;
pub use verdict::{Mark, Reject, Verdict};
