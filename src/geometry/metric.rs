//! The metrics, each described once by a [`Definition`].
//!
//! A metric turns rows into *coordinates*, adds up one term for each axis into a *reduced distance*, and
//! finishes with an increasing function of that. Searches compare reduced distances.

use std::f64::consts::PI;

use fearless_simd::{Simd, SimdBase, SimdFloat};

use super::powers::{exponent, power_of_two};
use crate::runtime::names::named;
use crate::runtime::simd::Scalar;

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

/// The three steps from two rows to their distance.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Definition {
    pub transform: Transform,
    pub norm: Norm,
    pub finish: Finish,
}

impl Metric {
    #[inline]
    pub(crate) const fn definition(self) -> Definition {
        let (transform, norm, finish) = match self {
            Self::Euclidean => (Transform::Plain, Norm::Squared, Finish::Root),
            Self::Manhattan => (Transform::Plain, Norm::Absolute, Finish::Unchanged),
            Self::Chebyshev => (Transform::Plain, Norm::Largest, Finish::Unchanged),
            Self::Cosine => (Transform::UnitLength, Norm::Squared, Finish::Half),
            Self::Haversine => {
                (Transform::Sphere { half_turn: 180.0 }, Norm::Squared, Finish::Arc { radius: EARTH_RADIUS })
            }
            Self::HaversineRadians => {
                (Transform::Sphere { half_turn: PI }, Norm::Squared, Finish::Arc { radius: 1.0 })
            }
        };
        Definition { transform, norm, finish }
    }
}

/// How a row becomes coordinates.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Transform {
    /// The stored values are the coordinates.
    Plain,
    /// The row is scaled to length 1.
    UnitLength,
    /// A latitude and a longitude become a unit vector. `half_turn` gives their unit: 180 or π.
    Sphere { half_turn: f64 },
}

/// How a reduced distance becomes the distance.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Finish {
    Root,
    Unchanged,
    Half,
    /// From the square of a chord of the unit sphere to the arc on a sphere of this radius.
    Arc {
        radius: f64,
    },
}

impl Finish {
    #[inline]
    pub fn distance(self, reduced: f64) -> f64 {
        match self {
            Self::Root => reduced.sqrt(),
            Self::Unchanged => reduced,
            Self::Half => reduced / 2.0,
            Self::Arc { radius } if reduced <= 4.0 => 2.0 * radius * (reduced.sqrt() / 2.0).asin(),
            // No pair is beyond the antipode, but HDBSCAN's alpha can take a core distance there. The
            // distance then grows linearly from below half a turn, so a chord that rounding has lengthened
            // stays at half a turn.
            Self::Arc { radius } => (PI * radius).max(reduced * power_of_two(exponent(radius * 0.75))),
        }
    }
}

/// How the differences along the axes add up to a reduced distance.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Norm {
    Squared,
    Absolute,
    Largest,
}

/// What [`Norm::add`] needs of a number, or of a vector of them.
pub(crate) trait Arithmetic: Copy {
    fn plus(self, other: Self) -> Self;
    fn plus_square(self, other: Self) -> Self;
    fn larger(self, other: Self) -> Self;
    fn magnitude(self) -> Self;
}

impl Arithmetic for f64 {
    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        self + other
    }

    #[inline(always)]
    fn plus_square(self, other: Self) -> Self {
        self + other * other
    }

    #[inline(always)]
    fn larger(self, other: Self) -> Self {
        if other > self { other } else { self }
    }

    #[inline(always)]
    fn magnitude(self) -> Self {
        self.abs()
    }
}

/// A kernel's vector. In f32 it may fuse a multiply and an add; in f64 it rounds as the exact distance does.
#[derive(Clone, Copy)]
pub(crate) struct Lanes<S: Simd, T: Scalar>(pub T::Vector<S>);

impl<S: Simd, T: Scalar> Arithmetic for Lanes<S, T> {
    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }

    #[inline(always)]
    fn plus_square(self, other: Self) -> Self {
        Self(if T::IS_EXACT { self.0 + other.0 * other.0 } else { other.0.mul_add(other.0, self.0) })
    }

    #[inline(always)]
    fn larger(self, other: Self) -> Self {
        Self(self.0.max(other.0))
    }

    #[inline(always)]
    fn magnitude(self) -> Self {
        Self(self.0.abs())
    }
}

impl Norm {
    /// Adds one axis's term. Every distance on the CPU, between points or boxes, is built from this.
    #[inline(always)]
    pub fn add<T: Arithmetic>(self, reduced: T, difference: T) -> T {
        match self {
            Self::Squared => reduced.plus_square(difference),
            Self::Absolute => reduced.plus(difference.magnitude()),
            Self::Largest => reduced.larger(difference.magnitude()),
        }
    }

    /// The reduced distance for these differences, taken in order.
    #[inline(always)]
    pub fn reduce(self, differences: impl Iterator<Item = f64>) -> f64 {
        differences.fold(0.0, |reduced, difference| self.add(reduced, difference))
    }

    /// The *length* that a reduced distance stands for. Lengths obey the triangle inequality; squares do not.
    #[inline]
    pub fn length(self, reduced: f64) -> f64 {
        match self {
            Self::Squared => reduced.sqrt(),
            Self::Absolute | Self::Largest => reduced,
        }
    }

    /// The inverse of [`Self::length`].
    #[inline]
    pub fn reduced_of_length(self, length: f64) -> f64 {
        self.add(0.0, length)
    }
}
