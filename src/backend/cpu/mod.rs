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

use crate::geometry::density::Density;
use crate::algo::dbscan::driver::{self, Geometry};
use crate::index::{Frame, LEAF, Layout, sample};
use crate::geometry::metric::Norm;
use crate::backend::neighborhoods::Neighborhoods;
use crate::backend::{Job, Search};
use crate::backend::components::Spanning;
use crate::algo::dbscan::{Clustering};
use crate::runtime::{Result};

#[derive(Clone, Copy)]
pub(crate) struct Cpu {
    pub level: Level,
}

/// A way to search, set up for one limit.
trait Method: Geometry {
    /// By row.
    fn counts(&self) -> Result<Vec<u32>>;
    fn nearest(&self, found: &Neighborhoods) -> Result<()>;
    fn span(&self, spanning: &mut Spanning) -> Result<()>;
}

/// What a job asks, as far as it bears on the cost. A limit is the largest sum between neighbours.
#[derive(Clone, Copy)]
pub(crate) enum Question {
    Cluster { limit: f64 },
    Count { limit: f64 },
    Nearest { k: usize },
}

impl Question {
    pub fn limit(self) -> f64 {
        match self {
            Self::Cluster { limit } | Self::Count { limit } => limit,
            Self::Nearest { .. } => f64::MAX,
        }
    }
}

/// Up to this many dimensions, a tree always prunes well enough.
const FEW_DIMS: usize = 6;
const SAMPLE_TREE: usize = 32 * LEAF;

impl Cpu {
    fn answer<R>(
        &self,
        job: Job,
        question: Question,
        mut ask: impl FnMut(&mut dyn Method) -> Result<R>,
    ) -> Result<R> {
        let (level, limit) = (self.level, question.limit());
        let name = |method| job.run.record(|stats| stats.method = method);
        let frame = Frame::narrow(job.space);
        if frame.resolves(limit) {
            let referee = Referee::new(job, true);
            let result = if let Some(plan) = self.dense_plan(job, &frame, question)? {
                name("int8 screen");

                ask(&mut DenseSearch::new(&referee, &frame, &plan, level, limit)?)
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

    /// Whether a tree would prune too little to be worth it.
    #[cfg(feature = "gpu")]
    pub fn prefers_all_pairs(&self, job: Job, question: Question) -> Result<bool> {
        let plan = self.dense_plan(job, &Frame::narrow(job.space), question)?;
        job.layout.drop_narrow_tree();
        Ok(plan.is_some())
    }

    /// The centre of int8 codes for these lanes, and how far from it they reach along an axis.
    #[cfg(feature = "gpu")]
    pub fn code_range(&self, space: &crate::geometry::space::Space, frame: &Frame) -> Result<(Vec<f32>, f32)> {
        dense::code_range(space, frame, self.level)
    }

    /// A plan for the search of all pairs, if that promises to beat the tree.
    fn dense_plan(&self, job: Job, frame: &Frame, question: Question) -> Result<Option<Plan>> {
        let (len, dims) = (job.space.len(), job.space.dims());
        if dims <= FEW_DIMS || job.space.norm() != Norm::Squared {
            return Ok(None);
        }
        let plan = Plan::new(job, frame, self.level, question)?;
        let building = if job.has_spatial_order() { 0.0 } else { len as f64 * (300.0 + 16.0 * dims as f64) };
        let a_pair = (dims + 4) as f64 * dense::cycles_a_word(self.level).sqrt() / 2.0;
        let affordable = (plan.cycles - building) / a_pair / (len as f64 * len as f64);
        if building > plan.cycles / 2.0
            || (building > plan.cycles / 32.0 && self.foreseen_share(job, question)? > affordable)
        {
            return Ok(Some(plan));
        }
        if self.tested_share(job, question, affordable)? <= affordable {
            return Ok(None);
        }
        job.layout.drop_narrow_tree();
        Ok(Some(plan))
    }

    /// The share of all pairs that the tree tests. It is only rough once it is well above `enough`.
    fn tested_share(&self, job: Job, question: Question, enough: f64) -> Result<f64> {
        let (referee, tree) = (Referee::new(job, false), job.narrow_tree(self.level)?);
        TreeSearch::new(&referee, &tree, self.level, question.limit())?.tested_share(question, enough)
    }

    /// A hopeful guess at that share, from a tree over a sample: that each further level of splits
    /// prunes as well as the first few did.
    fn foreseen_share(&self, job: Job, question: Question) -> Result<f64> {
        let rows: Vec<usize> = sample(job.space.len(), SAMPLE_TREE).collect();
        let levels = |rows: usize| ((rows / LEAF).max(2) as f64).log2();
        let job_on_sample = Job { space: &job.space.select(&rows), layout: &Layout::default(), run: job.run };
        let question =
            if let Question::Nearest { .. } = question { Question::Nearest { k: 1 } } else { question };
        Ok(self
            .tested_share(job_on_sample, question, 0.2)?
            .powf(levels(job.space.len()) / levels(rows.len())))
    }
}

impl Search for Cpu {
    fn cluster(&self, job: Job, eps: f64, density: Density) -> Result<Clustering> {
        let limit = job.space.limit(eps);
        // When counting cannot stop early, it costs more than all the rest.
        let is_long_count =
            density.min_samples > 256 || density.weights.is_some_and(|weights| weights.any_negative);
        let question = if is_long_count { Question::Count { limit } } else { Question::Cluster { limit } };
        self.answer(job, question, |method| driver::cluster(method, density, job.run))
    }

    fn predict(&self, job: Job, eps: f64, known: &[u32]) -> Result<Vec<i64>> {
        self.answer(job, Question::Cluster { limit: job.space.limit(eps) }, |method| {
            driver::predict(method, known)
        })
    }

    fn nearest(&self, job: Job, found: &Neighborhoods) -> Result<()> {
        self.answer(job, Question::Nearest { k: found.k() }, |method| method.nearest(found))
    }

    fn span(&self, job: Job, spanning: &mut Spanning) -> Result<()> {
        let question = Question::Nearest { k: spanning.k().max(1) };
        self.answer(job, question, |method| method.span(spanning))
    }

    fn count(&self, job: Job, radius: f64) -> Result<Vec<u32>> {
        self.answer(job, Question::Count { limit: job.space.limit(radius) }, |method| method.counts())
    }

    fn distances(&self, job: Job, rows: Range<usize>, columns: Range<usize>, out: &mut [f64]) -> Result<f64> {
        matrix::fill(job.space, self.level, rows, columns, out).map(|()| 0.0)
    }
}
