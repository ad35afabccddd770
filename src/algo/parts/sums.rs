//! Weighing the neighbours of some points among rows that arrive in batches.

use crate::geometry::density::Weights;
use crate::geometry::space::Space;
use crate::api::{Engine};
use crate::algo::dbscan::{Kind, NOISE, Params};
use crate::geometry::{Metric, Points};
use crate::runtime::{Result};

/// Up to this many queries, or this many terms, measuring every pair beats another search.
const FEW_QUERIES: usize = 16;
const FEW_TERMS: usize = 1 << 19;

/// Adds up the weights of each query's neighbours, one at a time in row order, as DBSCAN's definition
/// does. After all the batches in order, a query is core exactly if its sum is at least min_samples.
///
/// ```
/// use corescan::{Engine, Metric, Params, parts::NeighborSums};
/// use ndarray::array;
///
/// let (engine, params) = (Engine::default(), Params::new(1.0, 5)?);
/// let adder = NeighborSums { engine: &engine, metric: Metric::Euclidean, params, may_stop_early: true };
/// let (queries, mut sums) = (array![[0.0], [9.0]], [0.0; 2]);
/// for batch in [array![[0.0], [1.0]], array![[0.5], [9.0]]] {
///     adder.add((&queries).into(), (&batch).into(), &[1.0, 0.5], &mut sums)?;
/// }
/// assert_eq!(sums, [2.5, 0.5]);
/// # Ok::<(), corescan::Error>(())
/// ```
pub struct NeighborSums<'a> {
    /// Runs the searches.
    pub engine: &'a Engine,
    /// The metric.
    pub metric: Metric,
    /// eps and min_samples.
    pub params: Params,
    /// Whether no weight in any batch is negative. A sum that reaches min_samples may then stay there.
    pub may_stop_early: bool,
}

impl NeighborSums<'_> {
    /// Adds one batch's weights to `sums`.
    ///
    /// # Panics
    /// If there are more sums than queries.
    pub fn add(&self, queries: Points, batch: Points, weights: &[f64], sums: &mut [f64]) -> Result<()> {
        Weights::new(weights.into(), batch.rows())?;
        let (sets, needed) =
            (Sets { adder: self, queries, batch, weights }, self.params.min_samples() as f64);
        let open: Vec<usize> =
            (0..sums.len()).filter(|&at| !(self.may_stop_early && sums[at] >= needed)).collect();
        let rows = self.near(&sets.batch, &(0..weights.len()).collect::<Vec<_>>(), &sets.queries, &open)?;
        let mut open = self.near(&sets.queries, &open, &sets.batch, &rows)?;
        if self.may_stop_early && !open.is_empty() {
            // Rounding is monotonic, so a sum that this batch alone brings far enough gets there from
            // any start. The queries weigh nothing, so only the batch counts.
            let both = sets.queries.select(&open).followed_by(&sets.batch.select(&rows));
            let weights: Vec<f64> =
                open.iter().map(|_| 0.0).chain(rows.iter().map(|&row| weights[row])).collect();
            let found =
                self.engine.dataset(both, self.metric)?.with_weights(weights)?.cluster(self.params)?;
            let mut kinds = found.kinds.into_iter();
            open.extract_if(.., |_| kinds.next() == Some(Kind::Core)).for_each(|at| sums[at] = needed);
        }
        sets.add(&open, &rows, sums)
    }

    /// Those of some `rows` of `points` that are within eps of any of some rows of `others`.
    fn near(&self, points: &Points, rows: &[usize], others: &Points, of: &[usize]) -> Result<Vec<usize>> {
        if rows.is_empty() || of.is_empty() {
            return Ok(Vec::new());
        }
        let dataset = self.engine.dataset(points.select(rows), self.metric)?;
        let labels = dataset.predict(others.select(of), &vec![0; of.len()], self.params.eps())?;
        Ok(rows.iter().zip(labels).filter(|&(_, label)| label != NOISE).map(|(&row, _)| row).collect())
    }
}

struct Sets<'a, 'q, 'b> {
    adder: &'a NeighborSums<'a>,
    queries: Points<'q>,
    batch: Points<'b>,
    weights: &'a [f64],
}

impl Sets<'_, '_, '_> {
    /// Halves the `open` queries, and drops the `rows` that are near none of a half, until few pairs are left.
    fn add(&self, open: &[usize], rows: &[usize], sums: &mut [f64]) -> Result<()> {
        if open.is_empty() {
            return Ok(());
        }
        let terms = open.len().saturating_mul(rows.len()).saturating_mul(self.batch.columns());
        if open.len() > FEW_QUERIES && terms > FEW_TERMS {
            return open.chunks(open.len().div_ceil(2)).try_for_each(|half| {
                self.add(half, &self.adder.near(&self.batch, rows, &self.queries, half)?, sums)
            });
        }
        let both = self.queries.select(open).followed_by(&self.batch.select(rows));
        let (space, eps) = (Space::new(both, self.adder.metric)?, self.adder.params.eps());
        let rescaled = space.rescaled_for(eps)?;
        let space = rescaled.as_ref().unwrap_or(&space);
        let limit = space.limit(eps);
        for (query, &at) in open.iter().enumerate() {
            let neighbors = (open.len()..).zip(rows).filter(|&(other, _)| space.sum(query, other) <= limit);
            sums[at] = neighbors.fold(sums[at], |sum, (_, &row)| sum + self.weights[row]);
        }
        Ok(())
    }
}
