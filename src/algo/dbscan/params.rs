//! DBSCAN's two parameters, checked once.

use crate::runtime::{Error, Result};

/// A valid eps and min_samples.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Params {
    eps: f64,
    min_samples: usize,
}

impl Params {
    /// Points at a distance of at most `eps` are neighbours. A point with at least `min_samples`
    /// neighbours, itself included, is a core point.
    pub fn new(eps: f64, min_samples: usize) -> Result<Self> {
        if !(eps.is_finite() && eps > 0.0) {
            return Err(Error::InvalidEps(eps));
        }
        if min_samples == 0 {
            return Err(Error::ZeroMinSamples);
        }
        Ok(Self { eps, min_samples })
    }

    /// The neighbourhood's radius, in the metric's unit.
    pub fn eps(self) -> f64 {
        self.eps
    }

    /// The count, or total weight, of neighbours that makes a point core.
    pub fn min_samples(self) -> usize {
        self.min_samples
    }
}
