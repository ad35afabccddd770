//! The metrics. Each is a norm of coordinate differences, then an increasing function of that sum.

use crate::runtime::names::named;

/// The Earth's mean radius in metres, as [`Metric::Haversine`] uses it.
pub const EARTH_RADIUS: f64 = 6_371_008.8;

/// How distance is measured: in f64, summed in column order, without fused multiply-add.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default)]
#[non_exhaustive]
pub enum Metric {
    /// `sqrt(Σ (p − q)²)`.
    #[default]
    Euclidean,
    /// `Σ |p − q|`.
    Manhattan,
    /// `max |p − q|`.
    Chebyshev,
    /// `½ Σ (u − v)²` on rows scaled to unit length, which is 1 − cos. Zero rows are at 0 from each
    /// other and at 1 from the rest.
    Cosine,
    /// Great-circle metres between rows of latitude, longitude in degrees.
    Haversine,
    /// Great-circle radians between rows of latitude, longitude in radians.
    HaversineRadians,
}

named!(Metric, "metric", {
    Euclidean => "euclidean",
    Manhattan => "manhattan",
    Chebyshev => "chebyshev",
    Cosine => "cosine",
    Haversine => "haversine",
    HaversineRadians => "haversine-radians",
});

impl Metric {
    pub(crate) fn norm(self) -> Norm {
        match self {
            Self::Manhattan => Norm::Absolute,
            Self::Chebyshev => Norm::Largest,
            _ => Norm::Squared,
        }
    }

    pub(crate) fn is_spherical(self) -> bool {
        matches!(self, Self::Haversine | Self::HaversineRadians)
    }

    /// The distance that a sum of [`Self::norm`] stands for.
    #[inline]
    pub(crate) fn distance(self, sum: f64) -> f64 {
        let half_angle = || (sum.sqrt() / 2.0).min(1.0).asin();
        match self {
            Self::Euclidean => sum.sqrt(),
            Self::Manhattan | Self::Chebyshev => sum,
            Self::Cosine => sum / 2.0,
            Self::Haversine => 2.0 * EARTH_RADIUS * half_angle(),
            Self::HaversineRadians => 2.0 * half_angle(),
        }
    }
}

/// How the differences along each axis add up to a *sum*.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Norm {
    Squared,
    Absolute,
    Largest,
}

impl Norm {
    #[inline(always)]
    pub fn add(self, sum: f64, difference: f64) -> f64 {
        match self {
            Self::Squared => sum + difference * difference,
            Self::Absolute => sum + difference.abs(),
            Self::Largest if difference.abs() > sum => difference.abs(),
            Self::Largest => sum,
        }
    }

    #[inline(always)]
    pub fn sum(self, differences: impl Iterator<Item = f64>) -> f64 {
        differences.fold(0.0, |sum, difference| self.add(sum, difference))
    }

    /// The length that a sum stands for. Lengths obey the triangle inequality; squares do not.
    #[inline]
    pub fn length(self, sum: f64) -> f64 {
        if self == Self::Squared { sum.sqrt() } else { sum }
    }

    /// The inverse of [`Self::length`].
    #[inline]
    pub fn reduced_of_length(self, length: f64) -> f64 {
        self.add(0.0, length)
    }
}
