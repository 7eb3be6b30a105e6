//! Windows and macOS, where a sensor stays with the user who started it.

use std::io;
use std::path::Path;

use protocols::Options;

use crate::Mode;

pub enum Account {}

impl Account {
    pub fn read(options: &dyn Options) -> io::Result<Option<Self>> {
        match options.text("run-as.user").or(options.text("run-as.group")) {
            Some(name) => {
                Err(io::Error::other(format!("cannot run as `{name}` on this system: start lapwing as that user")))
            }
            None => Ok(None),
        }
    }

    pub fn own(&self, _: &Path) -> io::Result<()> {
        match *self {}
    }

    pub fn creating_in<T>(&self, _: &Path, _: impl FnOnce() -> T) -> io::Result<T> {
        match *self {}
    }

    pub fn enter(&self, _: &Mode) -> io::Result<()> {
        match *self {}
    }
}
