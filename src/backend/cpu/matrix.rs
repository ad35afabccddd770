//! Exact blocks of the distance matrix.

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use crate::geometry::metric::Norm;
use crate::geometry::space::Space;
use crate::runtime::{Result, parallel};

/// Columns that are measured together, each still in the exact function's order.
const WIDTH: usize = 32;

pub(super) fn fill(
    space: &Space,
    level: Level,
    rows: Range<usize>,
    columns: Range<usize>,
    out: &mut [f64],
) -> Result<()> {
    let columns: Vec<u32> = columns.map(|column| column as u32).collect();
    let tiny = space.norm().reduced_of_length(space.tiny_length());
    let strips = parallel::map(columns.chunks(WIDTH), |columns| {
        let mut strip = vec![[0.0; WIDTH]; space.dims()];
        strip.iter_mut().enumerate().for_each(|(axis, values)| space.gather(columns, axis, values));
        strip
    });
    parallel::try_for_each(rows.zip(out.chunks_mut(columns.len())), |(row, out)| {
        let mut point = vec![0.0; space.dims()];
        space.coordinates(row, &mut point);
        for ((strip, columns), out) in strips.iter().zip(columns.chunks(WIDTH)).zip(out.chunks_mut(WIDTH)) {
            let results = dispatch!(level, _ => match space.norm() {
                Norm::Squared => measure(Norm::Squared, &point, strip),
                Norm::Absolute => measure(Norm::Absolute, &point, strip),
                Norm::Largest => measure(Norm::Largest, &point, strip),
            });
            for ((out, &column), reduced) in out.iter_mut().zip(columns).zip(results) {
                // The exact function has rules of its own for zero rows and for tiny distances.
                let is_special =
                    space.is_zero_row(row) || space.is_zero_row(column as usize) || reduced < tiny;
                let reduced = if is_special { space.reduced(row, column as usize) } else { reduced };
                *out = space.checked_distance_of(reduced)?;
            }
        }
        Ok(())
    })
}

#[inline(always)]
fn measure(norm: Norm, point: &[f64], strip: &[[f64; WIDTH]]) -> [f64; WIDTH] {
    let mut reduced = [0.0; WIDTH];
    for (value, others) in point.iter().zip(strip) {
        for (total, other) in reduced.iter_mut().zip(others) {
            *total = norm.add(*total, value - other);
        }
    }
    reduced
}
