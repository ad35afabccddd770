//! The GPU back end, and the only place that names wgpu. `docs/gpu.md` describes how it works.

mod adapter;
mod cooperative;
mod count;
mod index;
mod lanes;
mod link;
mod lists;
mod matrix;
mod nearest;
mod pipelines;
mod pool;
mod screen;
mod searcher;
mod session;
mod shaders;
mod sort;
mod span;
#[cfg(test)]
mod tests;
mod walk;

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

pub(crate) use adapter::devices;
use adapter::{Context, Scopes, failure};
pub(crate) use auto::Auto;
use cooperative::Shape;
use index::Index;
use lanes::{Format, GRID_DIMS, Lanes, Number, Route};
use pool::Pool;
use searcher::Searcher;
use session::{Session, Setback};

use crate::backend::cpu::{Cpu, Question};
use crate::geometry::density::Density;
use crate::geometry::metric::Norm;
use crate::backend::neighborhoods::Neighborhoods;
use crate::backend::{Job, Search};
use crate::backend::components::Spanning;
use crate::runtime::{Backend, Error, Result};
use crate::algo::dbscan::{Clustering, driver};

/// Mesa 22.3 allows 65,535 loop iterations to 8 invocations together, and a step may overdraw.
const FUEL: u32 = 4096;
const LEAST_FUEL: u32 = 64;
/// A device that cannot spare buffers of this size is of no use.
const LEAST_BUFFER: usize = 1 << 22;

/// An engine's hold on the device, which it opens when first asked.
#[derive(Default)]
pub(crate) struct Handle {
    opened: Mutex<Option<Result<Opened>>>,
    #[cfg(test)]
    takes_any_job: bool,
}

type Opened = (Arc<Context>, Arc<Pool>);

impl Handle {
    /// `cpu` puts points in order where the device does not.
    pub fn open(&self, accepts_software: bool, buffer_limit: Option<usize>, cpu: Cpu) -> Result<Gpu> {
        let mut opened = self.opened.lock().unwrap_or_else(PoisonError::into_inner);
        // Only `auto` remembers a failure, since it would otherwise look for a GPU on every call.
        opened.take_if(|opened| match opened {
            Ok((context, _)) => !context.is_usable(),
            Err(error) => accepts_software || *error != Error::NoAdapter,
        });
        let open = || Context::shared(accepts_software).map(|context| (context, Arc::default()));
        let (context, pool) = opened.get_or_insert_with(open).clone()?;
        let buffer_limit = buffer_limit.unwrap_or(usize::MAX).min(context.largest_binding);
        Ok(Gpu { context, pool, buffer_limit, cpu })
    }
}

pub(crate) struct Gpu {
    context: Arc<Context>,
    pool: Arc<Pool>,
    buffer_limit: usize,
    cpu: Cpu,
}

impl Gpu {
    /// Marks a run as this back end's.
    pub fn signing(&self, job: Job) -> &Self {
        job.run.record(|stats| {
            (stats.backend, stats.device) = (Backend::Gpu, Some(self.context.description.clone()))
        });
        self
    }

    /// Runs `work` until it succeeds: with shorter dispatches if a loop was cut short, and with smaller
    /// buffers if memory ran out. Returns nothing if too many pairs were unsure.
    fn attempt<R>(&self, job: Job, mut work: impl FnMut(&mut Session) -> Result<R>) -> Result<Option<R>> {
        let (mut buffer_limit, mut fuel) = (self.buffer_limit, FUEL);
        loop {
            let scopes = Scopes::open(&self.context.device);
            let mut session = Session::new(&self.context, &self.pool, job.run, buffer_limit, fuel);
            let (result, setback) = (work(&mut session), session.setback);
            drop(session);
            self.pool.end_call();
            let (result, setback) = match (result, scopes.close()) {
                (Err(Error::Cancelled), _) => return Err(Error::Cancelled),
                (_, Some(error @ wgpu::Error::OutOfMemory { .. })) => {
                    (Err(failure(error)), Some(Setback::OutOfMemory))
                }
                (_, Some(error)) if setback != Some(Setback::OutOfMemory) => (Err(failure(error)), None),
                (result, _) => (result, setback),
            };
            match setback {
                Some(Setback::TooUnsure) => return Ok(None),
                Some(Setback::CutShort) if fuel > LEAST_FUEL => fuel /= 4,
                Some(Setback::OutOfMemory) => {
                    self.release(job);
                    if buffer_limit <= LEAST_BUFFER {
                        return result.map(Some);
                    }
                    buffer_limit /= 4;
                }
                None if matches!(result, Err(Error::Gpu(_))) => {
                    // A device that has failed once is not trusted again, nor is anything on it.
                    self.context.retire();
                    self.release(job);
                    return result.map(Some);
                }
                _ => return result.map(Some),
            }
        }
    }

    /// Gives back the device memory that this engine and these points hold.
    fn release(&self, job: Job) {
        job.layout.on_device().take();
        self.pool.clear();
        // A call that gave up may have left commands behind, and they keep their buffers.
        session::finish_all(&self.context.device);
    }

    /// Asks with ever finer lanes, until some can tell the pairs apart.
    fn answer<R>(
        &self,
        job: Job,
        question: Question,
        mut ask: impl FnMut(&mut Searcher) -> Result<R>,
    ) -> Result<R> {
        let (space, limit) = (job.space, question.limit());
        let has_limit = !matches!(question, Question::Nearest { .. });
        let tree = |number| Format::for_tree(number, space.norm(), space.dims());
        let first = if self.prefers_screen(job, question)? {
            Format { route: Route::Screened, ..tree(Number::Float) }
        } else {
            tree(Number::Float)
        };
        // Fixed point is finer than f32 unless that is exact, and as quick where rows are short.
        let is_narrowed = !space.is_single_precision();
        let formats = [
            Some(first).filter(|_| !is_narrowed || space.dims() > GRID_DIMS),
            Some(tree(Number::Fixed)).filter(|_| is_narrowed),
            Some(tree(Number::Double)),
        ];
        let candidates =
            formats.into_iter().flatten().map(|format| Lanes::new(space, format, has_limit.then_some(limit)));
        for lanes in candidates.filter(|lanes| lanes.frame.resolves(limit)) {
            let answer = self.attempt(job, |session| {
                let index = Index::get(session, job, &self.cpu, lanes.clone())?;
                let is_cooperative =
                    lanes.format.route == Route::Screened && Shape::checked(&self.context).is_some();
                job.run.record(|stats| {
                    stats.method = lanes.format.method(index.is_sorted_on_device, is_cooperative)
                });
                ask(&mut Searcher::new(session, space, &index, limit))
            })?;
            if let Some(answer) = answer {
                return Ok(answer);
            }
        }
        Err(failure("pairs were unsure even in f64"))
    }

    /// Whether screening all pairs promises to beat a tree.
    fn prefers_screen(&self, job: Job, question: Question) -> Result<bool> {
        let (len, dims) = (job.space.len() as f64, job.space.dims());
        if dims <= 16 || job.space.norm() != Norm::Squared {
            return Ok(false);
        }
        // A GPU screens this much in less time than the host would take to build a tree or to ask.
        Ok(len * len * dims as f64 <= 4e11 || self.cpu.prefers_all_pairs(job, question)?)
    }
}

impl Search for Gpu {
    fn cluster(&self, job: Job, eps: f64, density: Density) -> Result<Clustering> {
        let question = Question::Cluster { limit: job.space.limit(eps) };
        self.answer(job, question, |searcher| driver::cluster(searcher, density, job.run))
    }

    fn predict(&self, job: Job, eps: f64, known: &[u32]) -> Result<Vec<i64>> {
        self.answer(job, Question::Cluster { limit: job.space.limit(eps) }, |searcher| {
            driver::predict(searcher, known)
        })
    }

    fn nearest(&self, job: Job, found: &Neighborhoods) -> Result<()> {
        self.answer(job, Question::Nearest { k: found.k() }, |searcher| searcher.find_nearest(found))
    }

    fn span(&self, job: Job, spanning: &mut Spanning) -> Result<()> {
        self.answer(job, Question::Nearest { k: spanning.k().max(1) }, |searcher| searcher.span(spanning))
    }

    fn count(&self, job: Job, radius: f64) -> Result<Vec<u32>> {
        self.answer(job, Question::Count { limit: job.space.limit(radius) }, |searcher| {
            searcher.whole_counts()
        })
    }

    fn distances(&self, job: Job, rows: Range<usize>, columns: Range<usize>, out: &mut [f64]) -> Result<f64> {
        let error = self
            .attempt(job, |session| matrix::fill(session, job.space, rows.clone(), columns.clone(), out))?;
        error.ok_or(Error::RangeTooWide)
    }
}
