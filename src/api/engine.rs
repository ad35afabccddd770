//! The threads and device that calls share, and the choice of back end.

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::Level;

use super::{Dataset, Index};
use crate::algo::Input;
use crate::algo::dbscan::{Clustering, Params};
use crate::backend::cpu::Cpu;
use crate::backend::reference::Reference;
use crate::backend::{Processor, Search, Work};
use crate::geometry::{Metric, Points};
use crate::index::Indexed;
use crate::runtime::run::{Monitor, Run};
use crate::runtime::threads::Threads;
use crate::runtime::{Backend, Cancel, DeviceChoice, InstructionSet, Progress, Result, Stats};

/// Owns the threads, device and pipelines, which are made on first use and then reused.
///
/// An engine can serve several threads at once. Clones are cheap and share all that, so a clone is the
/// way to give one call its own [`Cancel`]. An engine does not survive `fork`: a child makes its own.
#[derive(Clone, Default)]
pub struct Engine {
    backend: Backend,
    pub(super) threads: Arc<Threads>,
    instruction_set: InstructionSet,
    #[cfg_attr(not(feature = "gpu"), expect(dead_code))]
    gpu_buffer_limit: Option<usize>,
    #[cfg(feature = "gpu")]
    pub(crate) gpu: Arc<crate::backend::gpu::Handle>,
    #[cfg(feature = "gpu")]
    pub(crate) auto: Arc<super::auto::History>,
    pub(super) monitor: Monitor<'static>,
}

impl Engine {
    /// An engine that uses every core.
    pub fn new(backend: Backend) -> Self {
        Self { backend, ..Self::default() }
    }

    /// Sets the number of threads; 0 means one a core.
    pub fn with_threads(self, threads: usize) -> Self {
        Self { threads: Arc::new(Threads::new(threads)), ..self }
    }

    /// Keeps the CPU's kernels to at most these instructions. Results are the same for all.
    pub fn with_instruction_set(self, instruction_set: InstructionSet) -> Self {
        Self { instruction_set, ..self }
    }

    /// Chooses the adapter, in place of the one that `CORESCAN_DEVICE` names or else the best.
    pub fn with_device(self, choice: DeviceChoice) -> Self {
        #[cfg(feature = "gpu")]
        return Self {
            gpu: Arc::new(crate::backend::gpu::Handle::new(choice)),
            auto: Arc::default(),
            ..self
        };
        #[cfg(not(feature = "gpu"))]
        {
            drop(choice);
            self
        }
    }

    /// Keeps each GPU buffer to about this many bytes, so that larger input is cut into slabs.
    /// The default is the adapter's own limit. Results are the same for all.
    pub fn with_gpu_buffer_limit(self, bytes: usize) -> Self {
        Self { gpu_buffer_limit: Some(bytes), ..self }
    }

    /// Makes the calls that use this engine return [`crate::Error::Cancelled`] soon after `cancel` is raised.
    /// What they return keeps no tie to it.
    pub fn with_cancel(mut self, cancel: Cancel) -> Self {
        self.monitor.cancel = cancel;
        self
    }

    /// Reports the progress of the calls that use this engine: often, and from any of its threads.
    pub fn with_progress(mut self, callback: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        self.monitor.progress = Some(Arc::new(callback));
        self
    }

    /// Checks the points, for one or several calls that then share their index.
    pub fn dataset<'a>(&'a self, points: impl Into<Points<'a>>, metric: Metric) -> Result<Dataset<'a>> {
        Ok(Dataset::new(self, self.index(points, metric)?))
    }

    /// Runs DBSCAN. [`Self::dataset`] adds weights, groups and automatic eps.
    pub fn cluster<'a>(
        &'a self,
        points: impl Into<Points<'a>>,
        metric: Metric,
        params: Params,
    ) -> Result<Clustering> {
        self.dataset(points, metric)?.cluster(params)
    }

    pub(super) fn level(&self) -> Level {
        self.instruction_set.level()
    }

    pub(super) fn cpu(&self) -> Cpu {
        Cpu { level: self.level() }
    }

    /// Gives back the GPU memory that is kept for later calls, apart from what a live index or dataset holds.
    pub fn release_gpu_memory(&self) {
        #[cfg(feature = "gpu")]
        self.gpu.release_memory();
    }

    #[cfg(feature = "gpu")]
    pub(super) fn open_gpu(&self, accepts_software: bool) -> Result<crate::backend::gpu::Gpu> {
        self.gpu.open(accepts_software, self.gpu_buffer_limit, self.level())
    }

    /// Starts a run with a default back end and method, for calls that end without a search.
    pub(super) fn start<'a>(&self, monitor: &'a Monitor<'a>) -> Run<'a> {
        let (run, is_reference) = (Run::new(monitor), self.backend == Backend::Reference);
        let backend = if is_reference { Backend::Reference } else { Backend::Cpu };
        run.record(|stats| (stats.backend, stats.method) = (backend, "all pairs"));
        run
    }

    pub(super) fn input<'a>(&'a self, index: &'a Index<'a>, run: &'a Run<'a>) -> Input<'a> {
        Input {
            processor: self,
            level: self.level(),
            space: &index.space,
            layout: &index.layout,
            weights: None,
            run,
        }
    }

    /// Runs an algorithm on an index, with all the threads if it goes through enough `values`.
    pub(super) fn work_on<R: Send>(
        &self,
        index: &Index,
        monitor: &Monitor,
        values: usize,
        work: impl FnOnce(Input) -> Result<R> + Send,
    ) -> Result<(R, Stats)> {
        let run = self.start(monitor);
        run.check()?;
        let found = self.threads.install(values, || work(self.input(index, &run)))?;
        Ok((found, run.finish()))
    }

    /// Gives `work` the back end that was asked for by name. For `auto`, that is the CPU.
    fn on_named<R>(&self, work: impl FnOnce(&dyn Processor) -> Result<R>) -> Result<R> {
        match self.backend {
            Backend::Auto | Backend::Cpu => work(&self.cpu()),
            Backend::Reference => work(&Reference),
            #[cfg(feature = "gpu")]
            Backend::Gpu => work(&self.open_gpu(true)?),
            #[cfg(not(feature = "gpu"))]
            Backend::Gpu => Err(crate::runtime::Error::NoAdapter),
        }
    }
}

impl Processor for Engine {
    fn backend(&self) -> Backend {
        self.backend
    }

    fn run(&self, search: Search, work: Work) -> Result<()> {
        #[cfg(feature = "gpu")]
        if self.backend == Backend::Auto {
            return super::auto::run(self, search, work);
        }
        self.on_named(|processor| processor.run(search, work))
    }

    /// Under `auto` these are always exact, so that the result does not depend on the machine.
    fn distances(
        &self,
        points: Indexed,
        rows: Range<usize>,
        columns: Range<usize>,
        out: &mut [f64],
    ) -> Result<f64> {
        self.on_named(|processor| processor.distances(points, rows, columns, out))
    }
}
