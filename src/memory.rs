//! Allocation of the arrays that grow with the input.

use bytemuck::Zeroable;

use crate::{Error, Result};

/// A zeroed vector whose pages are not touched until they are used.
pub(crate) fn zeroed<T: Zeroable>(len: usize) -> Result<Vec<T>> {
    let bytes = len.saturating_mul(size_of::<T>());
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
