//! Memory that is shared with the kernel.
#![allow(unsafe_code)]

use std::io;
use std::num::NonZeroUsize;
use std::os::fd::AsFd;
use std::ptr::NonNull;

use nix::sys::mman::{MapFlags, ProtFlags, mmap, mmap_anonymous, munmap};

const READ_WRITE: ProtFlags = ProtFlags::PROT_READ.union(ProtFlags::PROT_WRITE);

pub struct Mapping {
    start: NonNull<u8>,
    length: usize,
}

// SAFETY: the memory belongs to no thread, and this type itself gives out only pointers.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    pub fn anonymous(length: usize, hugepages: bool) -> io::Result<Self> {
        let flags = MapFlags::MAP_PRIVATE | if hugepages { MapFlags::MAP_HUGETLB } else { MapFlags::empty() };
        // SAFETY: the kernel picks the address, so the mapping overlaps nothing.
        let start = unsafe { mmap_anonymous(None, non_zero(length)?, READ_WRITE, flags) }?;
        Ok(Self { start: start.cast(), length })
    }

    /// `offset` says which of the socket's rings.
    pub fn of_socket(socket: impl AsFd, offset: u64, length: usize, flags: MapFlags) -> io::Result<Self> {
        let (flags, offset) = (flags | MapFlags::MAP_SHARED, offset.try_into().map_err(io::Error::other)?);
        // SAFETY: as above.
        let start = unsafe { mmap(None, non_zero(length)?, READ_WRITE, flags, socket, offset) }?;
        Ok(Self { start: start.cast(), length })
    }

    #[inline]
    pub fn start(&self) -> NonNull<u8> {
        self.start
    }

    pub fn bounds(&self) -> (u64, u64) {
        (self.start.as_ptr() as u64, self.length as u64)
    }

    /// Empty unless the range lies within the mapping.
    pub fn part(&self, offset: usize, length: usize) -> NonNull<[u8]> {
        if offset.saturating_add(length) > self.length {
            return NonNull::slice_from_raw_parts(self.start, 0);
        }
        // SAFETY: the offset is within the mapping.
        NonNull::slice_from_raw_parts(unsafe { self.start.add(offset) }, length)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and nothing borrows from it now.
        let _ = unsafe { munmap(self.start.cast(), self.length) };
    }
}

fn non_zero(length: usize) -> io::Result<NonZeroUsize> {
    NonZeroUsize::new(length).ok_or_else(|| io::ErrorKind::InvalidInput.into())
}
