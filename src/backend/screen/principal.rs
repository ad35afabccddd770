//! Leading principal axes, by subspace iteration on a sample.
//!
//! They need not be accurate: any basis gives a lower bound on distance once its stretch is known.

use fearless_simd::{Level, dispatch};
use ndarray::{Array2, ArrayView2, Axis, s};

use crate::runtime::parallel;

const ITERATIONS: usize = 2;

/// Nearly orthonormal axes, those of most variance first.
#[derive(Clone)]
pub(crate) struct Basis {
    /// One axis a column, which is the arrangement that a matrix product packs fastest.
    pub columns: Array2<f32>,
    stretch: f64,
}

/// Folds a term of each pair of values in 16 independent totals, so that the loop vectorises.
#[inline(always)]
pub(super) fn fold_pairs(
    a: &[f32],
    b: &[f32],
    term: impl Fn(f32, f32) -> f32,
    join: impl Fn(f32, f32) -> f32,
) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<16>(), b.as_chunks::<16>());
    let mut totals = [0.0; 16];
    for (a, b) in a.iter().zip(b) {
        totals = std::array::from_fn(|at| join(totals[at], term(a[at], b[at])));
    }
    totals.into_iter().chain(a_rest.iter().zip(b_rest).map(|(&a, &b)| term(a, b))).fold(0.0, join)
}

#[inline(always)]
pub(super) fn dot(a: &[f32], b: &[f32]) -> f32 {
    fold_pairs(a, b, |a, b| a * b, |a, b| a + b)
}

pub(super) fn row_slices<'a>(matrix: ArrayView2<'a, f32>) -> impl Iterator<Item = &'a [f32]> {
    matrix.into_outer_iter().map(|row| row.to_slice().expect("rows are contiguous"))
}

/// `a · b`, with the rows of `a` shared among the threads.
fn product(a: ArrayView2<f32>, b: ArrayView2<f32>) -> Array2<f32> {
    let mut out = Array2::zeros((a.nrows(), b.ncols()));
    let part = a.nrows().div_ceil(parallel::threads()).max(32);
    let parts = a.axis_chunks_iter(Axis(0), part).zip(out.axis_chunks_iter_mut(Axis(0), part));
    parallel::for_each(parts, |(a, mut out)| ndarray::linalg::general_mat_mul(1.0, &a, &b, 0.0, &mut out));
    out
}

impl Basis {
    /// `sample` has at least `count` rows.
    pub fn fit(sample: ArrayView2<f32>, count: usize, level: Level) -> Self {
        // Coordinates are below 2^41, and their products below must stay within f32's range.
        let mut sample = &sample * 2f32.powi(-36);
        sample -= &(sample.sum_axis(Axis(0)) / sample.nrows() as f32);
        let mut axes = sample.slice(s![..count, ..]).to_owned();
        for _ in 0..ITERATIONS {
            axes = product(product(sample.view(), axes.t()).t(), sample.view());
            let (dims, values) = (axes.ncols(), axes.as_slice_mut().expect("a new array is contiguous"));
            dispatch!(level, _ => orthonormalise(values, dims));
        }
        // By Gershgorin, no eigenvalue of A·Aᵀ exceeds its largest absolute row sum. Each entry,
        // computed in f32 from rows of length about 1, is within d·2^−23 of the truth.
        let entry_error = axes.ncols() as f64 * f64::from(f32::EPSILON);
        let gram = product(axes.view(), axes.t()).mapv(|entry| f64::from(entry.abs()) + entry_error);
        let stretch = gram.sum_axis(Axis(1)).fold(0.0, |largest: f64, &sum| largest.max(sum)).sqrt();
        Self { columns: axes.t().as_standard_layout().into_owned(), stretch }
    }

    pub fn leading(&self, count: usize) -> Self {
        Self { columns: self.columns.slice(s![.., ..count]).to_owned(), ..*self }
    }

    /// No projected difference is longer than this times the difference.
    pub fn stretch(&self) -> f64 {
        self.stretch
    }

    pub fn project(&self, rows: ArrayView2<f32>) -> Array2<f32> {
        rows.dot(&self.columns)
    }

    /// A bound on how far rounding moves the projection of any of these rows: each of its values is
    /// a dot product of d terms, within d·2^−24 of the product of the lengths, to first order.
    pub fn error(&self, rows: ArrayView2<f32>) -> f64 {
        let longest = row_slices(rows).map(|row| dot(row, row)).fold(0.0, f32::max);
        let relative =
            self.columns.nrows() as f64 * f64::from(f32::EPSILON) * (self.columns.ncols() as f64).sqrt();
        // The constant covers underflow.
        relative * self.stretch * f64::from(longest).sqrt() + 1e-18
    }
}

/// Gram–Schmidt. A row that adds nothing new becomes zero.
#[inline(always)]
fn orthonormalise(axes: &mut [f32], dims: usize) {
    for start in (0..axes.len()).step_by(dims) {
        let (done, axis) = axes[..start + dims].split_at_mut(start);
        let original = dot(axis, axis).sqrt();
        let mut length = original;
        // A second pass restores what cancellation lost in the first.
        for _ in 0..2 {
            let before = length;
            for earlier in done.chunks(dims) {
                let overlap = dot(earlier, axis);
                axis.iter_mut().zip(earlier).for_each(|(value, earlier)| *value -= overlap * earlier);
            }
            length = dot(axis, axis).sqrt();
            if length > before / 64.0 {
                break;
            }
        }
        let scale = if length > 1e-6 * original && length > 1e-15 { length.recip() } else { 0.0 };
        axis.iter_mut().for_each(|value| *value *= scale);
    }
}
