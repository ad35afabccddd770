//! The one f64 function that decides every distance.
//!
//! **Euclidean distances of any size.** Squaring doubles an exponent, so no one scale suits both 1 and
//! 10⁻³⁰⁰. Values are scaled by a power of two that brings the largest to 2⁴⁵⁰. A pair whose squares then
//! add up to less than [`TINY`] is measured again at a scale of its own, and its reduced distance is its
//! length times √[`TINY`] in place of its length squared. That is still an increasing function of the
//! distance, so the rest of the code need only know that a kernel cannot rank such pairs.

use super::metric::{Definition, Finish, Metric, Norm, Transform};
use super::points::{Points, Value};
use super::powers::{exponent, power_of_two, scale_to_one};
use super::space::Space;
use super::transforms::RowLength;
use crate::runtime::{Error, Result};

/// The exponent of the largest scaled value. It leaves room to add up the squares of 2²⁰ columns, for
/// queries that are up to 2⁴⁸ times larger.
pub(super) const LARGEST_EXPONENT: i32 = 450;
/// A length below this is measured at a scale of its own.
pub(crate) const TINY_LENGTH: f64 = power_of_two(-400);
const TINY: f64 = TINY_LENGTH * TINY_LENGTH;

/// A metric, with the scale at which some points are measured.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Ruler {
    pub definition: Definition,
    /// A power of two that multiplies every stored value. It is 1 unless the metric is Euclidean.
    pub scale: f64,
}

/// One row's values, with its length under cosine.
pub(super) type Row<'a, T> = (&'a [T], Option<&'a RowLength>);

impl Ruler {
    /// For values up to this magnitude.
    pub fn new(metric: Metric, largest: f64) -> Self {
        let unscaled = Self { definition: metric.definition(), scale: 1.0 };
        let largest = if largest == 0.0 { 1.0 } else { largest };
        if unscaled.is_scaled() {
            Self { scale: power_of_two(LARGEST_EXPONENT - exponent(largest)), ..unscaled }
        } else {
            unscaled
        }
    }

    /// Whether stored values are squared, and so must be scaled.
    #[inline(always)]
    pub fn is_scaled(self) -> bool {
        self.definition.finish == Finish::Root
    }

    /// The reduced distance of two rows. `norm` is the metric's: a caller that passes a constant gets a
    /// faster loop.
    #[inline(always)]
    pub fn reduced<A: Value, B: Value>(self, norm: Norm, a: Row<A>, b: Row<B>) -> f64 {
        self.reduced_to_each(norm, a, [b])[0]
    }

    /// The reduced distances from one row to several. Each sum must be added up in order, so the only way
    /// to keep a processor busy on long rows is to work on several sums at once.
    #[inline(always)]
    pub fn reduced_to_each<A: Value, B: Value, const N: usize>(
        self,
        norm: Norm,
        a: Row<A>,
        others: [Row<B>; N],
    ) -> [f64; N] {
        #[inline(always)]
        fn sums<A: Value, B: Value, const N: usize>(
            norm: Norm,
            a: &[A],
            others: [&[B]; N],
            difference: impl Fn(f64, f64, usize) -> f64,
        ) -> [f64; N] {
            let (mut sums, others) = ([0.0; N], others.map(|b| &b[..a.len()]));
            for (axis, p) in a.iter().enumerate() {
                for at in 0..N {
                    sums[at] = norm.add(sums[at], difference(p.widen(), others[at][axis].widen(), at));
                }
            }
            sums
        }
        let values = others.map(|b| b.0);
        if let Some(u) = a.1 {
            let lengths = others.map(|b| *b.1.expect("both rows are under one metric"));
            let sums = sums(norm, a.0, values, |p, q, at| u.unit(p) - lengths[at].unit(q));
            return std::array::from_fn(
                |at| if u.is_zero() == lengths[at].is_zero() { sums[at] } else { 2.0 },
            );
        }
        let sums = sums(norm, a.0, values, |p, q, _| p * self.scale - q * self.scale);
        // Two f32 rows that differ at all are further apart than `TINY`.
        let may_be_tiny = size_of::<(A, B)>() > 8 && self.is_scaled();
        std::array::from_fn(|at| {
            if may_be_tiny && sums[at] < TINY { self.tiny(a.0, values[at]) } else { sums[at] }
        })
    }

    #[cold]
    fn tiny<A: Value, B: Value>(self, a: &[A], b: &[B]) -> f64 {
        let differences = || a.iter().zip(b).map(|(p, q)| p.widen() - q.widen());
        let largest = Norm::Largest.reduce(differences());
        if largest == 0.0 {
            return 0.0;
        }
        let own_scale = scale_to_one(largest);
        let distance = Norm::Squared.reduce(differences().map(|d| d * own_scale)).sqrt() / own_scale;
        // Only equal rows are at 0.
        (distance * (self.scale * TINY_LENGTH)).max(f64::from_bits(1))
    }

    #[inline]
    pub fn distance_of(self, reduced: f64) -> f64 {
        if reduced < TINY && self.is_scaled() {
            reduced / (self.scale * TINY_LENGTH)
        } else {
            self.definition.finish.distance(reduced) / self.scale
        }
    }

    /// Like [`Self::distance_of`], but refuses a distance that overflow or underflow has spoilt. That
    /// takes values above 10¹⁵ together with differences some 320 orders of magnitude smaller.
    #[inline(always)]
    pub fn checked_distance_of(self, reduced: f64) -> Result<f64> {
        let distance = self.distance_of(reduced);
        let lost_digits = reduced.is_subnormal() && self.is_scaled() && self.scale * TINY_LENGTH < 1.0;
        if lost_digits || distance.is_infinite() { Err(Error::RangeTooWide) } else { Ok(distance) }
    }

    /// The largest reduced distance whose distance is at most `radius`.
    pub fn limit(self, radius: f64) -> f64 {
        // Non-negative floats are ordered as their bits are.
        let is_inside = |bits: u64| self.distance_of(f64::from_bits(bits)) <= radius;
        let (mut inside, mut outside) = (0, f64::INFINITY.to_bits());
        // The answer is usually within a few steps of the plain inverse, which saves most of the search.
        let guess = self.definition.norm.reduced_of_length(radius * self.scale).to_bits();
        if (4..outside - 4).contains(&guess) && is_inside(guess - 4) && !is_inside(guess + 4) {
            (inside, outside) = (guess - 4, guess + 4);
        }
        while outside - inside > 1 {
            let middle = inside + (outside - inside) / 2;
            if is_inside(middle) {
                inside = middle;
            } else {
                outside = middle;
            }
        }
        f64::from_bits(inside)
    }
}

impl Metric {
    /// The distance between two rows, by the function that decides every result.
    ///
    /// ```
    /// assert_eq!(corescan::Metric::Euclidean.distance(&[0.0, 0.0], &[3.0, 4.0])?, 5.0);
    /// # Ok::<(), corescan::Error>(())
    /// ```
    pub fn distance(self, a: &[f64], b: &[f64]) -> Result<f64> {
        if a.len() != b.len() {
            return Err(Error::ColumnMismatch { expected: a.len(), found: b.len() });
        }
        for (row, values) in [a, b].into_iter().enumerate() {
            if let Some(column) = values.iter().position(|value| !value.is_finite()) {
                return Err(Error::NotFinite { row, column, value: values[column] });
            }
        }
        let ruler = Ruler::new(self, Norm::Largest.reduce(a.iter().chain(b).copied()));
        let norm = ruler.definition.norm;
        let reduced = match ruler.definition.transform {
            Transform::Plain => ruler.reduced(norm, (a, None), (b, None)),
            Transform::UnitLength => {
                ruler.reduced(norm, (a, Some(&RowLength::of(a))), (b, Some(&RowLength::of(b))))
            }
            Transform::Sphere { .. } => {
                let both = Points::from(ndarray::stack![ndarray::Axis(0), a, b]);
                Space::new(both, self)?.reduced(0, 1)
            }
        };
        Ok(ruler.distance_of(reduced))
    }
}
