//! From a body's bytes to what rules inspect: decompression, the request body, and files.

mod coding;
mod flash;
mod multipart;
mod range;
mod sink;

pub use self::coding::{Coding, Decoder, Fault};
pub(super) use self::flash::FlashSettings;
pub use self::range::ContentRange;
pub use self::sink::open_file;
pub(super) use self::sink::{Content, Destination};
