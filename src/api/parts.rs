//! What exact DBSCAN across machines needs besides [`Dataset::cluster`](crate::Dataset::cluster) and
//! [`Dataset::predict`](crate::Dataset::predict). Rows are numbered across all machines, in 64 bits.
//!
//! 1. A [`Plan`] cuts space into *regions*, and sends each row to its own and to those that it is near.
//! 2. Each region is clustered alone. One that is too full comes in several *parts*, which meet in
//!    pairs: [`NeighborSums`] carries a row's count from one to the next.
//! 3. A cluster is known by its first core row. [`first_rows`] joins those that share a core row.
//! 4. Border rows are predicted from the core rows of their region, under the final numbers.
//!
//! The Python package runs these steps on Dask.

use super::Engine;
use crate::algo::Input;
use crate::algo::dbscan::Params;
use crate::algo::parts::sums;
pub use crate::algo::parts::{Branch, Delivery, Plan, Zone, first_rows};
use crate::geometry::density::Weights;
use crate::geometry::space::Space;
use crate::geometry::{Metric, Points};
use crate::runtime::Result;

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
        let (weights, index) =
            (Weights::new(weights.into(), batch.rows())?, self.engine.index(batch, self.metric)?);
        let values = index.values_searched(queries.rows());
        let added = self.engine.work_on(&index, &self.engine.monitor, values, |input| {
            let (batch, queries) =
                (Input { weights: Some(&weights), ..input }, Space::new(queries, self.metric)?);
            sums::add(batch, queries, self.params, self.may_stop_early, sums)
        });
        added.map(|_| ())
    }
}
