//! Sets of small numbers held as bit masks.

use super::Result;
use super::memory::collected;

/// The set bits of a mask, lowest first.
#[inline(always)]
pub(crate) fn ones(mask: impl Into<u64>) -> impl Iterator<Item = usize> {
    let mut mask = mask.into();
    std::iter::from_fn(move || {
        (mask != 0).then(|| {
            let lowest = mask.trailing_zeros() as usize;
            mask &= mask - 1;
            lowest
        })
    })
}

/// A mask of the lowest `count` bits, or of all 32.
#[inline(always)]
pub(crate) fn lowest(count: usize) -> u32 {
    ((1u64 << count.min(32)) - 1) as u32
}

/// Bit `index` of a set stored 32 to a word.
#[inline(always)]
pub(crate) fn contains(words: &[u32], index: usize) -> bool {
    words[index / 32] >> (index % 32) & 1 != 0
}

/// The members of `mask` that pass a test.
#[inline(always)]
pub(crate) fn filter(mask: u32, mut keep: impl FnMut(usize) -> bool) -> u32 {
    ones(mask).fold(0, |kept, bit| kept | u32::from(keep(bit)) << bit)
}

/// The numbers below `len` that pass a test, 32 to a word.
pub(crate) fn collect(len: usize, keep: impl Fn(usize) -> bool) -> Result<Vec<u32>> {
    let word = |start| filter(lowest(len - start), |bit| keep(start + bit));
    collected((0..len).step_by(32).map(word))
}
