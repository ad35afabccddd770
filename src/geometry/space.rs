//! Checked points under a metric, and the one f64 function that decides every distance.
//!
//! Every metric is a norm on *coordinates*: the stored values for the plain metrics, unit rows for
//! cosine, and unit vectors for haversine.

use std::f64::consts::{FRAC_PI_2, TAU};

use ndarray::Array2;

use crate::runtime::budget::afford;
use crate::runtime::memory::{prefetch, zeroed};
use crate::geometry::metric::{Metric, Norm};
use crate::runtime::parallel::{self, STRIDE};
use crate::geometry::points::{Points, Value, flat, with_matrix};
use crate::runtime::{Error, MAX_COLUMNS, MAX_ROWS, Result};

/// Lengths from 2^−SAFE to 2^SAFE can be squared and summed with no overflow, and with underflow
/// far below the last place.
const SAFE_EXPONENT: i32 = 450;

pub(crate) struct Space<'a> {
    points: Points<'a>,
    metric: Metric,
    /// A power of two that multiplies every stored value; 1 unless squares would leave f64's range.
    scale: f64,
    /// One a row for cosine, else empty.
    lengths: Vec<RowLength>,
    /// Zero rows under cosine are the unit vector along one extra axis.
    has_zero_rows: bool,
    /// Bounds on each coordinate.
    low: Vec<f64>,
    high: Vec<f64>,
}

#[derive(Clone, Copy, bytemuck::Zeroable)]
struct RowLength {
    /// A power of two, applied first so that the length neither overflows nor underflows.
    scale: f64,
    length: f64,
}

impl RowLength {
    fn of<T: Value>(row: &[T]) -> Self {
        let length = |scale| Norm::Squared.sum(row.iter().map(|x| x.widen() * scale)).sqrt();
        let plain = length(1.0);
        if safe_scale(plain) == 1.0 && plain != 0.0 {
            return Self { scale: 1.0, length: plain };
        }
        let scale = safe_scale(Norm::Largest.sum(row.iter().map(|x| x.widen())));
        Self { scale, length: length(scale) }
    }

    fn is_zero(self) -> bool {
        self.length == 0.0
    }

    #[inline(always)]
    fn unit(self, value: f64) -> f64 {
        if self.is_zero() { 0.0 } else { value * self.scale / self.length }
    }
}

impl<'a> Space<'a> {
    pub fn new(points: Points<'a>, metric: Metric) -> Result<Self> {
        let (rows, columns) = (points.rows(), points.columns());
        if rows > MAX_ROWS {
            return Err(Error::TooManyRows(rows));
        }
        if columns > MAX_COLUMNS || (columns == 0 && rows > 0) {
            return Err(Error::ColumnCount(columns));
        }
        let points = points.into_row_major()?;
        if metric.is_spherical() {
            column_bounds(&points)?;
            return Self::from_vectors(unit_vectors(&points, metric == Metric::Haversine)?.into(), metric);
        }
        Self::from_vectors(points, metric)
    }

    /// Takes row-major points, with any angles already turned into unit vectors.
    fn from_vectors(points: Points<'a>, metric: Metric) -> Result<Self> {
        let columns = points.columns();
        let (mut low, mut high) = column_bounds(&points)?;
        let lengths = if metric == Metric::Cosine { row_lengths(&points)? } else { Vec::new() };
        let has_zero_rows = lengths.iter().any(|length| length.is_zero());
        if metric == Metric::Cosine {
            let dims = columns + usize::from(has_zero_rows);
            (low, high) = (vec![-1.0; dims], vec![1.0; dims]);
        }
        let mut space = Self { points, metric, scale: 1.0, lengths, has_zero_rows, low, high };
        if metric == Metric::Euclidean {
            // Small data is brought to 1, so that its still smaller differences can be squared.
            let largest = space.largest_coordinate();
            let is_small = largest > 0.0 && largest < power_of_two(-100);
            space.rescale(if is_small { power_of_two(-exponent(largest)) } else { safe_scale(largest) });
        }
        Ok(space)
    }

    fn rescale(&mut self, factor: f64) {
        self.scale *= factor;
        self.low.iter_mut().chain(&mut self.high).for_each(|bound| *bound *= factor);
    }

    /// The same points at another scale, where this one could misjudge a distance near `radius`.
    pub fn rescaled_for(&self, radius: f64) -> Result<Option<Space<'_>>> {
        // Radius 0 asks for equal rows, which a difference that underflows when squared would fake.
        let radius = if radius == 0.0 { self.smallest_step() } else { radius };
        let is_safe = radius * self.scale > 0.0 && safe_scale(radius * self.scale) == 1.0;
        if self.metric != Metric::Euclidean || is_safe {
            return Ok(None);
        }
        let (low, high) = column_bounds(&self.points)?;
        let (points, lengths) = (self.points.view(), Vec::new());
        let mut space = Space { points, lengths, low, high, scale: 1.0, ..*self };
        space.rescale(safe_scale(radius));
        // A sum that overflows is rightly beyond the radius, but a coordinate must stay finite.
        if space.largest_coordinate().is_finite() { Ok(Some(space)) } else { Err(Error::RangeTooWide) }
    }

    /// A lower bound on the difference between two unequal stored values.
    fn smallest_step(&self) -> f64 {
        let smallest = with_matrix!(&self.points, matrix => {
            matrix.iter().map(|x| x.widen().abs()).filter(|&x| x > 0.0).fold(f64::MAX, f64::min)
        });
        smallest - smallest.next_down()
    }

    /// The given rows as a space of their own, with the same distances.
    pub fn select(&self, rows: &[usize]) -> Space<'static> {
        self.with_rows(self.points.select(rows), rows.iter().copied())
    }

    /// All the rows in another order, copied in parallel.
    pub fn reordered(&self, order: &[u32]) -> Result<Space<'static>> {
        let columns = self.points.columns();
        let points = with_matrix!(&self.points, matrix => {
            let mut values = zeroed(order.len() * columns)?;
            parallel::for_each(order.chunks(STRIDE).zip(values.chunks_mut(STRIDE * columns)), |(rows, out)| {
                let source = flat(matrix);
                for (&row, out) in rows.iter().zip(out.chunks_mut(columns)) {
                    out.copy_from_slice(&source[row as usize * columns..][..columns]);
                }
            });
            Array2::from_shape_vec((order.len(), columns), values).expect("one row each").into()
        });
        Ok(self.with_rows(points, order.iter().map(|&row| row as usize)))
    }

    fn with_rows(&self, points: Points<'static>, rows: impl Iterator<Item = usize>) -> Space<'static> {
        let lengths = rows.map_while(|row| self.lengths.get(row).copied()).collect();
        Space { points, lengths, low: self.low.clone(), high: self.high.clone(), ..*self }
    }

    /// The rows of `first`, then these.
    pub fn preceded_by(&self, first: Points) -> Result<Space<'static>> {
        let found = self.input_columns();
        if first.columns() != found {
            return Err(Error::ColumnMismatch { expected: first.columns(), found });
        }
        let first = Space::new(first, self.metric)?;
        if first.len() + self.len() > MAX_ROWS {
            return Err(Error::TooManyRows(first.len() + self.len()));
        }
        // Rows of mixed precision are widened before they are joined.
        let copies = if first.row_bytes() == self.row_bytes() { 1 } else { 2 };
        afford(first.len() + self.len(), copies * first.row_bytes().max(self.row_bytes()))?;
        Space::from_vectors(first.points.followed_by(&self.points).into_row_major()?, self.metric)
    }

    pub fn len(&self) -> usize {
        self.points.rows()
    }

    /// The number of coordinates, which need not be the number of stored columns.
    pub fn dims(&self) -> usize {
        self.low.len()
    }

    /// What a copy of one row takes.
    pub fn row_bytes(&self) -> usize {
        self.points.row_bytes() + if self.lengths.is_empty() { 0 } else { size_of::<RowLength>() }
    }

    /// The number of columns that the caller gave.
    pub fn input_columns(&self) -> usize {
        if self.metric.is_spherical() { 2 } else { self.points.columns() }
    }

    pub fn norm(&self) -> Norm {
        self.metric.norm()
    }

    /// The least and greatest value that each coordinate can have.
    pub fn bounds(&self) -> impl Iterator<Item = (f64, f64)> {
        self.low.iter().copied().zip(self.high.iter().copied())
    }

    pub fn largest_coordinate(&self) -> f64 {
        Norm::Largest.sum(self.low.iter().chain(&self.high).copied())
    }

    /// A bound on every point's length that is tighter than its box, where the metric gives one.
    pub fn largest_length(&self) -> Option<f64> {
        (self.metric == Metric::Cosine).then_some(1.0)
    }

    /// The length beyond which distance grows no more: that to the antipode, on the sphere.
    #[cfg(feature = "gpu")]
    pub fn longest_length(&self) -> f64 {
        if self.metric.is_spherical() { 2.0 } else { f64::INFINITY }
    }

    /// Whether every coordinate is an f32, up to a power of two.
    pub fn is_single_precision(&self) -> bool {
        matches!(self.points, Points::F32(_)) && self.lengths.is_empty()
    }

    /// Whether some pairs have a sum of exactly 2 by definition, which their coordinates give only
    /// to within rounding.
    pub fn has_zero_rows(&self) -> bool {
        self.has_zero_rows
    }

    pub fn is_zero_row(&self, row: usize) -> bool {
        self.has_zero_rows && self.lengths[row].is_zero()
    }

    #[inline(always)]
    pub fn prefetch(&self, rows: &[u32]) {
        let columns = self.points.columns();
        with_matrix!(&self.points, matrix => {
            let values = flat(matrix);
            rows.iter().for_each(|&row| prefetch(&values[row as usize * columns]));
        });
    }

    /// Does as [`Self::gather`] for the rows from `first` on, in a loop that vectorises. Returns false
    /// unless the coordinates are `DIMS` stored columns.
    #[inline(always)]
    pub fn gather_run<const DIMS: usize>(&self, first: usize, axis: usize, out: &mut [f64]) -> bool {
        let is_plain = self.points.columns() == DIMS && self.lengths.is_empty();
        if is_plain {
            with_matrix!(&self.points, matrix => {
                for (out, row) in out.iter_mut().zip(&flat(matrix).as_chunks::<DIMS>().0[first..]) {
                    *out = row[axis].widen() * self.scale;
                }
            });
        }
        is_plain
    }

    /// Writes coordinate `axis` of `rows[i]` to `out[i]`.
    #[inline(always)]
    pub fn gather(&self, rows: &[u32], axis: usize, out: &mut [f64]) {
        let columns = self.points.columns();
        if axis < columns {
            with_matrix!(&self.points, matrix => {
                let values = &flat(matrix)[axis..];
                for (out, &row) in out.iter_mut().zip(rows) {
                    *out = values[row as usize * columns].widen() * self.scale;
                }
            });
        }
        if !self.lengths.is_empty() {
            for (out, &row) in out.iter_mut().zip(rows) {
                let length = self.lengths[row as usize];
                *out = if axis < columns { length.unit(*out) } else { length.is_zero().into() };
            }
        }
    }

    /// Writes one row's coordinates to `out`.
    #[inline(always)]
    pub fn coordinates(&self, row: usize, out: &mut [f64]) {
        let columns = self.points.columns();
        with_matrix!(&self.points, matrix => {
            for (out, value) in out.iter_mut().zip(&flat(matrix)[row * columns..][..columns]) {
                *out = value.widen() * self.scale;
            }
        });
        if let Some(&length) = self.lengths.get(row) {
            out[..columns].iter_mut().for_each(|out| *out = length.unit(*out));
            out[columns..].fill(length.is_zero().into());
        }
    }

    /// The exact sum for two rows, of which their distance is an increasing function.
    #[inline]
    pub fn sum(&self, a: usize, b: usize) -> f64 {
        with_matrix!(&self.points, matrix => self.sum_in(flat(matrix), matrix.ncols(), self.norm(), a, b))
    }

    /// Gives `take` the exact sum from one row to each of some others.
    #[inline(always)]
    pub fn sums(&self, a: usize, others: &[u32], mut take: impl FnMut(u32, f64)) {
        with_matrix!(&self.points, matrix => {
            let values = flat(matrix);
            // Naming the common cases lets the compiler unroll them.
            macro_rules! each {
                ($columns:expr, $norm:expr) => {
                    for &b in others {
                        take(b, self.sum_in(values, $columns, $norm, a, b as usize));
                    }
                };
            }
            match (matrix.ncols(), self.norm()) {
                (2, Norm::Squared) => each!(2, Norm::Squared),
                (3, Norm::Squared) => each!(3, Norm::Squared),
                (columns, norm) => each!(columns, norm),
            }
        })
    }

    #[inline(always)]
    fn sum_in<T: Value>(&self, values: &[T], columns: usize, norm: Norm, a: usize, b: usize) -> f64 {
        let row = |row: usize| values[row * columns..][..columns].iter().map(|x| x.widen());
        let (pairs, scale) = (row(a).zip(row(b)), self.scale);
        match (self.lengths.get(a), self.lengths.get(b)) {
            (Some(u), Some(v)) if u.is_zero() != v.is_zero() => 2.0,
            (Some(u), Some(v)) => norm.sum(pairs.map(|(p, q)| u.unit(p) - v.unit(q))),
            _ => norm.sum(pairs.map(|(p, q)| p * scale - q * scale)),
        }
    }

    #[inline]
    pub fn distance_of(&self, sum: f64) -> f64 {
        self.metric.distance(sum) / self.scale
    }

    #[inline]
    pub fn distance(&self, a: usize, b: usize) -> f64 {
        self.distance_of(self.sum(a, b))
    }

    /// The distance for a sum that is to be reported, refused if over- or underflow has spoilt it.
    #[inline(always)]
    pub fn reported_distance(&self, a: usize, b: usize, sum: f64) -> Result<f64> {
        let distance = self.distance_of(sum);
        let underflowed =
            sum < power_of_two(-2 * SAFE_EXPONENT - 60) && self.are_unequal_under_euclidean(a, b);
        if underflowed || distance.is_infinite() { Err(Error::RangeTooWide) } else { Ok(distance) }
    }

    #[cold]
    fn are_unequal_under_euclidean(&self, a: usize, b: usize) -> bool {
        self.metric == Metric::Euclidean
            && (0..self.dims()).any(|axis| self.points.get(a, axis) != self.points.get(b, axis))
    }

    /// The largest sum whose distance is at most `radius`.
    pub fn limit(&self, radius: f64) -> f64 {
        // Non-negative floats are ordered as their bits are.
        let (mut inside, mut outside) = (0, f64::INFINITY.to_bits());
        while outside - inside > 1 {
            let middle = inside + (outside - inside) / 2;
            if self.distance_of(f64::from_bits(middle)) <= radius {
                inside = middle;
            } else {
                outside = middle;
            }
        }
        f64::from_bits(inside)
    }
}

/// 2 to the given power, kept within the normal range.
pub(crate) const fn power_of_two(exponent: i32) -> f64 {
    let exponent = if exponent < -1022 {
        -1022
    } else if exponent > 1023 {
        1023
    } else {
        exponent
    };
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// floor(log2) of a normal number; −1023 for zero and denormals.
pub(crate) fn exponent(value: f64) -> i32 {
    (value.abs().to_bits() >> 52) as i32 - 1023
}

/// The power of two nearest to 1 that brings `length` into the safe range.
fn safe_scale(length: f64) -> f64 {
    let found = if length == 0.0 { 0 } else { exponent(length) };
    let denormal_room = if found == -1023 { 52 } else { 0 };
    power_of_two(found.clamp(-SAFE_EXPONENT, SAFE_EXPONENT) - found + denormal_room)
}

/// Each column's least and greatest value, or the first value that is not finite.
fn column_bounds(points: &Points) -> Result<(Vec<f64>, Vec<f64>)> {
    let columns = points.columns();
    if points.rows() == 0 {
        return Ok((vec![0.0; columns], vec![0.0; columns]));
    }
    // Several short rows count as one long one, so that the loop vectorises.
    let width = columns * 128usize.div_ceil(columns);
    let task = width * (16 * STRIDE / width).max(64);
    let (mut low, mut high) = (vec![f64::MAX; columns], vec![f64::MIN; columns]);
    with_matrix!(points, matrix => {
        let values = flat(matrix);
        for part in parallel::map(values.chunks(task), |part| finite_bounds(part, width)) {
            let Some((least, greatest)) = part else {
                let at = values.iter().position(|value| !value.finite()).unwrap_or_default();
                let (row, column) = (at / columns, at % columns);
                return Err(Error::NotFinite { row, column, value: values[at].widen() });
            };
            for (at, (least, greatest)) in least.into_iter().zip(greatest).enumerate() {
                low[at % columns] = low[at % columns].min(least.widen());
                high[at % columns] = high[at % columns].max(greatest.widen());
            }
        }
    });
    Ok((low, high))
}

fn finite_bounds<T: Value>(values: &[T], width: usize) -> Option<(Vec<T>, Vec<T>)> {
    let mut low = values[..width.min(values.len())].to_vec();
    let mut high = low.clone();
    let mut finite = true;
    for row in values.chunks(width) {
        for ((low, high), &value) in low.iter_mut().zip(&mut high).zip(row) {
            *low = if value < *low { value } else { *low };
            *high = if value > *high { value } else { *high };
            finite &= value.finite();
        }
    }
    finite.then_some((low, high))
}

fn row_lengths(points: &Points) -> Result<Vec<RowLength>> {
    let mut lengths = zeroed(points.rows())?;
    let columns = points.columns().max(1);
    let task = (4 * STRIDE).div_ceil(columns);
    with_matrix!(points, matrix => {
        let parts = lengths.chunks_mut(task).zip(flat(matrix).chunks(task * columns));
        parallel::for_each(parts, |(lengths, values)| {
            for (length, row) in lengths.iter_mut().zip(values.chunks(columns)) {
                *length = RowLength::of(row);
            }
        });
    });
    Ok(lengths)
}

fn unit_vectors(points: &Points, degrees: bool) -> Result<Array2<f64>> {
    if points.columns() != 2 && points.rows() > 0 {
        return Err(Error::NotLatitudeLongitude(points.columns()));
    }
    let (pole, turn) = if degrees { (90.0, 360.0) } else { (FRAC_PI_2, TAU) };
    // The f32 nearest to π/2 lies above it, and still means the pole.
    let stored = |limit: f64| match points {
        Points::F32(_) => f64::from(limit as f32),
        Points::F64(_) => limit,
    };
    let radians = |angle: f64| if degrees { angle.to_radians() } else { angle };
    afford(points.rows(), size_of::<[f64; 3]>())?;
    let mut vectors: Vec<[f64; 3]> = zeroed(points.rows())?;
    let parts = parallel::map(vectors.chunks_mut(STRIDE / 4).enumerate(), |(part, vectors)| {
        for (row, vector) in (part * STRIDE / 4..).zip(vectors) {
            let (latitude, longitude) = (points.get(row, 0), points.get(row, 1));
            if latitude.abs() > stored(pole) {
                return Err(Error::LatitudeOutOfRange { row, value: latitude, limit: pole });
            }
            if longitude.abs() > stored(turn) {
                return Err(Error::LongitudeOutOfRange { row, value: longitude, limit: turn });
            }
            let (z, across) = radians(latitude).sin_cos();
            let (sin, cos) = radians(longitude).sin_cos();
            *vector = [across * cos, across * sin, z];
        }
        Ok(())
    });
    parts.into_iter().collect::<Result<()>>()?;
    Ok(vectors.into())
}
