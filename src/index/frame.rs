//! The coordinates that kernels see, and the proof of what their sums say about the exact one.
//!
//! **Narrow frame.** A lane holds `f32((x − origin) · scale)`, with `scale` a power of two that keeps
//! every lane below 2^41, so no sum overflows. Write L for the real length of a pair's difference,
//! times `scale`, and u for 2^−24.
//!
//! 1. Narrowing moves coordinate i by at most 2^−53 (the subtraction) plus u of its magnitude, which
//!    is at most h_i, half the axis's extent. By the triangle inequality the real length between the
//!    two lanes is within 2·1.01·u·‖h‖ of L, where unit rows have 1 for ‖h‖.
//!    f32 input keeps origin 0, and does not move at all.
//! 2. A kernel rounds once a difference, at most once a square and at most once an addition, in any
//!    order. All terms are non-negative, so its sum is within a factor (1 ± u)^(d + 3) of the real
//!    one. The exact sum is within (1 ± 2^−53)^(d + 3) of its own. For d ≤ 2^20 + 1, `relative` =
//!    (d + 8)·2u covers both and the arithmetic below, and a square root only halves the error.
//! 3. Underflow, flushed or not, moves a lane or a term by at most 2^−126, and so a length by less
//!    than 2^−52. `slack` is that plus the bound of step 1.
//!
//! So a kernel's length ℓ and the exact length E obey |ℓ − E| ≤ relative·min(ℓ, E) + 2·slack at
//! worst, which [`Frame::widen`] and [`Frame::band`] apply. A box's gap is computed by the same steps
//! from differences no larger than those of any point in it, and its far corner from ones no smaller,
//! so the same bounds hold for boxes.
//!
//! **Fixed frame.** A lane holds the integer nearest to `(x − origin) · scale`, below 2^30. That moves
//! it by just over a half, which takes the place of step 1. Differences are exact integers, and round
//! once as they become f32.
//!
//! **On a GPU** each operation may be off by a whole last place, which doubles u in step 2.
//!
//! **Exact frame.** Lanes hold the coordinates, and kernels repeat the exact function's operations in
//! its order, so sums are equal. Each operation is monotonic, so box bounds hold exactly too. The one
//! exception is a zero row under cosine, whose sum is 2 by definition and 2 within rounding here.

use crate::geometry::metric::Norm;
use crate::runtime::simd::Lane;
use crate::geometry::space::{Space, exponent, power_of_two};

#[derive(Clone)]
pub(crate) struct Frame {
    origin: Vec<f64>,
    scale: f64,
    norm: Norm,
    relative: f64,
    slack: f64,
    is_exact: bool,
    has_zero_rows: bool,
}

/// A kernel's sum is surely within the limit if it is at most `inside`, and surely beyond if it is
/// above `outside`. Both are finite.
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
        let halves =
            || space.bounds().zip(&origin).map(|((low, high), origin)| (high - origin).max(origin - low));
        let scale = power_of_two(40 - exponent(Norm::Largest.sum(halves())));
        let norm = space.norm();
        let radius = space.largest_length().map(|length| length * scale);
        let radius = radius.unwrap_or_else(|| norm.length(norm.sum(halves().map(|half| half * scale))));
        let narrowing = if is_lossless { 0.0 } else { 1.01 * f64::from(f32::EPSILON) * radius };
        let relative = (space.dims() + 8) as f64 * f64::from(f32::EPSILON);
        let slack = narrowing + power_of_two(-52);
        Self { origin, scale, relative, slack, is_exact: false, ..Self::exact(space) }
    }

    pub fn exact(space: &Space) -> Self {
        Self {
            origin: vec![0.0; space.dims()],
            scale: 1.0,
            norm: space.norm(),
            // Also covers unequal sums whose distances round to the same value.
            relative: (space.dims() + 32) as f64 * f64::EPSILON,
            slack: 0.0,
            is_exact: true,
            has_zero_rows: space.has_zero_rows(),
        }
    }

    pub fn norm(&self) -> Norm {
        self.norm
    }

    /// Turns coordinates along one axis into lanes.
    #[inline(always)]
    pub fn place_axis<T: Lane>(&self, axis: usize, values: &[f64], out: &mut [T]) {
        let origin = self.origin[axis];
        out.iter_mut().zip(values).for_each(|(out, value)| *out = T::nearest((value - origin) * self.scale));
    }

    /// Turns one point's coordinates into lanes.
    #[inline(always)]
    pub fn place_point(&self, point: &[f64], out: &mut [f32]) {
        for ((out, value), origin) in out.iter_mut().zip(point).zip(&self.origin) {
            *out = ((value - origin) * self.scale) as f32;
        }
    }

    /// Whether few pairs should be unsure around an exact sum of `limit`.
    pub fn resolves(&self, limit: f64) -> bool {
        self.slack * 256.0 <= self.norm.length(limit) * self.scale
    }

    /// The band for an exact sum of at most `limit`.
    pub fn band<T: Lane>(&self, limit: f64) -> Band<T> {
        let is_at_zero_rows = self.has_zero_rows && (limit - 2.0).abs() <= 8.0 * self.relative;
        if self.is_exact && !is_at_zero_rows {
            return Band { inside: T::nearest(limit), outside: T::nearest(limit) };
        }
        let length = self.norm.length(limit) * self.scale;
        let shortest = length * (1.0 - self.relative) - 2.0 * self.slack;
        let inside = if shortest > 0.0 { self.norm.reduced_of_length(shortest).min(f64::MAX) } else { -1.0 };
        Band {
            inside: T::at_most(inside),
            outside: T::at_least(self.norm.reduced_of_length(self.longest(length))),
        }
    }

    /// Given one pair's kernel sum, a bound on the kernel sum of any pair that is no further apart.
    #[inline(always)]
    pub fn widen(&self, sum: f64) -> f64 {
        self.norm.reduced_of_length(self.longest(self.longest(self.norm.length(sum))))
    }

    /// The most that a length can be when measured the other way: exactly, or by a kernel.
    #[inline(always)]
    pub fn longest(&self, length: f64) -> f64 {
        length * (1.0 + self.relative) + 2.0 * self.slack
    }
}

#[cfg(feature = "gpu")]
impl Frame {
    pub fn fixed(space: &Space) -> Self {
        let origin: Vec<f64> = space.bounds().map(|(low, high)| low / 2.0 + high / 2.0).collect();
        let halves =
            space.bounds().zip(&origin).map(|((low, high), origin)| (high - origin).max(origin - low));
        let scale = (f64::from((1 << 30) - 2) / Norm::Largest.sum(halves)).min(f64::MAX);
        let slack = 1.01 * space.norm().length(space.norm().sum(space.bounds().map(|_| 1.0)));
        Self { origin, scale, slack, ..Self::narrow(space) }
    }

    pub fn loosely_rounded(self) -> Self {
        Self { relative: 2.0 * self.relative, ..self }
    }

    /// A length between coordinates as one between lanes.
    #[inline]
    pub fn scaled(&self, length: f64) -> f64 {
        length * self.scale
    }

    /// A length between lanes as one between coordinates.
    #[inline]
    pub fn unscaled(&self, length: f64) -> f64 {
        length / self.scale
    }
}
