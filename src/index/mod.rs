//! Spatial order, and the tree of boxes over it. Neither depends on eps.

mod curve;
mod frame;
mod grid;
mod kd;
mod tree;

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use fearless_simd::Level;
pub(crate) use frame::{Band, Frame};
pub(crate) use tree::{FAN, LEAF, Node, Tree};

use crate::runtime::Result;
use crate::runtime::budget::afford_search;
use crate::runtime::memory::zeroed;
use crate::runtime::parallel::{self, STRIDE};
use crate::runtime::run::Phase;
use crate::backend::Job;

/// The index work done so far on one set of points.
#[derive(Default)]
pub(crate) struct Layout {
    order: OnceLock<Vec<u32>>,
    narrow: Mutex<Option<Arc<Tree<f32>>>>,
    exact: OnceLock<Tree<f64>>,
    #[cfg(feature = "gpu")]
    on_device: Mutex<Option<Arc<dyn std::any::Any + Send + Sync>>>,
}

impl Layout {
    /// For points whose rows are in spatial order.
    pub fn already_in_order(len: usize) -> Result<Self> {
        Ok(Self { order: row_order(len)?.into(), ..Self::default() })
    }

    fn narrow(&self) -> MutexGuard<'_, Option<Arc<Tree<f32>>>> {
        self.narrow.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The GPU back end's latest index.
    #[cfg(feature = "gpu")]
    pub fn on_device(&self) -> MutexGuard<'_, Option<Arc<dyn std::any::Any + Send + Sync>>> {
        self.on_device.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Frees the f32 tree before another copy of the points is made.
    pub fn drop_narrow_tree(&self) {
        self.narrow().take();
    }
}

/// Unlike `get_or_init`, this never blocks, which a pool thread that steals work must not.
fn cached<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(made) => Ok(made),
        None => make().map(|made| cell.get_or_init(|| made)),
    }
}

/// The rows in their own order.
pub(crate) fn row_order(len: usize) -> Result<Vec<u32>> {
    let mut rows = zeroed(len)?;
    parallel::for_each(rows.chunks_mut(STRIDE).enumerate(), |(part, rows)| {
        rows.iter_mut().zip((part * STRIDE) as u32..).for_each(|(slot, row)| *slot = row);
    });
    Ok(rows)
}

/// `count` rows spread evenly, but with a jitter so that periodic data cannot hide from them.
pub(crate) fn sample(len: usize, count: usize) -> impl ExactSizeIterator<Item = usize> {
    let count = count.min(len);
    (0..count).map(move |index| {
        let (start, end) = (index * len / count, (index + 1) * len / count);
        let jitter = (index as u64 + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32;
        start + ((jitter * (end - start) as u64) >> 32) as usize
    })
}

impl<'a> Job<'a> {
    /// Whether the order is that of a grid's cells, rather than a k-d tree's leaves.
    pub fn is_gridded(&self) -> bool {
        self.space.dims() <= curve::MAX_DIMS
    }

    /// The row at each position, such that any aligned run of positions is compact in space.
    pub fn spatial_order(&self, level: Level) -> Result<&'a [u32]> {
        let order = cached(&self.layout.order, || {
            self.run.begin(Phase::Index, 1)?;
            let mut rows = row_order(self.space.len())?;
            if self.is_gridded() {
                grid::sort(*self, level, &mut rows)?
            } else {
                kd::sort(*self, &mut rows)?
            }
            Ok(rows)
        });
        order.map(Vec::as_slice)
    }

    pub fn narrow_tree(&self, level: Level) -> Result<Arc<Tree<f32>>> {
        if let Some(tree) = self.layout.narrow().clone() {
            return Ok(tree);
        }
        let tree = Arc::new(Tree::new(*self, level, Frame::narrow(self.space))?);
        Ok(self.layout.narrow().insert(tree).clone())
    }

    pub fn exact_tree(&self, level: Level) -> Result<&'a Tree<f64>> {
        cached(&self.layout.exact, || {
            afford_search(self.space.len(), 2 * self.space.dims(), 0)?;
            Tree::new(*self, level, Frame::exact(self.space))
        })
    }

    pub fn has_spatial_order(&self) -> bool {
        self.layout.order.get().is_some()
    }
}
