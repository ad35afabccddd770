//! The `auto` back end: a hardware GPU for jobs big enough to gain, and the CPU for the rest.

use std::ops::Range;

use super::{GRID_DIMS, Handle};
use crate::backend::cpu::Cpu;
use crate::geometry::density::Density;
use crate::geometry::metric::Norm;
use crate::backend::neighborhoods::Neighborhoods;
use crate::backend::{Job, Search};
use crate::geometry::space::Space;
use crate::backend::components::Spanning;
use crate::runtime::{Backend, Error, Result};
use crate::algo::dbscan::{Clustering};

pub(crate) struct Auto<'a> {
    pub cpu: Cpu,
    pub handle: &'a Handle,
    pub buffer_limit: Option<usize>,
}

/// Whether many cores would need about a second, which is what opening a device and compiling shaders
/// can take. These are estimates on the cautious side: no real GPU has been measured.
fn is_large(space: &Space) -> bool {
    let (len, dims) = (space.len() as f64, space.dims());
    match dims {
        ..=GRID_DIMS => len >= 1e8,
        ..=64 if len >= 4e6 => true,
        _ => dims > 16 && space.norm() == Norm::Squared && len * len * dims as f64 >= 2e13,
    }
}

impl Auto<'_> {
    fn either<R>(&self, job: Job, mut ask: impl FnMut(&dyn Search) -> Result<R>) -> Result<R> {
        let is_large = is_large(job.space);
        #[cfg(test)]
        let is_large = is_large || self.handle.takes_any_job;
        if is_large {
            let gpu = self.handle.open(false, self.buffer_limit, self.cpu);
            let failure = match gpu.and_then(|gpu| ask(gpu.signing(job))) {
                Err(Error::NoAdapter) => None,
                Err(Error::Gpu(cause)) => Some(cause),
                answer => return answer,
            };
            job.layout.on_device().take();
            job.run.record(|stats| {
                (stats.backend, stats.device) = (Backend::Cpu, None);
                stats.gpu_failure = failure.or(stats.gpu_failure.take());
            });
        }
        ask(&self.cpu)
    }
}

impl Search for Auto<'_> {
    fn cluster(&self, job: Job, eps: f64, density: Density) -> Result<Clustering> {
        self.either(job, |search| search.cluster(job, eps, density))
    }

    fn predict(&self, job: Job, eps: f64, known: &[u32]) -> Result<Vec<i64>> {
        self.either(job, |search| search.predict(job, eps, known))
    }

    /// Whatever a failed GPU has recorded is right, and is recorded again.
    fn nearest(&self, job: Job, found: &Neighborhoods) -> Result<()> {
        self.either(job, |search| search.nearest(job, found))
    }

    /// The CPU carries on from the last round that the GPU finished.
    fn span(&self, job: Job, spanning: &mut Spanning) -> Result<()> {
        self.either(job, |search| search.span(job, spanning))
    }

    fn count(&self, job: Job, radius: f64) -> Result<Vec<u32>> {
        self.either(job, |search| search.count(job, radius))
    }

    /// Always exact, so that the result does not depend on the machine.
    fn distances(&self, job: Job, rows: Range<usize>, columns: Range<usize>, out: &mut [f64]) -> Result<f64> {
        self.cpu.distances(job, rows, columns, out)
    }
}
