//! The threads and device that calls share, and the choice of back end.

use std::num::NonZeroUsize;
use std::sync::OnceLock;

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::backend::cpu::Cpu;
use crate::runtime::names::named;
use crate::backend::reference::Reference;
use crate::backend::{Job, Search};
use crate::algo::dbscan::{Clustering, Params};
use crate::api::{Dataset};
use crate::runtime::{Error, InstructionSet, Result};
use crate::geometry::{Metric, Points};

/// Where the geometry is computed. Every back end gives the same results.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default)]
pub enum Backend {
    /// A hardware GPU when the job is big enough to gain, else the CPU. Never a software adapter.
    #[default]
    Auto,
    /// WGSL shaders, on a software adapter if there is no other. With no adapter it is an error.
    Gpu,
    /// Threads and SIMD.
    Cpu,
    /// The plain quadratic algorithm, on one thread.
    Reference,
}

named!(Backend, "back end", { Auto => "auto", Gpu => "gpu", Cpu => "cpu", Reference => "reference" });

/// Up to this many values, waking other threads costs more than they save.
const SMALL_JOB: usize = 1 << 13;

/// Owns the threads, device and pipelines, which are made on first use and then reused.
///
/// An engine can serve several threads at once. It does not survive `fork`: a child makes its own.
#[derive(Default)]
pub struct Engine {
    pub(crate) backend: Backend,
    threads: Option<NonZeroUsize>,
    instruction_set: InstructionSet,
    pool: OnceLock<Result<ThreadPool>>,
    #[cfg_attr(not(feature = "gpu"), expect(dead_code))]
    gpu_buffer_limit: Option<usize>,
    #[cfg(feature = "gpu")]
    pub(crate) gpu: crate::backend::gpu::Handle,
}

impl Engine {
    /// An engine that uses every core.
    pub fn new(backend: Backend) -> Self {
        Self { backend, ..Self::default() }
    }

    /// Sets the number of threads; 0 means one a core.
    pub fn with_threads(self, threads: usize) -> Self {
        Self { threads: NonZeroUsize::new(threads), pool: OnceLock::new(), ..self }
    }

    /// Keeps the CPU's kernels to at most these instructions. Results are the same for all.
    pub fn with_instruction_set(self, instruction_set: InstructionSet) -> Self {
        Self { instruction_set, ..self }
    }

    /// Keeps each GPU buffer to about this many bytes, so that larger input streams through in slabs.
    /// The default is the adapter's own limit. Results are the same for all.
    pub fn with_gpu_buffer_limit(self, bytes: usize) -> Self {
        Self { gpu_buffer_limit: Some(bytes), ..self }
    }

    /// Checks the points, for one or several calls that then share their index.
    pub fn dataset<'a>(&'a self, points: impl Into<Points<'a>>, metric: Metric) -> Result<Dataset<'a>> {
        Dataset::new(self, points.into(), metric)
    }

    /// Runs DBSCAN. [`Self::dataset`] adds weights, progress and cancellation.
    pub fn cluster<'a>(
        &'a self,
        points: impl Into<Points<'a>>,
        metric: Metric,
        params: Params,
    ) -> Result<Clustering> {
        self.dataset(points, metric)?.cluster(params)
    }

    /// Runs `work` where the loops of [`crate::parallel`] suit a job of this many values.
    pub(crate) fn install<R: Send>(
        &self,
        values: usize,
        work: impl FnOnce() -> Result<R> + Send,
    ) -> Result<R> {
        if values <= SMALL_JOB {
            return work();
        }
        let pool = self.pool.get_or_init(|| {
            let builder = ThreadPoolBuilder::new().num_threads(self.threads.map_or(0, NonZeroUsize::get));
            let builder = builder.thread_name(|index| format!("corescan-{index}"));
            builder.build().map_err(|error| Error::Threads(error.to_string()))
        });
        pool.as_ref().map_err(Error::clone)?.install(work)
    }

    pub(crate) fn level(&self) -> fearless_simd::Level {
        self.instruction_set.level()
    }

    /// Puts a question to the back end that suits the job.
    pub(crate) fn ask<R: Send>(
        &self,
        job: Job,
        question: impl Fn(&dyn Search) -> Result<R> + Sync,
    ) -> Result<R> {
        let cpu = Cpu { level: self.instruction_set.level() };
        let backend = if self.backend == Backend::Reference { Backend::Reference } else { Backend::Cpu };
        job.run.record(|stats| (stats.backend, stats.method) = (backend, "all pairs"));
        self.install(job.space.len() * job.space.dims(), || match self.backend {
            Backend::Reference => question(&Reference),
            #[cfg(feature = "gpu")]
            Backend::Gpu => question(self.gpu.open(true, self.gpu_buffer_limit, cpu)?.signing(job)),
            #[cfg(not(feature = "gpu"))]
            Backend::Gpu => Err(Error::NoAdapter),
            #[cfg(feature = "gpu")]
            Backend::Auto => {
                question(&crate::backend::gpu::Auto { cpu, handle: &self.gpu, buffer_limit: self.gpu_buffer_limit })
            }
            _ => question(&cpu),
        })
    }
}
