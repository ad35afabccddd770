//! The GPU back end, and the only place that names wgpu. `docs/gpu.md` describes how it works.

// The device.
mod clocks;
mod context;
mod discovery;
mod pace;
mod pipelines;
mod pool;
mod retry;
mod session;
mod shaders;
mod visibility;

// The points on it.
mod format;
mod index;
mod partition;
mod placement;
mod screen;
mod slabs;
mod sort;

// The questions.
mod count;
mod expected;
mod heaps;
mod label;
mod link;
mod list;
mod matrix;
mod nearest;
mod searcher;
mod span;
mod walk;
mod weigh;

#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use context::Context;
pub(crate) use discovery::devices;
use fearless_simd::Level;
use format::{Format, GRID_DIMS, Number};
use index::DeviceIndex;
use placement::{LONG_ROW, Placement};
use searcher::GpuSearcher;

use super::dispatch::{self, Attempt, Kernels, Outcome, Precision};
use super::{Processor, Search, Work};
use crate::geometry::space::Space;
use crate::index::{Frame, Indexed};
use crate::runtime::{Backend, DeviceChoice, Error, Result};

/// An engine's hold on the device, which it opens when first asked.
#[derive(Default)]
pub(crate) struct Handle {
    opened: Mutex<Option<Result<Arc<Context>>>>,
    choice: DeviceChoice,
}

impl Handle {
    pub fn new(choice: DeviceChoice) -> Self {
        Self { opened: Mutex::default(), choice }
    }

    pub fn is_open(&self) -> bool {
        matches!(&*self.opened(), Some(Ok(context)) if context.is_usable())
    }

    fn opened(&self) -> MutexGuard<'_, Option<Result<Arc<Context>>>> {
        let mut opened = self.opened.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(Ok(context)) = &mut *opened {
            *context = context.latest();
        }
        opened
    }

    /// `level` is for the work that stays on the host.
    pub fn open(&self, accepts_software: bool, buffer_limit: Option<usize>, level: Level) -> Result<Gpu> {
        let mut opened = self.opened();
        // Only `auto` remembers a failure, since it would otherwise look for a GPU on every call.
        opened.take_if(|opened| match opened {
            Ok(context) => !context.is_usable(),
            Err(error) => accepts_software || *error != Error::NoAdapter,
        });
        let context =
            opened.get_or_insert_with(|| Context::shared(&self.choice, accepts_software)).clone()?;
        let buffer_limit = buffer_limit.unwrap_or(usize::MAX).min(context.largest_binding);
        Ok(Gpu { context, buffer_limit, level })
    }

    /// Gives back the device memory that no kept index is using. The device and its shaders stay ready.
    pub fn release_memory(&self) {
        if let Some(Ok(context)) = &*self.opened() {
            context.release_memory();
        }
    }
}

pub(crate) struct Gpu {
    context: Arc<Context>,
    buffer_limit: usize,
    level: Level,
}

impl Kernels for Gpu {
    fn level(&self) -> Level {
        self.level
    }

    fn wants_screen(&self, search: Search) -> Option<bool> {
        // A GPU screens this many multiply-adds in less time than the host takes to weigh up a tree.
        const QUICK: f64 = 4e11;
        let (len, queries, dims) =
            (search.indexed.space.len(), search.queries().space.len(), search.indexed.space.dims());
        if dims <= LONG_ROW || !slabs::can_screen(len.max(queries), self.context.largest_binding) {
            return Some(false);
        }
        // An index is kept, so it is judged by its own size too.
        (len as f64 * len.max(queries) as f64 * dims as f64 <= QUICK).then_some(true)
    }

    /// A generous guess for a large card, not a measurement. Too much only skips a trial on the host.
    fn speedup(&self) -> f64 {
        32.0
    }

    fn precisions(&self, search: Search) -> &'static [Precision] {
        use Precision::{Double, Fixed, Single};
        // Fixed point is finer than f32 unless that is exact, and as quick where rows are short. But it
        // cannot hold queries from outside the indexed points' box.
        match (search.indexed.space.is_single_precision(), search.indexed.space.dims(), search.outside) {
            (true, ..) => &[Single, Double],
            (false, ..=GRID_DIMS, None) => &[Fixed, Double],
            (false, ..=GRID_DIMS, Some(_)) => &[Fixed, Single, Double],
            (false, ..) => &[Single, Fixed, Double],
        }
    }

    fn frame(&self, space: &Space, precision: Precision) -> Frame {
        placement::frame(space, number_for(precision))
    }

    fn attempt(&self, attempt: &Attempt, work: Work) -> Result<Outcome> {
        let (search, space) = (attempt.search, attempt.search.indexed.space);
        let format = match attempt.screen {
            Some(_) => Format::for_screen(space.dims()),
            None => Format::for_tree(number_for(attempt.precision), space.norm(), space.dims()),
        };
        let placement = &Placement::new(format, attempt.frame.clone(), space, search.question);
        let answered = self.retrying(search.indexed, |session, sorting| {
            let context = session.context;
            context.pipelines.compile_beside(&context.device, expected::shaders(search, format), || {
                let index = DeviceIndex::get(session, attempt, placement, sorting, self.level)?;
                search
                    .indexed
                    .run
                    .record(|stats| stats.method = format.method(index.points.is_sorted_on_device));
                work(&mut GpuSearcher::new(session, search, placement, &index, sorting, self.level)?)?;
                index.keep(session, search)
            })
        })?;
        Ok(answered.map_or(Outcome::TooUnsure, |()| Outcome::Answered))
    }
}

fn number_for(precision: Precision) -> Number {
    match precision {
        Precision::Single => Number::Float,
        Precision::Fixed => Number::Fixed,
        Precision::Double => Number::Double,
    }
}

impl Processor for Gpu {
    fn backend(&self) -> Backend {
        Backend::Gpu
    }

    fn run(&self, search: Search, work: Work) -> Result<()> {
        dispatch::run(self, search, work)
    }

    fn distances(
        &self,
        points: Indexed,
        rows: Range<usize>,
        columns: Range<usize>,
        out: &mut [f64],
    ) -> Result<f64> {
        points.run.record(|stats| stats.method = "all pairs");
        let error = self.retrying(points, |session, _| {
            matrix::fill(session, points.space, rows.clone(), columns.clone(), out)
        })?;
        error.ok_or(Error::RangeTooWide)
    }
}
