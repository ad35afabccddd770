//! Checked points, and the clusterings that can be asked of them.

use std::borrow::Cow;
use std::sync::Arc;

use ndarray::Array2;

use super::trees::TREE_EFFORT;
use super::{Engine, Index};
use crate::algo::dbscan::verify::{self, Mismatch};
use crate::algo::dbscan::{self, Clustering, Params};
use crate::algo::eps::{self, EpsFinder, FoundEps};
use crate::algo::groups::{self, Groups};
use crate::algo::neighbors::{KDistances, Nearest, nearest, within};
use crate::algo::{Input, Pairing};
use crate::geometry::density::Weights;
use crate::runtime::memory::zeroed;
use crate::runtime::run::Monitor;
use crate::runtime::{Cancel, Progress, Result, Stats};

/// Checked points under a metric, from [`Engine::dataset`]. Its calls share one spatial index.
pub struct Dataset<'a> {
    pub(super) engine: &'a Engine,
    pub(super) index: Index<'a>,
    weights: Option<Weights<'a>>,
    pub(super) monitor: Monitor<'a>,
}

impl<'a> Dataset<'a> {
    pub(super) fn new(engine: &'a Engine, index: Index<'a>) -> Self {
        Self { engine, index, weights: None, monitor: engine.monitor.clone() }
    }

    /// Counts each row by its weight when clustering. Weights are finite, and may be zero or negative.
    pub fn with_weights(self, weights: impl Into<Cow<'a, [f64]>>) -> Result<Self> {
        Ok(Self { weights: Some(Weights::new(weights.into(), self.rows())?), ..self })
    }

    /// Reports progress: often, from any of the engine's threads, one call at a time.
    pub fn with_progress(mut self, callback: impl Fn(Progress) + Send + Sync + 'a) -> Self {
        self.monitor.progress = Some(Arc::new(callback));
        self
    }

    /// Makes calls return [`crate::Error::Cancelled`] soon after `cancel` is raised.
    pub fn with_cancel(mut self, cancel: Cancel) -> Self {
        self.monitor.cancel = cancel;
        self
    }

    /// The number of points.
    pub fn rows(&self) -> usize {
        self.index.rows()
    }

    /// The index of these points, for neighbour searches that share its work.
    pub fn index(&self) -> &Index<'a> {
        &self.index
    }

    /// The exact distance between two rows, by the function that decides every result.
    ///
    /// # Panics
    /// If a row is out of range.
    pub fn distance(&self, a: usize, b: usize) -> f64 {
        self.index.space.distance(a, b)
    }

    /// Runs DBSCAN.
    pub fn cluster(&self, params: Params) -> Result<Clustering> {
        let (found, stats) = self.work(1, |input| dbscan::cluster(input, params))?;
        Ok(Clustering { stats, ..found })
    }

    /// Runs DBSCAN on each group alone, in parallel.
    ///
    /// The result is that of one run in which rows of different groups are never neighbours, so cluster
    /// numbers are unique across groups. Its statistics name the back end of the largest group.
    pub fn cluster_groups(&self, groups: &Groups, params: Params) -> Result<Clustering> {
        let (found, stats) = self.work(1, |input| groups::cluster(input, groups, params))?;
        Ok(Clustering { stats, ..found })
    }

    /// Every row's k-dist and k-dist′, for k from 1 to [`crate::MAX_K`] and below the row count.
    pub fn k_distances(&self, k: usize) -> Result<KDistances> {
        let (found, stats) = self.work(k.div_ceil(8), |input| nearest::k_distances(input, k))?;
        Ok(KDistances { stats, ..found })
    }

    /// Every row's k nearest other rows.
    pub fn nearest(&self, k: usize) -> Result<Nearest> {
        let search = |input: Input| nearest::nearest(&Pairing::new(input, None, None)?, k);
        self.work(k.div_ceil(8), search).map(|(found, stats)| Nearest { stats, ..found })
    }

    /// Chooses eps, and min_samples too if `finder` says so. Weighted points are refused.
    pub fn find_eps(&self, finder: EpsFinder) -> Result<FoundEps> {
        let effort = if finder.tree_min_samples().is_some() { TREE_EFFORT } else { 1 };
        self.work(effort, |input| eps::find_eps(input, finder)).map(with_stats)
    }

    /// Chooses one eps for all groups, from k-dist measured within each.
    ///
    /// Groups of at most k rows have no k-dist and are left out. [`FoundEps::distances`] holds the
    /// values of the others, group after group.
    pub fn find_eps_in_groups(&self, groups: &Groups, finder: EpsFinder) -> Result<FoundEps> {
        self.work(TREE_EFFORT, |input| eps::find_eps_in_groups(input, groups, finder)).map(with_stats)
    }

    /// The exact number of rows within each radius of each row, itself included: points × radii.
    /// Weights are not counted.
    pub fn neighbor_counts(&self, radii: &[f64]) -> Result<Array2<u32>> {
        Ok(self.neighbor_counts_with_stats(radii)?.0)
    }

    /// Like [`Self::neighbor_counts`], with what the searches did.
    pub fn neighbor_counts_with_stats(&self, radii: &[f64]) -> Result<(Array2<u32>, Stats)> {
        radii.iter().try_for_each(|&radius| within::check_radius(radius))?;
        self.work(radii.len(), |input| {
            let counts = zeroed(self.rows().saturating_mul(radii.len()))?;
            let mut counts =
                Array2::from_shape_vec((self.rows(), radii.len()), counts).expect("one a row and radius");
            for (mut column, &radius) in counts.columns_mut().into_iter().zip(radii) {
                column.assign(&ndarray::aview1(&within::count(
                    &Pairing::new(input, None, Some(radius))?,
                    radius,
                )?));
            }
            Ok(counts)
        })
    }

    /// Compares a result with the reference's, in quadratic time, and returns the first difference.
    /// Give `groups` for a result of [`Self::cluster_groups`].
    pub fn verify(
        &self,
        params: Params,
        groups: Option<&Groups>,
        result: &Clustering,
    ) -> Result<Option<Mismatch>> {
        Ok(self.work(1, |input| verify::all_rows(input, params, groups, result))?.0)
    }

    /// Checks the numbering of the clusters, and `count` rows against all rows: their kinds, their labels
    /// and their neighbours' labels. The rows are spread over the input and over the three kinds.
    ///
    /// A sample cannot detect clusters that were wrongly merged.
    pub fn verify_sample(
        &self,
        params: Params,
        groups: Option<&Groups>,
        result: &Clustering,
        count: usize,
    ) -> Result<Option<Mismatch>> {
        Ok(self.work(1, |input| verify::some_rows(input, params, groups, result, count))?.0)
    }

    pub(super) fn values(&self) -> usize {
        self.rows() * self.index.space.dims()
    }

    /// Runs an algorithm that takes about `effort` times as long as a fit.
    pub(super) fn work<R: Send>(
        &self,
        effort: usize,
        work: impl FnOnce(Input) -> Result<R> + Send,
    ) -> Result<(R, Stats)> {
        let weighted = |input: Input| work(Input { weights: self.weights.as_ref(), ..input });
        self.engine.work_on(&self.index, &self.monitor, self.values().saturating_mul(effort), weighted)
    }
}

fn with_stats((mut found, stats): (FoundEps, Stats)) -> FoundEps {
    found.distances.stats = stats;
    found
}
