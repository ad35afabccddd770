//! The `auto` back end: a hardware GPU for searches big enough to gain, and the CPU for the rest.

use super::Engine;
use crate::backend::{Processor, Search, Work};
use crate::geometry::metric::Norm;
use crate::runtime::{Error, Result};

/// Whether many cores would need about a second, which is what opening a device and compiling shaders
/// can take. These are estimates on the cautious side: no real GPU has been measured.
fn is_large(search: Search) -> bool {
    let (space, queries) = (search.indexed.space, search.queries().space.len() as f64);
    match space.dims() {
        ..=3 => queries >= 1e8,
        ..=64 if queries >= 4e6 => true,
        dims => dims > 16 && space.norm() == Norm::Squared && queries * (space.len() * dims) as f64 >= 2e13,
    }
}

pub(super) fn run(engine: &Engine, search: Search, work: Work) -> Result<()> {
    let is_large = is_large(search);
    #[cfg(test)]
    let is_large = is_large || engine.gpu.takes_any_job;
    if is_large {
        let failure = match engine.open_gpu(false).and_then(|gpu| gpu.run(search, work)) {
            Err(Error::NoAdapter | Error::GpuAfterFork) => None,
            Err(Error::Gpu(cause)) => Some(cause),
            answer => return answer,
        };
        search.indexed.layout.on_device.clear();
        search.indexed.run.record(|stats| stats.gpu_failure = failure.or(stats.gpu_failure.take()));
    }
    engine.cpu().run(search, work)
}
