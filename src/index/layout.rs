//! The index work that is kept between calls on the same points. Each field is filled when first needed.

use std::any::Any;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use fearless_simd::Level;

use super::{Frame, LEAF, Tree, curve, grid, kd, row_order};
use crate::geometry::space::Space;
use crate::runtime::run::Run;
use crate::runtime::{Phase, Result};

#[derive(Default)]
pub(crate) struct Layout {
    order: OnceLock<Vec<u32>>,
    narrow_tree: Kept,
    exact_tree: OnceLock<Tree<f64>>,
    /// The latest choice between the tree and the screen.
    pub screen_choice: Kept,
    /// The CPU's latest screen.
    pub screen: Kept,
    /// What a back end has worked out from the labels of these rows, for prediction.
    pub labels: Kept,
    /// The layout of the same points at another scale or with the zero axis, which some queries need.
    pub changed: Kept,
    /// The GPU's latest index.
    #[cfg(feature = "gpu")]
    pub on_device: Kept,
}

impl Layout {
    /// For points whose rows are in spatial order.
    pub fn already_in_order(len: usize) -> Result<Self> {
        Ok(Self { order: row_order(len)?.into(), ..Self::default() })
    }

    /// Whether an earlier call has done most of the work of indexing.
    pub fn is_built(&self) -> bool {
        self.order.get().is_some() || self.screen.slot().is_some()
    }

    /// Frees the f32 tree before another copy of the points is made.
    pub fn drop_narrow_tree(&self) {
        self.narrow_tree.clear();
    }
}

/// A place for one value, whose type the layers above choose.
#[derive(Default)]
pub(crate) struct Kept(Mutex<Option<Arc<dyn Any + Send + Sync>>>);

impl Kept {
    fn slot(&self) -> MutexGuard<'_, Option<Arc<dyn Any + Send + Sync>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn clear(&self) {
        self.slot().take();
    }

    /// The kept value if it `suits`, or else a new one, which is made after the old one is freed.
    ///
    /// No lock is held meanwhile, because a pool thread that waits for one could deadlock the pool.
    pub fn get_or_make<T: Any + Send + Sync>(
        &self,
        suits: impl FnOnce(&T) -> bool,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        let kept = self.slot().clone().and_then(|kept| kept.downcast::<T>().ok());
        if let Some(kept) = kept.filter(|kept| suits(kept)) {
            return Ok(kept);
        }
        self.clear();
        let made = Arc::new(make()?);
        *self.slot() = Some(made.clone());
        Ok(made)
    }
}

/// Unlike `get_or_init`, this does not wait while another thread runs `make`. A pool thread that waited could
/// deadlock the pool.
fn cached<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(made) => Ok(made),
        None => make().map(|made| cell.get_or_init(|| made)),
    }
}

/// Some points with their layout, during one call.
#[derive(Clone, Copy)]
pub(crate) struct Indexed<'a> {
    pub space: &'a Space<'a>,
    pub layout: &'a Layout,
    pub run: &'a Run<'a>,
}

impl<'a> Indexed<'a> {
    /// Whether the order is that of a grid's cells, rather than a k-d tree's leaves.
    pub fn is_gridded(&self) -> bool {
        self.space.dims() <= curve::MAX_DIMS
    }

    pub fn has_spatial_order(&self) -> bool {
        self.layout.order.get().is_some()
    }

    /// The row at each *position*, such that any aligned run of positions is compact in space.
    pub fn spatial_order(&self, level: Level) -> Result<&'a [u32]> {
        let order = cached(&self.layout.order, || {
            let mut rows = row_order(self.space.len())?;
            if rows.len() > LEAF {
                self.run.begin(Phase::Index, 1)?;
                if self.is_gridded() {
                    grid::sort(*self, level, &mut rows)?
                } else {
                    kd::sort(*self, &mut rows)?
                }
            }
            Ok(rows)
        });
        order.map(Vec::as_slice)
    }

    /// The tree in f32. `frame` is the narrow frame of the indexed points, also where these are queries.
    pub fn narrow_tree(&self, level: Level, frame: &Frame) -> Result<Arc<Tree<f32>>> {
        self.layout.narrow_tree.get_or_make(|_| true, || Tree::new(*self, level, frame))
    }

    pub fn exact_tree(&self, level: Level, frame: &Frame) -> Result<&'a Tree<f64>> {
        cached(&self.layout.exact_tree, || Tree::new(*self, level, frame))
    }
}
