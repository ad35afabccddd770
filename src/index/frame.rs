//! The coordinates that kernels see, and the proof of what their reduced distances say about the exact one.
//!
//! **Narrow frame.** A kernel's coordinate is `f32((x − origin) · scale)`, with `scale` a power of two that
//! keeps each below 2^41, so that nothing overflows. Write L for the real length of a pair's difference,
//! times `scale`, and u for 2^−24.
//!
//! 1. Narrowing moves coordinate i by at most 2^−53 (the subtraction) plus u of its magnitude, which
//!    is at most h_i, the axis's greatest distance from the origin. By the triangle inequality the real
//!    length between the two narrowed points is within 2·1.01·u·‖h‖ of L, where unit rows have 1 for ‖h‖.
//!    f32 input keeps origin 0, and does not move at all.
//! 2. A kernel rounds once a difference, at most once a square and at most once an addition, in any
//!    order. All terms are non-negative, so its result is within a factor (1 ± u)^(d + 3) of the real
//!    one. The exact result is within (1 ± 2^−53)^(d + 3) of its own. For d ≤ 2^20 + 1, `relative` =
//!    (d + 8)·2u covers both and the arithmetic below, and a square root only halves the error.
//! 3. Underflow, flushed or not, moves a coordinate or a term by at most 2^−126, and so a length by less
//!    than 2^−52. `slack` is that, plus the bound of step 1, plus the tiny length below.
//!
//! So a kernel's length ℓ and the exact length E obey |ℓ − E| ≤ relative·min(ℓ, E) + 2·slack at
//! worst, which [`Frame::widen`] and [`Frame::band`] apply. A box's gap is computed by the same steps
//! from differences no larger than those of any point in it, and its far corner from ones no smaller,
//! so the same bounds hold for boxes.
//!
//! **Queries** are placed in the frame of the indexed points, and may lie outside their box. A query is
//! no further than ‖h‖ + L from the origin, so narrowing moves it by at most 1.01·u·L more than step 1
//! allows, for which `relative` has room. Its coordinates may reach 2^51 before anything overflows.
//!
//! **Fixed frame.** A coordinate is the integer nearest to `(x − origin) · scale`, below 2^30. That moves
//! it by just over a half, which takes the place of step 1. Differences are exact integers, and round
//! once as they become f32.
//!
//! **On a GPU** each operation may be off by a whole last place, which doubles u in step 2.
//!
//! **Exact frame.** Kernels repeat the exact function's operations in its order, in f64, so their results
//! are equal. Each operation is monotonic, so box bounds hold exactly too. There are two exceptions. A
//! zero row under cosine is at 2 by definition, and at 2 within rounding here. And where a pair is nearer
//! than [`Space::tiny_length`], all that holds is that both lengths are below that one, so it is the slack.

use crate::geometry::metric::Norm;
use crate::geometry::powers::{exponent, power_of_two};
use crate::geometry::space::Space;
use crate::runtime::simd::Scalar;

#[derive(Clone)]
pub(crate) struct Frame {
    origin: Vec<f64>,
    scale: f64,
    /// No coordinate may be larger than this.
    range: f64,
    norm: Norm,
    relative: f64,
    slack: f64,
    /// Added to `slack` when the indexed points are f32 but the queries are not, since narrowing then moves
    /// only the queries.
    query_slack: f64,
    is_exact: bool,
    has_zero_rows: bool,
}

/// A kernel's reduced distance is surely within the limit if it is at most `inside`, and surely beyond if
/// it is above `outside`. Between them the pair is *unsure*. Both are finite.
#[derive(Clone, Copy)]
pub(crate) struct Band<T> {
    pub inside: T,
    pub outside: T,
}

impl Frame {
    pub fn narrow(space: &Space) -> Self {
        let is_lossless = space.is_single_precision();
        let centre = |(low, high): (f64, f64)| if is_lossless { 0.0 } else { low / 2.0 + high / 2.0 };
        let origin: Vec<f64> = space.bounds().map(centre).collect();
        let scale = power_of_two(40 - exponent(Norm::Largest.reduce(extents(space, &origin))));
        let norm = space.norm();
        let radius = space.point_length_bound().map(|length| length * scale);
        let radius =
            radius.unwrap_or_else(|| norm.length(norm.reduce(extents(space, &origin).map(|h| h * scale))));
        let narrowing = 1.01 * f64::from(f32::EPSILON) * radius;
        let (slack, query_slack) = if is_lossless { (0.0, narrowing) } else { (narrowing, 0.0) };
        Self {
            origin,
            scale,
            range: power_of_two(51),
            norm,
            relative: (space.dims() + 8) as f64 * f64::from(f32::EPSILON),
            slack: slack + power_of_two(-52) + space.tiny_length() * scale,
            query_slack,
            is_exact: false,
            has_zero_rows: space.has_zero_rows(),
        }
    }

    pub fn exact(space: &Space) -> Self {
        Self {
            origin: vec![0.0; space.dims()],
            scale: 1.0,
            range: f64::INFINITY,
            norm: space.norm(),
            // Also covers unequal reduced distances whose distances round to the same value.
            relative: (space.dims() + 32) as f64 * f64::EPSILON,
            slack: space.tiny_length(),
            query_slack: 0.0,
            is_exact: true,
            has_zero_rows: space.has_zero_rows(),
        }
    }

    /// The same frame with bounds that also hold for these queries, unless they are beyond its range.
    pub fn including(self, queries: &Space) -> Option<Self> {
        let is_in_range = Norm::Largest.reduce(extents(queries, &self.origin)) * self.scale <= self.range;
        let slack = self.slack + if queries.is_single_precision() { 0.0 } else { self.query_slack };
        is_in_range.then_some(Self { slack, ..self })
    }

    pub fn norm(&self) -> Norm {
        self.norm
    }

    /// Turns coordinates along one axis into a kernel's.
    #[inline(always)]
    pub fn place_axis<T: Scalar>(&self, axis: usize, values: &[f64], out: &mut [T]) {
        let origin = self.origin[axis];
        out.iter_mut().zip(values).for_each(|(out, value)| *out = T::rounded((value - origin) * self.scale));
    }

    /// Turns one point's coordinates into a kernel's.
    #[inline(always)]
    pub fn place_point(&self, point: &[f64], out: &mut [f32]) {
        for ((out, value), origin) in out.iter_mut().zip(point).zip(&self.origin) {
            *out = ((value - origin) * self.scale) as f32;
        }
    }

    /// Whether few pairs should be unsure around this limit.
    pub fn resolves(&self, limit: f64) -> bool {
        self.is_exact || self.slack * 256.0 <= self.norm.length(limit) * self.scale
    }

    /// The band for an exact reduced distance of at most `limit`.
    pub fn band<T: Scalar>(&self, limit: f64) -> Band<T> {
        let is_at_zero_rows = self.has_zero_rows && (limit - 2.0).abs() <= 8.0 * self.relative;
        let is_tiny = limit > 0.0 && limit < self.norm.reduced_of_length(2.0 * self.slack);
        if self.is_exact && !is_at_zero_rows && !is_tiny {
            return Band { inside: T::rounded(limit), outside: T::rounded(limit) };
        }
        let length = self.norm.length(limit) * self.scale;
        let shortest = length * (1.0 - self.relative) - 2.0 * self.slack;
        let inside = if shortest > 0.0 { self.norm.reduced_of_length(shortest).min(f64::MAX) } else { -1.0 };
        Band {
            inside: T::at_most(inside),
            outside: T::at_least(self.norm.reduced_of_length(self.longest(length))),
        }
    }

    /// Given a kernel's result for one pair, a bound on its result for any pair that is no further apart.
    #[inline(always)]
    pub fn widen(&self, reduced: f64) -> f64 {
        self.norm.reduced_of_length(self.longest(self.longest(self.norm.length(reduced))))
    }

    /// An upper bound on a pair's exact length given a kernel's, or on a kernel's given the exact one.
    #[inline(always)]
    pub fn longest(&self, length: f64) -> f64 {
        length * (1.0 + self.relative) + 2.0 * self.slack
    }
}

/// How far each coordinate can be from the origin.
fn extents(space: &Space, origin: &[f64]) -> impl Iterator<Item = f64> {
    space.bounds().zip(origin).map(|((low, high), origin)| (high - origin).max(origin - low))
}

#[cfg(feature = "gpu")]
impl Frame {
    pub fn fixed(space: &Space) -> Self {
        let origin: Vec<f64> = space.bounds().map(|(low, high)| low / 2.0 + high / 2.0).collect();
        let scale = (f64::from((1 << 30) - 2) / Norm::Largest.reduce(extents(space, &origin))).min(f64::MAX);
        let slack = 1.01 * space.norm().length(space.norm().reduce(space.bounds().map(|_| 1.0)));
        let (slack, range) = (slack + space.tiny_length() * scale, f64::from((1 << 30) - 1));
        Self { origin, scale, range, slack, query_slack: 0.0, ..Self::narrow(space) }
    }

    /// With the bounds for a GPU's arithmetic.
    pub fn loosely_rounded(self) -> Self {
        Self { relative: 2.0 * self.relative, ..self }
    }

    /// With the bounds for points that narrowing moves this many times as far.
    pub fn with_slack_times(self, factor: f64) -> Self {
        Self { slack: factor * self.slack, ..self }
    }

    /// Whether placing a point only scales it.
    pub fn has_origin_at_zero(&self) -> bool {
        self.origin.iter().all(|&origin| origin == 0.0)
    }

    /// Converts a length from the space's units to the frame's.
    #[inline]
    pub fn scaled(&self, length: f64) -> f64 {
        length * self.scale
    }

    /// The inverse of [`Self::scaled`].
    #[inline]
    pub fn unscaled(&self, length: f64) -> f64 {
        length / self.scale
    }
}
