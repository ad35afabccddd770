//! The indexed points on the device, which their layout keeps between calls.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use fearless_simd::Level;

use super::format::Format;
use super::placement::Placement;
use super::screen::Encoder;
use super::session::{Buffer, Session};
use super::slabs::PointSet;
use super::sort::Sorting;
use crate::backend::Search;
use crate::backend::dispatch::Attempt;
use crate::index::Indexed;
use crate::runtime::{Phase, Result};

#[derive(Clone)]
pub(super) struct DeviceIndex {
    recipe: Recipe,
    pub points: PointSet,
    /// What made the points' codes, behind a screen.
    pub encoder: Option<Encoder>,
    /// For prediction, each slab's `clusters` in `shaders/jobs/border.wgsl`.
    pub clusters: Arc<OnceLock<Vec<Buffer>>>,
}

/// What must be the same for an index to serve again.
#[derive(Clone, PartialEq)]
struct Recipe {
    device: wgpu::Device,
    format: Format,
    zero_axis: f64,
    buffer_bytes: usize,
}

/// At most one index for each type of number.
#[derive(Default)]
struct KeptIndexes(Mutex<Vec<DeviceIndex>>);

impl KeptIndexes {
    fn of(points: Indexed) -> Result<Arc<Self>> {
        points.layout.on_device.get_or_make(|_| true, || Ok(Self::default()))
    }

    fn lock(&self) -> MutexGuard<'_, Vec<DeviceIndex>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl DeviceIndex {
    /// A kept index that suits the attempt, or else a new one.
    pub fn get(
        session: &mut Session,
        attempt: &Attempt,
        placement: &Placement,
        sorting: Sorting,
        level: Level,
    ) -> Result<Self> {
        let (indexed, format) = (attempt.search.indexed, placement.format);
        let (device, buffer_bytes) = (session.context.device.clone(), session.allowance.buffer_bytes);
        let recipe = Recipe { device, format, zero_axis: placement.zero_axis, buffer_bytes };
        let all = KeptIndexes::of(indexed)?;
        // Each batch of outside queries may need another type of number, so those indexes are all kept.
        let may_return =
            |other: &Recipe| attempt.search.outside.is_some() && other.format.number != format.number;
        all.lock().retain(|kept| kept.recipe == recipe || may_return(&kept.recipe));
        let kept = all.lock().iter().find(|kept| kept.recipe == recipe).cloned();
        let mut index = if let Some(kept) = kept {
            kept
        } else {
            indexed.run.begin(Phase::Index, 1)?;
            let points = PointSet::new(session, indexed, placement, sorting, level)?;
            Self { recipe, points, encoder: None, clusters: Arc::default() }
        };
        if let Some(encoding) = &attempt.screen
            && !index.encoder.as_ref().is_some_and(|encoder| Arc::ptr_eq(&encoder.encoding, encoding))
        {
            index
                .encoder
                .insert(Encoder::new(session, format, encoding.clone())?)
                .encode(session, &mut index.points)?;
        }
        Ok(index)
    }

    /// Lets later calls use it, once it is known to be complete.
    pub fn keep(self, session: &mut Session, search: Search) -> Result<()> {
        if !session.is_verified {
            session.read([])?;
        }
        let all = KeptIndexes::of(search.indexed)?;
        let mut all = all.lock();
        all.retain(|kept| kept.recipe.format.number != self.recipe.format.number);
        all.push(self);
        Ok(())
    }
}
