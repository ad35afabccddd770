//! Checked points under a metric: their coordinates, and the exact distances between them.

use std::sync::OnceLock;

use ndarray::Array2;

use super::checks::{check_shape, column_bounds};
use super::exact::{LARGEST_EXPONENT, Row, Ruler, TINY_LENGTH};
use super::metric::{Metric, Norm, Transform};
use super::points::{Points, Value, flat, with_matrix};
use super::powers::{exponent, power_of_two};
use super::transforms::{RowLength, row_lengths, unit_vectors};
use crate::runtime::memory::{collected, copied, prefetch, zeroed};
use crate::runtime::parallel::{self, TASK_SIZE};
use crate::runtime::{Error, Result};

pub(crate) struct Space<'a> {
    /// Row-major. Latitudes and longitudes have already been turned into unit vectors.
    points: Points<'a>,
    metric: Metric,
    ruler: Ruler,
    /// One a row for cosine, else empty.
    lengths: Vec<RowLength>,
    /// Under cosine, a zero row is the unit vector along one extra axis.
    has_zero_axis: bool,
    /// Bounds on each stored column, before scaling; under cosine, on each coordinate.
    low: Vec<f64>,
    high: Vec<f64>,
    smallest_step: OnceLock<f64>,
}

impl<'a> Space<'a> {
    pub fn new(points: Points<'a>, metric: Metric) -> Result<Self> {
        check_shape(&points)?;
        let mut points = points.into_row_major()?;
        let (mut low, mut high) = column_bounds(&points)?;
        let mut lengths = Vec::new();
        match metric.definition().transform {
            Transform::Plain => {}
            Transform::UnitLength => {
                lengths = row_lengths(&points)?;
                low.fill(-1.0);
                high.fill(1.0);
            }
            Transform::Sphere { half_turn } => {
                points = unit_vectors(&points, half_turn)?.into();
                (low, high) = column_bounds(&points)?;
            }
        }
        let ruler = Ruler::new(metric, Norm::Largest.reduce(low.iter().chain(&high).copied()));
        let smallest_step = OnceLock::new();
        let mut space =
            Self { points, metric, ruler, lengths, has_zero_axis: false, low, high, smallest_step };
        if space.lengths.iter().any(|length| length.is_zero()) {
            space.add_zero_axis();
        }
        Ok(space)
    }

    fn add_zero_axis(&mut self) {
        if !std::mem::replace(&mut self.has_zero_axis, true) {
            self.low.push(-1.0);
            self.high.push(1.0);
        }
    }

    pub fn check_columns(&self, queries: &Space) -> Result<()> {
        let (expected, found) = (self.input_columns(), queries.input_columns());
        if expected == found { Ok(()) } else { Err(Error::ColumnMismatch { expected, found }) }
    }

    /// Gives some queries this space's scale and axes. `radius` is that of the search, if it has one. Returns
    /// the queries, and a changed view of this space if it needs another scale or the zero axis.
    pub fn admit<'q>(
        &self,
        mut queries: Space<'q>,
        radius: Option<f64>,
    ) -> Result<(Space<'q>, Option<Space<'_>>)> {
        self.check_columns(&queries)?;
        let mut scale = self.ruler.scale;
        if self.ruler.is_scaled() && queries.largest_value() * scale >= power_of_two(LARGEST_EXPONENT + 48) {
            scale = queries.ruler.scale;
        }
        queries.ruler.scale = radius.map_or(Ok(scale), |radius| self.scale_for(radius, scale, &queries))?;
        if self.has_zero_axis {
            queries.add_zero_axis();
        }
        if (queries.ruler, queries.has_zero_axis) == (self.ruler, self.has_zero_axis) {
            return Ok((queries, None));
        }
        let mut changed = self.at_scale(queries.ruler.scale)?;
        if queries.has_zero_axis {
            changed.add_zero_axis();
        }
        Ok((queries, Some(changed)))
    }

    /// The same points at another scale, where a kernel could not judge a distance near `radius` at this one.
    pub fn rescaled_for(&self, radius: f64) -> Result<Option<Space<'_>>> {
        let scale = self.scale_for(radius, self.ruler.scale, self)?;
        (scale != self.ruler.scale).then(|| self.at_scale(scale)).transpose()
    }

    /// The least scale from `scale` up at which `radius` is well above [`TINY_LENGTH`].
    fn scale_for(&self, radius: f64, scale: f64, queries: &Space) -> Result<f64> {
        if !self.ruler.is_scaled() || radius * scale >= 1024.0 * TINY_LENGTH {
            return Ok(scale);
        }
        // Radius 0 asks for equal rows, so even the smallest difference must not underflow.
        let wanted = if radius == 0.0 { self.smallest_step().min(queries.smallest_step()) } else { radius };
        // The factor of 2^64 gives a denormal an exponent.
        let magnitude = exponent(wanted.min(1e200) * power_of_two(64)) - 64;
        let scale = scale.max(power_of_two(exponent(1024.0 * TINY_LENGTH) - magnitude));
        // A square that overflows is rightly beyond the radius, but a difference must stay finite.
        let widest = self.largest_value().max(queries.largest_value()) * scale * 2.0;
        if widest.is_finite() { Ok(scale) } else { Err(Error::RangeTooWide) }
    }

    /// The gap between floats at the smallest non-zero magnitude stored. Unequal values differ by at least
    /// this.
    fn smallest_step(&self) -> f64 {
        *self.smallest_step.get_or_init(|| {
            let smallest = with_matrix!(self.points, matrix => {
                matrix.iter().map(|x| x.widen().abs()).filter(|&x| x > 0.0).fold(f64::MAX, f64::min)
            });
            smallest - smallest.next_down()
        })
    }

    /// What tells apart the views of some points that [`Self::admit`] gives: their scale and their axes.
    pub fn view_key(&self) -> (f64, usize) {
        (self.ruler.scale, self.dims())
    }

    /// The same points, borrowed.
    pub fn view(&self) -> Result<Space<'_>> {
        self.at_scale(self.ruler.scale)
    }

    fn at_scale(&self, scale: f64) -> Result<Space<'_>> {
        let (lengths, low, high) = (copied(&self.lengths)?, copied(&self.low)?, copied(&self.high)?);
        Ok(Space {
            points: self.points.view(),
            ruler: Ruler { scale, ..self.ruler },
            lengths,
            low,
            high,
            smallest_step: self.smallest_step.clone(),
            ..*self
        })
    }

    /// A copy of the given rows as a space of their own, with the same distances.
    pub fn select(&self, rows: &[u32]) -> Result<Space<'static>> {
        let columns = self.points.columns();
        let points = with_matrix!(self.points, matrix => {
            let (source, mut values) = (flat(matrix), zeroed(rows.len() * columns)?);
            let tasks = rows.chunks(TASK_SIZE).zip(values.chunks_mut(TASK_SIZE * columns.max(1)));
            parallel::for_each(tasks, |(rows, out)| {
                for (&row, out) in rows.iter().zip(out.chunks_mut(columns)) {
                    out.copy_from_slice(&source[row as usize * columns..][..columns]);
                }
            });
            Array2::from_shape_vec((rows.len(), columns), values).expect("one row each").into()
        });
        let with_lengths = if self.lengths.is_empty() { &[] } else { rows };
        let lengths = collected(with_lengths.iter().map(|&row| self.lengths[row as usize]))?;
        let (low, high) = (copied(&self.low)?, copied(&self.high)?);
        Ok(Space { points, lengths, low, high, smallest_step: OnceLock::new(), ..*self })
    }

    pub fn len(&self) -> usize {
        self.points.rows()
    }

    /// The number of coordinates, which need not be the number of stored columns.
    pub fn dims(&self) -> usize {
        self.low.len()
    }

    /// The bytes that a copy of one row takes.
    pub fn row_bytes(&self) -> usize {
        self.points.row_bytes() + if self.lengths.is_empty() { 0 } else { size_of::<RowLength>() }
    }

    /// The number of columns that the caller gave.
    pub fn input_columns(&self) -> usize {
        match self.transform() {
            Transform::Plain | Transform::UnitLength => self.points.columns(),
            Transform::Sphere { .. } => 2,
        }
    }

    pub fn metric(&self) -> Metric {
        self.metric
    }

    pub fn transform(&self) -> Transform {
        self.ruler.definition.transform
    }

    #[inline(always)]
    pub fn norm(&self) -> Norm {
        self.ruler.definition.norm
    }

    /// The least and greatest value that each coordinate can have.
    pub fn bounds(&self) -> impl Iterator<Item = (f64, f64)> {
        self.low.iter().zip(&self.high).map(|(low, high)| (low * self.ruler.scale, high * self.ruler.scale))
    }

    fn largest_value(&self) -> f64 {
        Norm::Largest.reduce(self.low.iter().chain(&self.high).copied())
    }

    /// A bound on every point's length that is tighter than its box, where the metric gives one.
    pub fn point_length_bound(&self) -> Option<f64> {
        (self.transform() == Transform::UnitLength).then_some(1.0)
    }

    /// The length beyond which distance grows no more: that to the antipode, on the sphere.
    #[cfg(feature = "gpu")]
    pub fn antipode_length(&self) -> f64 {
        match self.transform() {
            Transform::Plain | Transform::UnitLength => f64::INFINITY,
            Transform::Sphere { .. } => 2.0,
        }
    }

    /// Pairs nearer than this length are measured at a scale of their own, so a kernel cannot rank them.
    pub fn tiny_length(&self) -> f64 {
        if self.ruler.is_scaled() { TINY_LENGTH } else { 0.0 }
    }

    /// Whether every coordinate is an f32, up to a power of two.
    pub fn is_single_precision(&self) -> bool {
        self.points.as_f32().is_some() && self.lengths.is_empty()
    }

    /// The stored values, row after row, if they are f32 and [`Self::factor`] turns them into the
    /// coordinates.
    #[cfg(feature = "gpu")]
    pub fn stored_f32(&self) -> Option<&[f32]> {
        self.points.as_f32().filter(|_| !self.has_zero_axis)?.to_slice()
    }

    /// What multiplies a row's stored values, to within the rounding of a division.
    #[cfg(feature = "gpu")]
    pub fn factor(&self, row: usize) -> f64 {
        self.lengths.get(row).map_or(self.ruler.scale, |length| length.unit(1.0))
    }

    /// Whether some pairs have a reduced distance of exactly 2 by definition, which their coordinates
    /// give only to within rounding.
    pub fn has_zero_rows(&self) -> bool {
        self.has_zero_axis
    }

    pub fn is_zero_row(&self, row: usize) -> bool {
        self.has_zero_axis && self.lengths[row].is_zero()
    }

    /// Starts to bring some rows into the cache.
    #[inline(always)]
    pub fn prefetch(&self, rows: &[u32]) {
        let columns = self.points.columns();
        with_matrix!(self.points, matrix => {
            let values = flat(matrix);
            rows.iter().for_each(|&row| prefetch(&values[row as usize * columns]));
        });
    }

    /// Like [`Self::gather`] for the consecutive rows from `first` on, but in a loop that vectorises. It
    /// does nothing and returns false unless the coordinates are `DIMS` stored columns.
    #[inline(always)]
    pub fn gather_run<const DIMS: usize>(&self, first: usize, axis: usize, out: &mut [f64]) -> bool {
        let is_plain = self.points.columns() == DIMS && self.lengths.is_empty();
        if is_plain {
            with_matrix!(self.points, matrix => {
                for (out, row) in out.iter_mut().zip(&flat(matrix).as_chunks::<DIMS>().0[first..]) {
                    *out = row[axis].widen() * self.ruler.scale;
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
            with_matrix!(self.points, matrix => {
                let values = &flat(matrix)[axis..];
                for (out, &row) in out.iter_mut().zip(rows) {
                    *out = values[row as usize * columns].widen() * self.ruler.scale;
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
        with_matrix!(self.points, matrix => {
            for (out, value) in out.iter_mut().zip(&flat(matrix)[row * columns..][..columns]) {
                *out = value.widen() * self.ruler.scale;
            }
        });
        if let Some(&length) = self.lengths.get(row) {
            out[..columns].iter_mut().for_each(|out| *out = length.unit(*out));
            out[columns..].fill(length.is_zero().into());
        }
    }

    #[inline(always)]
    fn row<'v, T>(&'v self, values: &'v [T], columns: usize, row: usize) -> Row<'v, T> {
        (&values[row * columns..][..columns], self.lengths.get(row))
    }

    /// The exact reduced distance between two of these rows.
    #[inline]
    pub fn reduced(&self, a: usize, b: usize) -> f64 {
        with_matrix!(self.points, matrix => {
            let row = |row| self.row(flat(matrix), matrix.ncols(), row);
            self.ruler.reduced(self.norm(), row(a), row(b))
        })
    }

    /// The exact reduced distance from one of these rows to a row of `indexed`, which is this space or
    /// one that has admitted it.
    #[inline]
    pub fn reduced_to(&self, query: usize, indexed: &Space, row: usize) -> f64 {
        with_matrix!(self.points, queries => with_matrix!(indexed.points, rows => {
            let (a, b) = (self.row(flat(queries), rows.ncols(), query), indexed.row(flat(rows), rows.ncols(), row));
            self.ruler.reduced(self.norm(), a, b)
        }))
    }

    /// Gives `take` each of some rows of `indexed`, with what [`Self::reduced_to`] would return for it.
    #[inline(always)]
    pub fn each_reduced_to(
        &self,
        query: usize,
        indexed: &Space,
        rows: &[u32],
        mut take: impl FnMut(u32, f64),
    ) {
        with_matrix!(self.points, queries => with_matrix!(indexed.points, matrix => {
            let values = flat(matrix);
            // Constants for the common cases let the compiler unroll them.
            macro_rules! each {
                ($rows:expr, $columns:expr, $norm:expr) => {{
                    let from = self.row(flat(queries), $columns, query);
                    for &row in $rows {
                        take(row, self.ruler.reduced($norm, from, indexed.row(values, $columns, row as usize)));
                    }
                }};
            }
            match (matrix.ncols(), self.norm()) {
                (2, Norm::Squared) => each!(rows, 2, Norm::Squared),
                (3, Norm::Squared) => each!(rows, 3, Norm::Squared),
                (columns @ 16.., Norm::Squared) => {
                    let (from, (fours, rest)) = (self.row(flat(queries), columns, query), rows.as_chunks::<4>());
                    for four in fours {
                        let others = four.map(|row| indexed.row(values, columns, row as usize));
                        let reduced = self.ruler.reduced_to_each(Norm::Squared, from, others);
                        four.iter().zip(reduced).for_each(|(&row, reduced)| take(row, reduced));
                    }
                    each!(rest, columns, Norm::Squared)
                }
                (columns, norm) => each!(rows, columns, norm),
            }
        }))
    }

    #[inline]
    pub fn distance(&self, a: usize, b: usize) -> f64 {
        self.distance_of(self.reduced(a, b))
    }

    #[inline]
    pub fn distance_of(&self, reduced: f64) -> f64 {
        self.ruler.distance_of(reduced)
    }

    /// A distance that is to be reported, refused if overflow or underflow has spoilt it.
    #[inline(always)]
    pub fn checked_distance_of(&self, reduced: f64) -> Result<f64> {
        self.ruler.checked_distance_of(reduced)
    }

    /// The *limit* of a radius: the largest reduced distance whose distance is within it.
    pub fn limit(&self, radius: f64) -> f64 {
        self.ruler.limit(radius)
    }
}
