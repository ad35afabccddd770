//! Rows in the narrow frame, one after another, for the screen and for the f32 test behind it.

use fearless_simd::{Level, Simd, SimdBase, dispatch, f32x16};
use ndarray::ArrayView2;

use crate::geometry::metric::{Lanes, Norm};
use crate::geometry::space::Space;
use crate::index::Frame;
use crate::runtime::memory::{Aligned, zeroed};
use crate::runtime::{Result, parallel};

const VECTOR: usize = 16;

/// Each row is filled up with zeros to a whole number of vectors.
pub(crate) struct Coordinates {
    values: Aligned<f32>,
    pub stride: usize,
    dims: usize,
}

impl Coordinates {
    pub fn new(space: &Space, frame: &Frame, level: Level, rows: &[u32]) -> Result<Self> {
        let (dims, stride) = (space.dims(), space.dims().next_multiple_of(VECTOR));
        let mut values = Aligned::zeroed(rows.len() * stride)?;
        let task = (4 * parallel::TASK_SIZE).div_ceil(stride);
        parallel::try_for_each(rows.chunks(task).zip(values.chunks_mut(task * stride)), |(rows, out)| {
            let mut point = zeroed(dims)?;
            dispatch!(level, _ => for (&row, out) in rows.iter().zip(out.chunks_mut(stride)) {
                space.coordinates(row as usize, &mut point);
                frame.place_point(&point, out);
            });
            Ok(())
        })?;
        Ok(Self { values, stride, dims })
    }

    pub fn matrix(&self) -> ArrayView2<'_, f32> {
        let padded = ArrayView2::from_shape((self.values.len() / self.stride, self.stride), &self.values);
        padded.expect("one stride a row").slice_move(ndarray::s![.., ..self.dims])
    }

    #[inline(always)]
    fn row(&self, row: u32) -> &[[f32; VECTOR]] {
        self.values[row as usize * self.stride..][..self.stride].as_chunks().0
    }

    /// The reduced distance in f32 from one of these rows to one of `others`.
    #[inline]
    pub fn reduced(&self, level: Level, row: u32, others: &Self, other: u32) -> f32 {
        dispatch!(level, simd => squared_distance(simd, self.row(row), others.row(other)))
    }
}

#[inline(always)]
fn squared_distance<S: Simd>(simd: S, a: &[[f32; VECTOR]], b: &[[f32; VECTOR]]) -> f32 {
    // Two totals take turns, so that each addition need not wait for the last.
    let mut totals = [Lanes::<S, f32>(f32x16::splat(simd, 0.0)); 2];
    for (a, b) in a.iter().zip(b) {
        let difference = f32x16::load_array_ref(simd, a) - f32x16::load_array_ref(simd, b);
        totals = [totals[1], Norm::Squared.add(totals[0], Lanes(difference))];
    }
    (totals[0].0 + totals[1].0).reduce_sum()
}
