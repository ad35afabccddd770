//! Checked points, and everything that can be asked about them.

use std::borrow::Cow;
use std::ops::ControlFlow;

use ndarray::{Array2, ArrayView2};

use crate::runtime::budget::{self, afford, for_nearest};
use crate::geometry::density::{Density, Weights};
use crate::geometry::duplicates::equal_rows;
use crate::algo::eps::check_k;
use crate::algo::hierarchy::Plan;
use crate::index::Layout;
use crate::runtime::memory::zeroed;
use crate::backend::neighborhoods::Neighborhoods;
use crate::runtime::parallel::ranges;
use crate::runtime::run::{Monitor, Phase, Run};
use crate::backend::{Job, Search};
use crate::geometry::space::Space;
use crate::runtime::{Cancel, Error, Progress, Result, Stats};
use crate::algo::dbscan::{Clustering, Params};
use crate::api::{Engine};
use crate::algo::eps::{EpsFinder, FoundEps};
use crate::algo::neighbors::{KDistances, Nearest};
use crate::geometry::{Metric, Points};

/// The side of a block of the distance matrix.
const BLOCK: usize = 1024;

/// Checked points under a metric, from [`Engine::dataset`]. Its calls share one spatial index.
pub struct Dataset<'a> {
    pub(crate) engine: &'a Engine,
    pub(crate) space: Space<'a>,
    pub(crate) layout: Layout,
    pub(crate) weights: Option<Weights<'a>>,
    pub(crate) monitor: Monitor<'a>,
}

/// A block of the distance matrix.
#[derive(Debug)]
#[non_exhaustive]
pub struct DistanceBlock<'a> {
    /// The matrix row of the block's first row.
    pub first_row: usize,
    /// The matrix column of the block's first column.
    pub first_column: usize,
    /// At most 1,024 × 1,024 distances.
    pub distances: ArrayView2<'a, f64>,
    /// No distance here is further than this from the exact one. It is 0 except on the GPU, which
    /// works in f32.
    pub max_error: f64,
}

impl<'a> Dataset<'a> {
    pub(crate) fn new(engine: &'a Engine, points: Points<'a>, metric: Metric) -> Result<Self> {
        let space = engine.install(points.rows() * points.columns(), || Space::new(points, metric))?;
        Ok(Self { engine, space, layout: Layout::default(), weights: None, monitor: Monitor::default() })
    }

    /// Counts each row by its weight when clustering. Weights are finite, and may be zero or negative.
    pub fn with_weights(self, weights: impl Into<Cow<'a, [f64]>>) -> Result<Self> {
        Ok(Self { weights: Some(Weights::new(weights.into(), self.space.len())?), ..self })
    }

    /// Reports progress: often, from any of the engine's threads, one call at a time.
    pub fn with_progress(mut self, callback: impl Fn(Progress) + Send + Sync + 'a) -> Self {
        self.monitor.progress = Some(Box::new(callback));
        self
    }

    /// Makes calls return [`Error::Cancelled`] soon after `cancel` is raised.
    pub fn with_cancel(mut self, cancel: Cancel) -> Self {
        self.monitor.cancel = cancel;
        self
    }

    /// The number of points.
    pub fn rows(&self) -> usize {
        self.space.len()
    }

    /// The exact distance between two rows, by the function that decides every result.
    ///
    /// # Panics
    /// If a row is out of range.
    pub fn distance(&self, a: usize, b: usize) -> f64 {
        self.space.distance(a, b)
    }

    /// Runs DBSCAN.
    pub fn cluster(&self, params: Params) -> Result<Clustering> {
        let density = Density { min_samples: params.min_samples(), weights: self.weights.as_ref() };
        let run = Run::new(&self.monitor);
        let found =
            self.ask_within(&run, params.eps(), |search, job| search.cluster(job, params.eps(), density))?;
        Ok(Clustering { stats: run.finish(), ..found })
    }

    /// Every row's k-dist and k-dist′, for k from 1 to [`crate::MAX_K`] and below the row count.
    pub fn k_distances(&self, k: usize) -> Result<KDistances> {
        let (found, stats) = self.search_nearest(&self.space, &self.layout, k, false)?;
        Ok(found.into_k_distances(stats))
    }

    /// Every row's k nearest other rows.
    pub fn nearest(&self, k: usize) -> Result<Nearest> {
        let (found, stats) = self.search_nearest(&self.space, &self.layout, k, true)?;
        self.engine.install(self.rows(), || Ok(found.into_nearest(&self.space, stats)))
    }

    /// Chooses eps. Weighted points are refused.
    pub fn find_eps(&self, finder: EpsFinder) -> Result<FoundEps> {
        self.refuse_weights()?;
        let (k, gap) = (finder.k(), || self.smallest_gap());
        let build = |plan| self.planned_hierarchy(plan);
        // Where it can, one search gives both the hierarchy and k-dist.
        if finder.hierarchy_min_samples(self.rows()) == Some(k + 1) && k < self.rows() {
            let (hierarchy, distances) = build(Plan { has_k_distances: true, ..Plan::brief(k + 1) })?;
            let distances = distances.expect("the plan asks for them");
            return self.engine.install(self.rows(), || finder.choose(distances, |_| Ok(hierarchy), gap));
        }
        finder.choose(self.k_distances(k)?, |min_samples| Ok(build(Plan::brief(min_samples))?.0), gap)
    }

    /// Checks that there is memory for a search, and this many more bytes a point.
    pub(crate) fn afford_search(&self, more: usize) -> Result<()> {
        budget::afford_search(self.rows(), self.space.dims(), more)
    }

    pub(crate) fn refuse_weights(&self) -> Result<()> {
        if self.weights.is_some() { Err(Error::WeightsUnsupported) } else { Ok(()) }
    }

    /// The exact number of rows within each radius of each row, itself included: points × radii.
    /// Weights are not counted.
    pub fn neighbor_counts(&self, radii: &[f64]) -> Result<Array2<u32>> {
        if let Some(&radius) = radii.iter().find(|radius| !(radius.is_finite() && **radius >= 0.0)) {
            return Err(Error::InvalidRadius(radius));
        }
        let run = Run::new(&self.monitor);
        self.afford_search(radii.len().saturating_mul(size_of::<u32>()))?;
        let counts = zeroed(self.rows().saturating_mul(radii.len()))?;
        let mut counts =
            Array2::from_shape_vec((self.rows(), radii.len()), counts).expect("one a row and radius");
        for (mut column, &radius) in counts.columns_mut().into_iter().zip(radii) {
            let found = self.ask_within(&run, radius, |search, job| search.count(job, radius))?;
            column.assign(&ndarray::aview1(&found));
        }
        Ok(counts)
    }

    /// Streams the whole distance matrix to `visit` in blocks, left to right and then top to bottom,
    /// until it breaks.
    pub fn distance_blocks(&self, mut visit: impl FnMut(DistanceBlock) -> ControlFlow<()>) -> Result<()> {
        let run = Run::new(&self.monitor);
        let job = Job { space: &self.space, layout: &self.layout, run: &run };
        run.begin(Phase::Distances, self.rows().div_ceil(BLOCK).pow(2))?;
        let buffer = std::sync::Mutex::new(vec![0.0; BLOCK.min(self.rows()).pow(2)]);
        let values = || buffer.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        for rows in ranges(self.rows(), BLOCK) {
            for columns in ranges(self.rows(), BLOCK) {
                let shape = (rows.len(), columns.len());
                let max_error = self.engine.ask(job, |search| {
                    search.distances(job, rows.clone(), columns.clone(), &mut values()[..shape.0 * shape.1])
                })?;
                let values = values();
                let distances = ArrayView2::from_shape(shape, &values).expect("the buffer holds a block");
                let block = DistanceBlock {
                    first_row: rows.start,
                    first_column: columns.start,
                    distances,
                    max_error,
                };
                if visit(block).is_break() {
                    return Ok(());
                }
                run.advance(1)?;
            }
        }
        Ok(())
    }

    /// Gives each of these points the lowest-numbered cluster that has a core point within `eps`, or
    /// [`crate::NOISE`]. `labels` are the clusters of the rows of `cores`.
    ///
    /// On the points that were clustered, this returns their labels.
    pub fn predict<'c>(&self, cores: impl Into<Points<'c>>, labels: &[i64], eps: f64) -> Result<Vec<i64>> {
        Params::new(eps, 1)?;
        let cores = cores.into();
        if labels.len() != cores.rows() {
            return Err(Error::LabelCount { rows: cores.rows(), found: labels.len() });
        }
        let known = crate::algo::dbscan::driver::cluster_numbers(labels)?;
        let space = self.engine.install(cores.rows() * cores.columns(), || self.space.preceded_by(cores))?;
        let both = Dataset {
            engine: self.engine,
            space,
            layout: Layout::default(),
            weights: None,
            monitor: Monitor::default(),
        };
        both.ask_within(&Run::new(&self.monitor), eps, |search, job| search.predict(job, eps, &known))
    }

    /// The given rows as a dataset of their own, with the same distances, weights and cancel flag.
    pub(crate) fn subset(&self, rows: &[usize]) -> Result<Dataset<'a>> {
        afford(rows.len(), self.space.row_bytes() + size_of::<f64>())?;
        let select =
            |all: &Weights| Weights::new(rows.iter().map(|&row| all.values[row]).collect(), rows.len());
        Ok(Dataset {
            engine: self.engine,
            space: self.space.select(rows),
            layout: Layout::default(),
            weights: self.weights.as_ref().map(select).transpose()?,
            monitor: Monitor { progress: None, cancel: self.monitor.cancel.clone() },
        })
    }

    /// Asks about the neighbours within `radius`.
    fn ask_within<R: Default + Send>(
        &self,
        run: &Run,
        radius: f64,
        question: impl Fn(&dyn Search, Job) -> Result<R> + Sync,
    ) -> Result<R> {
        self.afford_search(if self.weights.is_some() { 16 } else { 0 })?;
        let (rescaled, fresh) = (self.space.rescaled_for(radius)?, Layout::default());
        let job = match &rescaled {
            Some(space) => Job { space, layout: &fresh, run },
            None => Job { space: &self.space, layout: &self.layout, run },
        };
        self.engine.ask(job, |search| if self.rows() == 0 { Ok(R::default()) } else { question(search, job) })
    }

    fn search_nearest(
        &self,
        space: &Space,
        layout: &Layout,
        k: usize,
        lists_rows: bool,
    ) -> Result<(Neighborhoods, Stats)> {
        check_k(k)?;
        if k >= space.len() {
            return Err(Error::TooFewRows { k, rows: space.len() });
        }
        let run = Run::new(&self.monitor);
        let job = Job { space, layout, run: &run };
        self.afford_search(for_nearest(space.dims()) + if lists_rows { 12 * k } else { 0 })?;
        let collector = if lists_rows { Neighborhoods::for_rows } else { Neighborhoods::for_k_distances };
        let found = collector(space.len(), k)?;
        self.engine.ask(job, |search| search.nearest(job, &found))?;
        Ok((found, run.finish()))
    }

    /// The smallest positive distance between two rows.
    pub(crate) fn smallest_gap(&self) -> Result<Option<f64>> {
        self.afford_search(self.space.row_bytes() + 16)?;
        let mut distinct = Vec::new();
        self.engine.install(self.rows(), || {
            equal_rows(&self.space, (0..self.rows() as u32).collect(), |copies| {
                distinct.push(copies[0] as usize)
            });
            Ok(())
        })?;
        if distinct.len() < 2 {
            return Ok(None);
        }
        let space = self.space.select(&distinct);
        let (found, stats) = self.search_nearest(&space, &Layout::default(), 1, false)?;
        Ok(found.into_k_distances(stats).k_dist.into_iter().filter(|&gap| gap > 0.0).reduce(f64::min))
    }
}
