//! How the clustering changes with eps.

use super::Hierarchy;
use crate::runtime::{Cancel, Result};
use crate::algo::dbscan::{Clustering};
use crate::api::{Engine};

/// The clustering at one eps, in brief.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct SweepPoint {
    /// The eps.
    pub eps: f64,
    /// The number of clusters.
    pub clusters: usize,
    /// The share of rows that are noise, from 0 to 1.
    pub noise_share: f64,
    /// The share of rows in the largest cluster, from 0 to 1.
    pub largest_share: f64,
}

impl SweepPoint {
    /// Sums up a clustering that was made with this eps.
    pub fn new(eps: f64, clustering: &Clustering) -> Self {
        let (sizes, rows) = (clustering.sizes(), clustering.labels.len());
        let share = |part: usize| part as f64 / rows.max(1) as f64;
        Self {
            eps,
            clusters: sizes.len(),
            noise_share: share(rows - sizes.iter().sum::<usize>()),
            largest_share: share(sizes.into_iter().max().unwrap_or(0)),
        }
    }
}

impl Hierarchy {
    /// Sums up [`Self::cut`] at one eps.
    pub fn sweep_point(&self, engine: &Engine, eps: f64) -> Result<SweepPoint> {
        Ok(SweepPoint::new(eps, &self.cut(engine, eps)?))
    }

    /// `count` values of eps in equal ratios, from where a hundredth of the distinct points have
    /// joined another to where one cluster holds all but a hundredth of the points.
    pub fn eps_range(&self, count: usize) -> Vec<f64> {
        // Supplied distances may leave some rows apart at every eps.
        let finite = &self.edges[..self.edges.partition_point(|edge| edge.0 < f64::INFINITY.to_bits())];
        let positive = &finite[finite.partition_point(|edge| edge.0 == 0)..];
        let low = positive.get(positive.len() / 100).map_or(1.0, |edge| f64::from_bits(edge.0));
        let tree = self.condense((self.rows() / 100).max(2), &Cancel::new()).expect("nothing can cancel it");
        let mut rows = 0;
        let nearly_all = tree.steps.iter().find(|step| {
            rows += step.rows as usize;
            rows * 100 >= self.rows() * 99
        });
        let all_joined = tree.branches.last().map_or(0.0, |root| root.start);
        let high = nearly_all.map_or(0.0, |step| step.weight).max(all_joined);
        let high = high.min(finite.last().map_or(0.0, |edge| f64::from_bits(edge.0))).max(low * 1.5);
        // The ends are widened a little, so that both extremes show.
        let (low, high) = (low / 1.05, (high * 1.05).min(f64::MAX));
        let step = (high.ln() - low.ln()) / (count.max(2) - 1) as f64;
        (0..count)
            .map(|index| (low.ln() + step * index as f64).exp().clamp(f64::from_bits(1), f64::MAX))
            .collect()
    }
}
