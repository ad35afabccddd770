//! The work behind each [`super::metric::Transform`]: unit rows for cosine, and unit vectors for places.

use ndarray::Array2;

use super::metric::Norm;
use super::points::{Points, Value, flat, with_matrix};
use super::powers::{power_of_two, scale_to_one};
use crate::runtime::memory::zeroed;
use crate::runtime::parallel::{self, TASK_SIZE};
use crate::runtime::{Error, Result};

/// What turns a row's values into those of the same direction at length 1.
#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(super) struct RowLength {
    /// A power of two, applied first so that the length neither overflows nor underflows.
    scale: f64,
    length: f64,
}

impl RowLength {
    pub fn of<T: Value>(row: &[T]) -> Self {
        let length = |scale| Norm::Squared.reduce(row.iter().map(|x| x.widen() * scale)).sqrt();
        let plain = length(1.0);
        if (power_of_two(-450)..power_of_two(451)).contains(&plain) {
            return Self { scale: 1.0, length: plain };
        }
        let scale = scale_to_one(Norm::Largest.reduce(row.iter().map(|x| x.widen())));
        Self { scale, length: length(scale) }
    }

    pub fn is_zero(self) -> bool {
        self.length == 0.0
    }

    #[inline(always)]
    pub fn unit(self, value: f64) -> f64 {
        if self.is_zero() { 0.0 } else { value * self.scale / self.length }
    }
}

pub(super) fn row_lengths(points: &Points) -> Result<Vec<RowLength>> {
    let mut lengths = zeroed(points.rows())?;
    let columns = points.columns().max(1);
    let task = (4 * TASK_SIZE).div_ceil(columns);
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

/// `half_turn` is 180 for degrees, and π for radians.
pub(super) fn unit_vectors(points: &Points, half_turn: f64) -> Result<Array2<f64>> {
    if points.columns() != 2 && points.rows() > 0 {
        return Err(Error::NotLatitudeLongitude(points.columns()));
    }
    let (pole, turn) = (half_turn / 2.0, half_turn * 2.0);
    // The f32 nearest to π/2 lies above it, and still means the pole.
    let stored = |limit: f64| if points.as_f32().is_some() { f64::from(limit as f32) } else { limit };
    let radians = |angle: f64| angle * (std::f64::consts::PI / half_turn);
    let mut vectors: Vec<[f64; 3]> = zeroed(points.rows())?;
    let parts = parallel::map(vectors.chunks_mut(TASK_SIZE / 4).enumerate(), |(part, vectors)| {
        for (row, vector) in (part * TASK_SIZE / 4..).zip(vectors) {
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
