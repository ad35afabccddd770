//! The minimum cluster size.

use super::{Clustering, Kind, NOISE};

impl Clustering {
    /// Turns every cluster of fewer than `min_size` rows into noise, and renumbers the rest in order.
    /// Weights are not counted.
    ///
    /// ```
    /// use corescan::{Engine, Metric, Params};
    ///
    /// let points = ndarray::array![[0.0], [0.1], [5.0], [5.1], [5.2]];
    /// let mut result = Engine::default().cluster(&points, Metric::Euclidean, Params::new(0.5, 2)?)?;
    /// result.drop_small_clusters(3);
    /// assert_eq!(result.labels, [-1, -1, 0, 0, 0]);
    /// # Ok::<(), corescan::Error>(())
    /// ```
    pub fn drop_small_clusters(&mut self, min_size: usize) {
        let numbers = self.numbers_at_min_size(min_size);
        self.cluster_count = numbers.iter().filter(|&&number| number != NOISE).count();
        for (label, kind) in self.labels.iter_mut().zip(&mut self.kinds) {
            if let Ok(cluster) = usize::try_from(*label) {
                *label = numbers[cluster];
                if *label == NOISE {
                    *kind = Kind::Noise;
                }
            }
        }
    }

    /// What [`Self::drop_small_clusters`] makes of each cluster: its new number, or [`NOISE`].
    pub(crate) fn numbers_at_min_size(&self, min_size: usize) -> Vec<i64> {
        let mut kept = 0;
        let number = |size: usize| {
            kept += i64::from(size >= min_size);
            if size >= min_size { kept - 1 } else { NOISE }
        };
        self.sizes().into_iter().map(number).collect()
    }
}
