//! Running out of memory ends the command with an error, where it would otherwise abort or be killed.
//!
//! The file formats' libraries allocate without asking, so the allocator itself keeps the account.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use indicatif::HumanBytes;

/// Smaller blocks are not counted, so that threads do not contend for the count.
const COUNTED: usize = 1 << 16;

static HELD: AtomicUsize = AtomicUsize::new(0);
static AVAILABLE: AtomicUsize = AtomicUsize::new(usize::MAX);

struct Accounting;

#[global_allocator]
static ALLOCATOR: Accounting = Accounting;

// SAFETY: every call goes to the system's allocator unchanged, and a refusal exits without unwinding.
unsafe impl GlobalAlloc for Accounting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are passed on.
        grant(layout.size(), || unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are passed on.
        grant(layout.size(), || unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        release(layout.size());
        // SAFETY: the caller's promises are passed on.
        grant(size, || unsafe { System.realloc(block, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        release(layout.size());
        // SAFETY: the caller's promises are passed on.
        unsafe { System.dealloc(block, layout) }
    }
}

#[inline]
fn grant(size: usize, allocate: impl FnOnce() -> *mut u8) -> *mut u8 {
    if size >= COUNTED && HELD.fetch_add(size, Relaxed).saturating_add(size) > AVAILABLE.load(Relaxed) {
        refuse();
    }
    let block = allocate();
    if block.is_null() {
        refuse();
    }
    block
}

#[inline]
fn release(size: usize) {
    if size >= COUNTED {
        HELD.fetch_sub(size, Relaxed);
    }
}

/// Allocates nothing.
#[cold]
fn refuse() -> ! {
    let needed = HumanBytes(HELD.load(Relaxed) as u64);
    crate::output::abandon(format_args!(
        "not enough memory: this run needs at least {needed}; use fewer rows or columns"
    ))
}

pub fn keep_to_available() {
    AVAILABLE.store(corescan::available_memory().unwrap_or(usize::MAX), Relaxed);
}
