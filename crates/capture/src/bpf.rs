//! Loads the BPF programs that the build script compiled from `bpf/*.c`.
//!
//! Nothing is pinned, and XDP programs are attached by link. So all that is loaded belongs to this
//! process's descriptors, and the kernel removes it however the process ends.

use std::error::Error;

use aya::maps::{Map, MapError};
use aya::programs::links::FdLink;
use aya::programs::{Program, ProgramError, Xdp, XdpMode};
use aya::{Ebpf, EbpfLoader};

/// One compiled source file. It is empty if the build had no clang.
#[derive(Clone, Copy)]
pub struct Object(&'static [u8]);

macro_rules! object {
    ($name:literal) => {
        Object(aya::include_bytes_aligned!(concat!(env!("OUT_DIR"), "/", $name, ".o")))
    };
}

impl Object {
    pub const BALANCE: Self = object!("balance");
    pub const BYPASS: Self = object!("bypass");
    pub const XDP: Self = object!("xdp");

    pub fn is_built(self) -> bool {
        !self.0.is_empty()
    }
}

#[derive(Debug, thiserror::Error)]
pub enum BpfError {
    #[error("this lapwing was built without its BPF programs: install clang and build it again")]
    NotBuilt,
    #[error("the BPF object has no {0}")]
    Missing(&'static str),
    #[error("cannot load a BPF program, which takes root, or CAP_BPF and CAP_NET_ADMIN: {0}")]
    Load(String),
    #[error("cannot attach the XDP program: {0}")]
    Attach(String),
}

/// aya keeps the system's reason in an error's sources.
fn with_causes(error: &dyn Error) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |&cause| cause.source()).map(ToString::to_string) {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}

impl From<BpfError> for std::io::Error {
    fn from(error: BpfError) -> Self {
        Self::other(error)
    }
}

impl BpfError {
    pub fn load(error: impl Error) -> Self {
        Self::Load(with_causes(&error))
    }
}

/// An object whose maps exist in the kernel.
pub struct Loaded(Ebpf);

impl Loaded {
    /// `map_sizes` overrides the number of entries of the maps it names.
    pub fn new(object: Object, map_sizes: &[(&str, u32)]) -> Result<Self, BpfError> {
        if !object.is_built() {
            return Err(BpfError::NotBuilt);
        }
        let mut loader = EbpfLoader::new();
        for &(name, size) in map_sizes {
            loader.map_max_entries(name, size);
        }
        loader.load(object.0).map(Self).map_err(BpfError::load)
    }

    /// A program as the aya type of its kind, such as `SocketFilter`. It is yet to be loaded.
    pub fn program<'a, P>(&'a mut self, name: &'static str) -> Result<&'a mut P, BpfError>
    where
        &'a mut P: TryFrom<&'a mut Program, Error = ProgramError>,
    {
        self.0.program_mut(name).ok_or(BpfError::Missing(name))?.try_into().map_err(BpfError::load)
    }

    /// A map, which must be kept until the programs that use it are loaded.
    pub fn take_map<M: TryFrom<Map, Error = MapError>>(&mut self, name: &'static str) -> Result<M, BpfError> {
        self.0.take_map(name).ok_or(BpfError::Missing(name))?.try_into().map_err(BpfError::load)
    }

    /// Attaches a program in the first of the modes that works, for as long as the link is kept.
    pub fn attach_xdp(
        &mut self,
        name: &'static str,
        interface_index: u32,
        modes: &[XdpMode],
    ) -> Result<(FdLink, XdpMode), BpfError> {
        let program: &mut Xdp = self.program(name)?;
        if program.fd().is_err() {
            program.load().map_err(BpfError::load)?;
        }
        let mut refusals = Vec::new();
        for &mode in modes {
            match program.attach_to_if_index(interface_index, mode).and_then(|link| program.take_link(link)) {
                // Without links aya attaches by netlink, which would outlive a killed process. This undoes that.
                Ok(link) => match FdLink::try_from(link) {
                    Ok(link) => return Ok((link, mode)),
                    Err(_) => return Err(BpfError::Attach("it takes Linux 5.9 or later".to_owned())),
                },
                Err(error) => refusals.push(with_causes(&error)),
            }
        }
        refusals.dedup();
        Err(BpfError::Attach(refusals.join("; ")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_build_without_clang_says_what_it_lacks() {
        let error = Loaded::new(Object(&[]), &[]).err().unwrap();
        assert!(error.to_string().contains("install clang"));
    }
}
