//! Describing clusters that have been found.

use ndarray::Array2;

use super::{Dataset, Engine};
use crate::algo::dbscan::Clustering;
use crate::algo::summary::{self, ClusterSummary};
use crate::algo::{centres, dbcv};
use crate::geometry::{Metric, Points};
use crate::runtime::Result;

impl Engine {
    /// Describes each cluster that was found in `points`, in cluster order.
    ///
    /// ```
    /// use corescan::{Engine, Metric, Params};
    ///
    /// let (engine, points) = (Engine::default(), ndarray::array![[0.0], [1.0], [5.0]]);
    /// let result = engine.cluster(&points, Metric::Euclidean, Params::new(4.0, 2)?)?;
    /// let summary = &engine.summaries(&points, Metric::Euclidean, &result)?[0];
    /// assert_eq!((summary.size, summary.centre[0], summary.nearest_row), (3, 2.0, 1));
    /// # Ok::<(), corescan::Error>(())
    /// ```
    pub fn summaries<'a>(
        &self,
        points: impl Into<Points<'a>>,
        metric: Metric,
        clustering: &Clustering,
    ) -> Result<Vec<ClusterSummary>> {
        let points = points.into();
        let (space, values) = (self.check(points.view(), metric)?, points.rows() * points.columns());
        self.threads.install(values, || summary::summaries(&points, &space, clustering, &self.monitor.cancel))
    }

    /// Each cluster's mean, in which a row counts by its weight, such as its probability under HDBSCAN. For
    /// places it is the place above their centre of mass. Rows with negative labels are left out.
    pub fn centroids<'a>(
        &self,
        points: impl Into<Points<'a>>,
        metric: Metric,
        labels: &[i64],
        weights: &[f64],
    ) -> Result<Array2<f64>> {
        let points = points.into();
        centres::centroids(&points, &self.check(points.view(), metric)?, labels, weights)
    }
}

impl Dataset<'_> {
    /// Each cluster's row with the least sum of distances to the cluster's rows, each multiplied by that
    /// row's weight. Rows with negative labels are left out. The time is quadratic in a cluster's size.
    pub fn medoids(&self, labels: &[i64], weights: &[f64]) -> Result<Vec<usize>> {
        Ok(self.work(self.rows(), |input| centres::medoids(input, labels, weights))?.0)
    }

    /// Scores a labelling from −1 to 1, by how much denser its clusters are inside than between them.
    ///
    /// Negative labels and clusters of one row are noise, which lowers the score in proportion. With
    /// fewer than two clusters the score is 0. Row order does not change it. By its definition it takes
    /// quadratic time, on the CPU.
    pub fn dbcv(&self, labels: &[i64]) -> Result<f64> {
        Ok(self.work(self.rows(), |input| dbcv::dbcv(input, labels))?.0)
    }
}
