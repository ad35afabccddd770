//! The arrays that grow with the input. Making one can fail, with an error.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Range};
use std::sync::atomic::AtomicU32;
use std::sync::{Mutex, PoisonError};

use bytemuck::{Pod, Zeroable};

use super::budget::{admit_array, check_headroom};
use super::{Error, Result, parallel};

/// At these sizes glibc reuses freed memory and clears it on one thread, so we clear it in parallel instead.
/// Larger arrays get fresh pages, which are already zero.
const RECYCLED: Range<usize> = 2 << 20..32 << 20;

/// Makes an array of `len` items, or returns [`Error::OutOfMemory`] where Rust would end the process.
fn allocated<T>(len: usize, allocate: impl FnOnce() -> Option<Vec<T>>) -> Result<Vec<T>> {
    let bytes = len.saturating_mul(size_of::<T>());
    admit_array(bytes)?;
    let vector = allocate().ok_or(Error::OutOfMemory(bytes))?;
    if bytes >= 1 << 18 {
        // Leaves room for the arrays with one item a leaf or a task, which are allocated unchecked.
        check_headroom(bytes / 4)?;
    }
    Ok(vector)
}

/// An empty vector with room for `capacity` items.
pub(crate) fn reserved<T>(capacity: usize) -> Result<Vec<T>> {
    let mut vector = allocated(capacity, || {
        let mut vector = Vec::new();
        vector.try_reserve_exact(capacity).is_ok().then_some(vector)
    })?;
    ask_for_huge_pages(vector.spare_capacity_mut());
    Ok(vector)
}

/// Makes room for `more` items, growing as `push` would.
#[inline]
pub(crate) fn make_room<T>(vector: &mut Vec<T>, more: usize) -> Result<()> {
    if vector.capacity() - vector.len() < more {
        let (mut old, growth) = (std::mem::take(vector), more.max(4));
        let growth = growth.max(old.len() / 2);
        *vector = allocated(growth, || old.try_reserve_exact(growth).is_ok().then_some(old))?;
    }
    Ok(())
}

#[inline]
pub(crate) fn push<T>(vector: &mut Vec<T>, item: T) -> Result<()> {
    make_room(vector, 1).map(|()| vector.push(item))
}

/// Like `collect`, for items that may not fit in memory.
pub(crate) fn collected<T>(items: impl IntoIterator<Item = T>) -> Result<Vec<T>> {
    let mut items = items.into_iter();
    let mut vector = reserved(items.size_hint().0)?;
    vector.extend(items.by_ref().take(vector.capacity()));
    items.try_for_each(|item| push(&mut vector, item))?;
    Ok(vector)
}

pub(crate) fn copied<T: Clone>(items: &[T]) -> Result<Vec<T>> {
    let mut vector = reserved(items.len())?;
    vector.extend_from_slice(items);
    Ok(vector)
}

pub(crate) fn filled<T: Clone>(item: T, len: usize) -> Result<Vec<T>> {
    let mut vector = reserved(len)?;
    vector.resize(len, item);
    Ok(vector)
}

/// A zeroed vector. A large one's pages are not touched until they are used.
pub(crate) fn zeroed<T: Zeroable + Send>(len: usize) -> Result<Vec<T>> {
    let bytes = len.saturating_mul(size_of::<T>());
    if RECYCLED.contains(&bytes) && parallel::threads() > 1 {
        let mut vector = reserved(len)?;
        let parts = vector.spare_capacity_mut()[..len].chunks_mut(len.div_ceil(bytes >> 19));
        parallel::for_each(parts, |part| part.fill_with(std::mem::MaybeUninit::zeroed));
        // SAFETY: every item has been zeroed, which is a valid `T`.
        unsafe { vector.set_len(len) };
        return Ok(vector);
    }
    let mut vector = allocated(len, || bytemuck::allocation::try_zeroed_vec(len).ok())?;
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
    pub words: SpareArrays<u32>,
    pub double_words: SpareArrays<u64>,
}

#[derive(Default)]
pub(crate) struct SpareArrays<T>(Mutex<Vec<Vec<T>>>);

impl<T: Pod + Send> SpareArrays<T> {
    pub fn keep(&self, array: Vec<T>) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(array);
    }

    /// An array of this length, with arbitrary contents.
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
