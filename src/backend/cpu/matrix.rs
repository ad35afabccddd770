//! Exact blocks of the distance matrix.

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use crate::geometry::metric::Norm;
use crate::geometry::space::Space;
use crate::runtime::{Result, parallel};

/// Columns whose sums advance together, each still in the exact function's order.
const WIDTH: usize = 32;

pub(super) fn fill(
    space: &Space,
    level: Level,
    rows: Range<usize>,
    columns: Range<usize>,
    out: &mut [f64],
) -> Result<()> {
    let columns: Vec<u32> = columns.map(|column| column as u32).collect();
    let strips = parallel::map(columns.chunks(WIDTH), |columns| {
        let mut strip = vec![[0.0; WIDTH]; space.dims()];
        strip.iter_mut().enumerate().for_each(|(axis, values)| space.gather(columns, axis, values));
        strip
    });
    parallel::try_for_each(rows.zip(out.chunks_mut(columns.len())), |(row, out)| {
        let mut point = vec![0.0; space.dims()];
        space.coordinates(row, &mut point);
        for ((strip, columns), out) in strips.iter().zip(columns.chunks(WIDTH)).zip(out.chunks_mut(WIDTH)) {
            let sums = dispatch!(level, _ => match space.norm() {
                Norm::Squared => sums(Norm::Squared, &point, strip),
                Norm::Absolute => sums(Norm::Absolute, &point, strip),
                Norm::Largest => sums(Norm::Largest, &point, strip),
            });
            for ((out, &column), sum) in out.iter_mut().zip(columns).zip(sums) {
                let column = column as usize;
                let sum = if space.is_zero_row(row) || space.is_zero_row(column) {
                    space.sum(row, column)
                } else {
                    sum
                };
                *out = space.reported_distance(row, column, sum)?;
            }
        }
        Ok(())
    })
}

#[inline(always)]
fn sums(norm: Norm, point: &[f64], strip: &[[f64; WIDTH]]) -> [f64; WIDTH] {
    let mut sums = [0.0; WIDTH];
    for (value, others) in point.iter().zip(strip) {
        for (sum, other) in sums.iter_mut().zip(others) {
            *sum = norm.add(*sum, value - other);
        }
    }
    sums
}
