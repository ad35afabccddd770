//! The CPU back end: it picks a search for each job, from estimates made on samples.

mod dense;
mod matrix;
mod referee;
mod shortlist;
mod tree;

use std::ops::Range;

use dense::{DenseSearch, Plan};
use fearless_simd::Level;
use referee::Referee;
use tree::TreeSearch;

use crate::density::Density;
use crate::driver::{self, Geometry};
use crate::index::Frame;
use crate::metric::Norm;
use crate::nearest::Neighbourhoods;
use crate::search::{Job, Search};
use crate::{Clustering, Result};

pub(crate) struct Cpu {
    pub level: Level,
}

/// A way to search, set up for one limit.
trait Method: Geometry {
    /// By row.
    fn counts(&self) -> Result<Vec<u32>>;
    fn nearest(&self, found: &Neighbourhoods) -> Result<()>;
}

/// What a job asks, as far as it bears on the cost. A limit is the largest sum between neighbours.
#[derive(Clone, Copy)]
enum Question<'a> {
    Cluster { limit: f64 },
    Count { limit: f64 },
    Nearest(&'a Neighbourhoods),
}

impl Question<'_> {
    fn limit(self) -> f64 {
        match self {
            Self::Cluster { limit } | Self::Count { limit } => limit,
            Self::Nearest(_) => f64::MAX,
        }
    }
}

/// Up to this many dimensions, a tree always prunes well enough.
const FEW_DIMS: usize = 6;

impl Cpu {
    fn answer<R>(
        &self,
        job: Job,
        question: Question,
        ask: impl Fn(&mut dyn Method) -> Result<R>,
    ) -> Result<R> {
        let (level, limit) = (self.level, question.limit());
        let name = |method| job.run.record(|stats| stats.method = method);
        let frame = Frame::narrow(job.space);
        if frame.resolves(limit) {
            let referee = Referee::new(job, true);
            let result = if let Some(plan) = self.dense_plan(job, &frame, question)? {
                name("int8 screen");
                let lanes = dense::lanes(job.space, &frame, level)?;
                ask(&mut DenseSearch::new(&referee, &frame, &lanes, &plan, level, limit)?)
            } else {
                name(if job.is_gridded() { "grid" } else { "k-d tree" });
                ask(&mut TreeSearch::new(&referee, &*job.narrow_tree(level)?, level, limit)?)
            };
            if let Some(result) = referee.outcome(result) {
                return result;
            }
            job.layout.drop_narrow_tree();
        }
        name(if job.is_gridded() { "grid in f64" } else { "k-d tree in f64" });
        ask(&mut TreeSearch::new(&Referee::new(job, false), job.exact_tree(level)?, level, limit)?)
    }

    /// A plan for the search of all pairs, if that promises to beat the tree.
    fn dense_plan(&self, job: Job, frame: &Frame, question: Question) -> Result<Option<Plan>> {
        let (len, dims) = (job.space.len() as f64, job.space.dims() as f64);
        if job.space.dims() <= FEW_DIMS || job.space.norm() != Norm::Squared {
            return Ok(None);
        }
        let plan = Plan::new(job, frame, self.level, question)?;
        let building = if job.has_spatial_order() { 0.0 } else { len * (250.0 + 8.0 * dims) };
        if building > plan.cycles / 4.0 {
            return Ok(Some(plan));
        }
        let (referee, tree) = (Referee::new(job, false), job.narrow_tree(self.level)?);
        let pairs =
            TreeSearch::new(&referee, &tree, self.level, question.limit())?.estimate_pairs(question)?;
        if pairs * (dims + 4.0) * dense::cycles_a_word(self.level).sqrt() / 4.0 < plan.cycles {
            return Ok(None);
        }
        job.layout.drop_narrow_tree();
        Ok(Some(plan))
    }
}

impl Search for Cpu {
    fn cluster(&self, job: Job, eps: f64, density: Density) -> Result<Clustering> {
        let limit = job.space.limit(eps);
        // When counting cannot stop early, it costs more than all the rest.
        let is_long_count = density.min_samples > 256 || density.weights.is_some_and(|weights| weights.any_negative);
        let question = if is_long_count { Question::Count { limit } } else { Question::Cluster { limit } };
        self.answer(job, question, |method| driver::cluster(method, density, job.run))
    }

    fn predict(&self, job: Job, eps: f64, known: &[u32]) -> Result<Vec<i64>> {
        self.answer(job, Question::Cluster { limit: job.space.limit(eps) }, |method| {
            driver::predict(method, known)
        })
    }

    fn nearest(&self, job: Job, found: &Neighbourhoods) -> Result<()> {
        self.answer(job, Question::Nearest(found), |method| method.nearest(found))
    }

    fn count(&self, job: Job, radius: f64) -> Result<Vec<u32>> {
        self.answer(job, Question::Count { limit: job.space.limit(radius) }, |method| method.counts())
    }

    fn distances(&self, job: Job, rows: Range<usize>, columns: Range<usize>, out: &mut [f64]) -> Result<f64> {
        matrix::fill(job.space, self.level, rows, columns, out).map(|()| 0.0)
    }
}
