//! The rings of frames' addresses that an AF_XDP socket shares with the kernel.

use std::io;
use std::marker::PhantomData;
use std::os::fd::AsFd;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU32, Ordering};

use libc::xdp_ring_offset;
use nix::sys::mman::MapFlags;

use crate::live::mapping::Mapping;

/// A ring with the kernel at its other end. We only ever push to it, or only ever pop from it.
pub struct Ring<T> {
    mapping: Mapping,
    offsets: xdp_ring_offset,
    /// A power of two.
    size: u32,
    entries: PhantomData<T>,
}

impl<T: Copy> Ring<T> {
    /// `size` must be what the socket was told, and `offsets` what it answered.
    pub fn map(socket: impl AsFd, page: u64, offsets: xdp_ring_offset, size: u32) -> io::Result<Self> {
        let length = offsets.desc as usize + size as usize * size_of::<T>();
        let mapping = Mapping::of_socket(socket, page, length, MapFlags::MAP_POPULATE)?;
        Ok(Self { mapping, offsets, size, entries: PhantomData })
    }

    fn word(&self, offset: u64) -> &AtomicU32 {
        // SAFETY: the kernel's offsets are of aligned words in the mapping, which both sides access atomically.
        unsafe { self.mapping.start().add(offset as usize).cast().as_ref() }
    }

    fn slot(&self, position: u32) -> NonNull<T> {
        // SAFETY: the index is below the number of entries that the mapping holds.
        unsafe {
            self.mapping.start().add(self.offsets.desc as usize).cast().add((position & (self.size - 1)) as usize)
        }
    }

    fn positions(&self) -> (u32, u32) {
        let load = |offset| self.word(offset).load(Ordering::Acquire);
        (load(self.offsets.consumer), load(self.offsets.producer))
    }

    /// How many entries wait for whoever consumes them.
    pub fn waiting(&self) -> u32 {
        let (consumer, producer) = self.positions();
        producer.wrapping_sub(consumer)
    }

    pub fn room(&self) -> u32 {
        self.size.saturating_sub(self.waiting())
    }

    /// Whether the kernel looks at the ring only after a system call.
    pub fn needs_wakeup(&self) -> bool {
        self.word(self.offsets.flags).load(Ordering::Relaxed) & libc::XDP_RING_NEED_WAKEUP != 0
    }

    /// Takes as many entries as there is room for.
    pub fn push(&mut self, entries: impl IntoIterator<Item = T>) {
        let (_, mut producer) = self.positions();
        for entry in entries.into_iter().take(self.room() as usize) {
            // SAFETY: the kernel does not read a free slot before the producer's position has passed it.
            unsafe { self.slot(producer).write(entry) };
            producer = producer.wrapping_add(1);
        }
        self.word(self.offsets.producer).store(producer, Ordering::Release);
    }

    /// The waiting entries, which stay until they are popped.
    pub fn peek(&self) -> impl Iterator<Item = T> {
        let (consumer, producer) = self.positions();
        // SAFETY: the kernel does not write a filled slot before the consumer's position has passed it.
        (0..producer.wrapping_sub(consumer)).map(move |index| unsafe { self.slot(consumer.wrapping_add(index)).read() })
    }

    pub fn pop(&mut self, count: usize) {
        let (consumer, _) = self.positions();
        self.word(self.offsets.consumer).store(consumer.wrapping_add(count as u32), Ordering::Release);
    }
}
