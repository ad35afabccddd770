//! Spatial order, the tree of boxes over it, and the coordinates that kernels see. None depends on eps.

mod curve;
mod frame;
mod grid;
mod kd;
mod layout;
#[cfg(feature = "gpu")]
mod subset;
mod tree;

pub(crate) use frame::{Band, Frame};
pub(crate) use layout::{Indexed, Layout};
#[cfg(feature = "gpu")]
pub(crate) use subset::compact_subset;
pub(crate) use tree::{FAN, LEAF, Node, Tree};

use crate::runtime::Result;
use crate::runtime::memory::zeroed;
use crate::runtime::parallel::{self, TASK_SIZE};

/// The rows in their own order.
pub(crate) fn row_order(len: usize) -> Result<Vec<u32>> {
    let mut rows = zeroed(len)?;
    parallel::for_each(rows.chunks_mut(TASK_SIZE).enumerate(), |(part, rows)| {
        rows.iter_mut().zip((part * TASK_SIZE) as u32..).for_each(|(slot, row)| *slot = row);
    });
    Ok(rows)
}

/// Up to `count` numbers below `len`, evenly spread. A jitter keeps them out of step with periodic data.
pub(crate) fn sample(len: usize, count: usize) -> impl ExactSizeIterator<Item = usize> {
    let count = count.min(len);
    (0..count).map(move |index| {
        let (start, end) = (index * len / count, (index + 1) * len / count);
        let jitter = (index as u64 + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32;
        start + ((jitter * (end - start) as u64) >> 32) as usize
    })
}
