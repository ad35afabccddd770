//! Leading principal axes, by subspace iteration on a sample.
//!
//! They need not be accurate: any basis gives a lower bound on distance once its stretch is known.

use ndarray::{Array2, ArrayView2, Axis, s};

use crate::parallel;

const ITERATIONS: usize = 2;

/// Nearly orthonormal axes, the most telling first.
#[derive(Clone)]
pub(super) struct Basis {
    /// One a column, which is the layout that a matrix product packs fastest.
    columns: Array2<f32>,
    stretch: f64,
}

#[inline(always)]
pub(super) fn dot(a: &[f32], b: &[f32]) -> f32 {
    ndarray::aview1(a).dot(&ndarray::aview1(b))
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
    pub fn fit(mut sample: Array2<f32>, count: usize) -> Self {
        let mean = sample.sum_axis(Axis(0)) / sample.nrows() as f32;
        sample -= &mean;
        // Products of values near 1 stay within f32's range.
        sample /= sample.fold(f32::MIN_POSITIVE, |largest, value| largest.max(value.abs()));
        let mut axes = sample.slice(s![..count, ..]).to_owned();
        for _ in 0..ITERATIONS {
            axes = product(product(sample.view(), axes.t()).t(), sample.view());
            orthonormalise(&mut axes);
        }
        // By Gershgorin, no eigenvalue of A·Aᵀ exceeds its largest absolute row sum. Each entry,
        // computed in f32 from rows of length about 1, is within d·2^−23 of the truth.
        let entry_error = axes.ncols() as f64 * f64::from(f32::EPSILON);
        let gram = axes.dot(&axes.t()).mapv(|entry| f64::from(entry.abs()) + entry_error);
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
        let longest = rows.rows().into_iter().fold(0.0, |longest: f32, row| longest.max(row.dot(&row)));
        let relative =
            self.columns.nrows() as f64 * f64::from(f32::EPSILON) * (self.columns.ncols() as f64).sqrt();
        // The constant covers underflow.
        relative * self.stretch * f64::from(longest).sqrt() + 1e-18
    }
}

/// Gram–Schmidt. A row that adds nothing new becomes zero.
fn orthonormalise(axes: &mut Array2<f32>) {
    for index in 0..axes.nrows() {
        let (done, mut rest) = axes.view_mut().split_at(Axis(0), index);
        let mut axis = rest.row_mut(0);
        let original = axis.dot(&axis).sqrt();
        let mut length = original;
        // A second pass restores what cancellation lost in the first.
        for _ in 0..2 {
            let before = length;
            for earlier in done.rows() {
                let overlap = earlier.dot(&axis);
                axis.scaled_add(-overlap, &earlier);
            }
            length = axis.dot(&axis).sqrt();
            if length > before / 64.0 {
                break;
            }
        }
        axis *= if length > 1e-6 * original && length > 1e-15 { length.recip() } else { 0.0 };
    }
}
