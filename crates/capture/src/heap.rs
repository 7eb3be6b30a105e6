//! The program's allocator: mimalloc, with each block reported so that memory can be charged to whoever holds it.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};

use mimalloc::MiMalloc;

pub struct Heap {
    /// Told the bytes that the calling thread takes, or gives back. It must neither allocate nor panic.
    pub note: fn(isize),
}

/// What a block really takes: mimalloc has four sizes to each doubling.
#[inline]
fn footprint(size: usize) -> isize {
    let slack = (1 << (size.wrapping_sub(1) | 64).ilog2() >> 2) - 1;
    (size.wrapping_add(slack) & !slack) as isize
}

// SAFETY: every call is passed on to an allocator that keeps the contract.
unsafe impl GlobalAlloc for Heap {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        (self.note)(footprint(layout.size()));
        // SAFETY: the caller's promises are those that these calls need. The plain one is quicker, and aligns to words.
        unsafe {
            if layout.align() <= align_of::<usize>() {
                libmimalloc_sys::mi_malloc(layout.size()).cast()
            } else {
                MiMalloc.alloc(layout)
            }
        }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        (self.note)(footprint(layout.size()));
        // SAFETY: as above.
        unsafe { MiMalloc.alloc_zeroed(layout) }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        (self.note)(footprint(layout.size()).wrapping_neg());
        // SAFETY: as above.
        unsafe { MiMalloc.dealloc(block, layout) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        (self.note)(footprint(size).wrapping_sub(footprint(layout.size())));
        // SAFETY: as above.
        unsafe { MiMalloc.realloc(block, layout, size) }
    }
}

/// Gives the system back what has been freed. The allocator would otherwise keep it for later use.
pub fn release_unused() {
    // SAFETY: it has no preconditions, and touches no block that is in use.
    unsafe { libmimalloc_sys::mi_collect(true) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn footprints_are_those_of_the_allocator() {
        for size in (64..5000).chain([40_000, 65_536]) {
            // SAFETY: it only computes.
            assert_eq!(footprint(size) as usize, unsafe { libmimalloc_sys::mi_good_size(size) }, "{size}");
        }
    }
}
