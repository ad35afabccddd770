//! Allocation of the arrays that grow with the input.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Range};
use std::sync::atomic::AtomicU32;
use std::sync::{Mutex, PoisonError};

use bytemuck::{Pod, Zeroable};

use crate::runtime::{Error, Result, parallel};

/// The sizes that glibc hands out again after clearing them on one thread. Larger ones are fresh pages.
const RECYCLED: Range<usize> = 2 << 20..32 << 20;

/// A zeroed vector. A large one's pages are not touched until they are used.
pub(crate) fn zeroed<T: Zeroable + Send>(len: usize) -> Result<Vec<T>> {
    let bytes = len.saturating_mul(size_of::<T>());
    if RECYCLED.contains(&bytes) && parallel::threads() > 1 {
        let mut vector = Vec::new();
        vector.try_reserve_exact(len).map_err(|_| Error::OutOfMemory(bytes))?;
        let room = &mut vector.spare_capacity_mut()[..len];
        ask_for_huge_pages(room);
        let parts = room.chunks_mut(len.div_ceil(bytes >> 19));
        parallel::for_each(parts, |part| part.fill_with(std::mem::MaybeUninit::zeroed));
        // SAFETY: every item has been zeroed, which is a valid `T`.
        unsafe { vector.set_len(len) };
        return Ok(vector);
    }
    let mut vector = bytemuck::allocation::try_zeroed_vec(len).map_err(|()| Error::OutOfMemory(bytes))?;
    ask_for_huge_pages(&mut vector);
    Ok(vector)
}

/// Faulting in small pages takes longer than most of the passes that fill them.
#[cfg(target_os = "linux")]
fn ask_for_huge_pages<T>(slice: &mut [T]) {
    const HUGE_PAGE: usize = 2 << 20;
    let start = slice.as_mut_ptr().cast::<u8>();
    let skipped = start.align_offset(HUGE_PAGE);
    let bytes = size_of_val(slice).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if bytes > 0 {
        // SAFETY: the range lies inside the slice, and this advice never changes its contents.
        // A refusal only costs speed.
        unsafe { libc::madvise(start.add(skipped).cast(), bytes, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
fn ask_for_huge_pages<T>(_: &mut [T]) {}

/// Starts to bring a value into the cache, without waiting for it.
#[inline(always)]
pub(crate) fn prefetch<T>(value: &T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE, and a prefetch reads nothing that a program can see.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(
            std::ptr::from_ref(value).cast(),
        );
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = value;
}

/// A zeroed array that starts on a cache line, so that no vector load straddles two.
pub(crate) struct Aligned<T> {
    bytes: Vec<u8>,
    used: Range<usize>,
    item: PhantomData<T>,
}

impl<T: Pod> Aligned<T> {
    pub fn zeroed(len: usize) -> Result<Self> {
        // Asking the allocator for the alignment would make it write every page.
        const LINE: usize = 64;
        let size = len.saturating_mul(size_of::<T>());
        let bytes: Vec<u8> = zeroed(size.saturating_add(LINE))?;
        let start = bytes.as_ptr().align_offset(LINE);
        Ok(Self { bytes, used: start..start + size, item: PhantomData })
    }
}

impl<T: Pod> Deref for Aligned<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.bytes[self.used.clone()])
    }
}

impl<T: Pod> DerefMut for Aligned<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.bytes[self.used.clone()])
    }
}

/// Arrays that one phase has finished with, kept so that a later one need not fault in fresh pages.
#[derive(Default)]
pub(crate) struct Spares {
    pub words: Shelf<u32>,
    pub doubles: Shelf<u64>,
}

#[derive(Default)]
pub(crate) struct Shelf<T>(Mutex<Vec<Vec<T>>>);

impl<T: Pod + Send> Shelf<T> {
    pub fn keep(&self, array: Vec<T>) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(array);
    }

    /// An array of this length, holding anything.
    pub fn take(&self, len: usize) -> Result<Vec<T>> {
        let mut arrays = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(at) = arrays.iter().position(|array| (len..len + 64).contains(&array.capacity())) else {
            drop(arrays);
            return zeroed(len);
        };
        let mut array = arrays.swap_remove(at);
        array.resize(len, T::zeroed());
        Ok(array)
    }
}

/// Lets threads share an array. Like its inverse, this reuses the allocation and compiles to nothing.
pub(crate) fn shared(array: Vec<u32>) -> Vec<AtomicU32> {
    array.into_iter().map(AtomicU32::new).collect()
}

pub(crate) fn unshared(array: Vec<AtomicU32>) -> Vec<u32> {
    array.into_iter().map(AtomicU32::into_inner).collect()
}
